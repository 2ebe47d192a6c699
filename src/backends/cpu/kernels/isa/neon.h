// The vector type of 64-bit Arm.
#pragma once

#include <arm_neon.h>

#include <cstdint>

namespace sprat::cpu {
namespace {

constexpr int kLanes = 4;
// Twenty-four sums, and four of the other eight registers for a row of the weights.
constexpr int kTileRows = 6;
constexpr int kTileVectors = 4;
using Vec = float __attribute__((vector_size(16)));

inline Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
// Not the instructions for these, which treat NaN otherwise.
inline Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }
inline Vec sqrt(Vec x) { return vsqrtq_f32(x); }

inline Vec dot_pairs(Vec a, Vec b) {
  const int16x8_t left = vreinterpretq_s16_f32(a);
  const int16x8_t right = vreinterpretq_s16_f32(b);
  return vreinterpretq_f32_s32(
      vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)));
}

inline Vec dot_small_bytes(Vec a, Vec b) {
  const int8x16_t left = vreinterpretq_s8_f32(a);
  const int8x16_t right = vreinterpretq_s8_f32(b);
  return vreinterpretq_f32_s16(
      vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right)));
}

inline bool is_all_zero(Vec x) { return vmaxvq_u32(vreinterpretq_u32_f32(x)) == 0; }

template <class Vector>
Vector in_register(Vector x) {
  asm("" : "+w"(x));
  return x;
}

inline Vec widen_bytes(const void* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof(word));
  return vreinterpretq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(word))))));
}

inline void narrow_to_bytes(void* to, Vec x) {
  const uint8x8_t bytes = vqtbl1_u8(vreinterpretq_u8_f32(x), vcreate_u8(0x0C080400));
  const uint32_t word = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
  __builtin_memcpy(to, &word, sizeof(word));
}

inline Vec widen_halves(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(static_cast<const uint8_t*>(from))));
}

inline void narrow_to_halves(void* to, Vec x) {
  vst1_u8(static_cast<uint8_t*>(to), vreinterpret_u8_f16(vcvt_f16_f32(x)));
}

inline Vec load_first(const void* from, int64_t count) {
  Vec x = {};
  __builtin_memcpy(&x, from, count * sizeof(float));
  return x;
}

inline void store_first(void* to, Vec x, int64_t count) { __builtin_memcpy(to, &x, count * sizeof(float)); }

}  // namespace
}  // namespace sprat::cpu
