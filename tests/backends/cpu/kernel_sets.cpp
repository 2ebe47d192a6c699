// The AVX-512 kernels, compiled for any processor by way of SIMDe.
#include "backends/cpu/kernel_sets.h"

#if defined(__x86_64__)
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/maddubs.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/sqrt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>

#include "base/half.h"

namespace {

// SIMDe has these two only from version 0.8. As in the hardware, a lane that is masked off touches no memory.
simde__m512 masked_load(uint16_t mask, const void* from) {
  simde__m512 x = {};
  for (int lane = 0; lane < 16; ++lane) {
    float value = 0;
    if (mask >> lane & 1) std::memcpy(&value, static_cast<const char*>(from) + lane * 4, 4);
    x[lane] = value;
  }
  return x;
}

void masked_store(void* to, uint16_t mask, simde__m512 x) {
  for (int lane = 0; lane < 16; ++lane) {
    const float value = x[lane];
    if (mask >> lane & 1) std::memcpy(static_cast<char*>(to) + lane * 4, &value, 4);
  }
}

template <class From, class To, class Vector>
std::array<To, 16> each_lane(Vector x) {
  std::array<From, 16> lanes;
  std::memcpy(lanes.data(), &x, sizeof(x));
  std::array<To, 16> result;
  for (int lane = 0; lane < 16; ++lane) result[lane] = static_cast<To>(lanes[lane]);
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
#define _mm512_madd_epi16(a, b) simde_mm512_madd_epi16(simde__m512i(a), simde__m512i(b))
#define _mm512_maddubs_epi16(a, b) simde_mm512_maddubs_epi16(simde__m512i(a), simde__m512i(b))
#define _mm512_cvtepu8_epi32(x) std::bit_cast<simde__m512>(each_lane<uint8_t, uint32_t>(x))
#define _mm512_cvtepi32_epi8 each_lane<uint32_t, uint8_t>
#define _mm512_cvtph_ps(x) std::bit_cast<simde__m512>(each_lane<Float16, float>(x))
#define _mm512_cvtps_ph(x, rounding) each_lane<float, Float16>(x)
#define _mm512_test_epi32_mask(a, b) (each_lane<uint32_t, uint32_t>((a) & (b)) != std::array<uint32_t, 16>{})
#define _mm512_max_ps simde_mm512_max_ps
#define _mm512_min_ps simde_mm512_min_ps
#define _mm512_sqrt_ps simde_mm512_sqrt_ps
#define _mm512_maskz_loadu_ps masked_load
#define _mm512_mask_storeu_ps masked_store
// SIMDe's gives the same bits, but unoptimised it would take three quarters of the whole suite's time.
#define _mm512_fmadd_ps(a, b, c) ((a) * (b) + (c))
// NOLINTEND(bugprone-reserved-identifier)

#include "backends/cpu/kernels/isa/avx512.h"

#include "backends/cpu/kernels/generic/all.h"
#include "backends/cpu/kernels/generic/product_of_bfloats.h"
#include "backends/cpu/kernels/generic/quad_dot.h"

namespace sprat::cpu {
namespace {

// VPDPBUSD
Bits add_quads(Bits sums, Bits unsigned_bytes, Bits signed_bytes) {
  for (int shift = 0; shift < 32; shift += 8)
    sums += (unsigned_bytes >> shift & 0xFF) * (((signed_bytes >> shift & 0xFF) ^ 0x80) - 0x80);
  return sums;
}

// VDPBF16PS and VCVTNEPS2BF16, but for their flushing of subnormals.
struct BfloatDot : PlainDot<BfloatDot> {
  static Bits add(Bits sums, Bits a, Bits weights) {
    return bits_of(from_bits(sums) + from_bits(a & 0xFFFF0000) * from_bits(weights & 0xFFFF0000) +
                   from_bits(a << 16) * from_bits(weights << 16));
  }
  static void round(void* to, Vec x) {
    const auto rounded = each_lane<float, BFloat16>(x);
    std::memcpy(to, rounded.data(), sizeof(rounded));
  }
};

}  // namespace
}  // namespace sprat::cpu
#endif

namespace sprat::testing {

std::vector<const cpu::KernelSet*> kernel_sets() {
  std::vector<const cpu::KernelSet*> sets = cpu::runnable_kernels();
#if defined(__x86_64__)
  static constexpr cpu::KernelSet kEmulated = cpu::make_kernel_set("avx512_emulated");
  static const cpu::KernelSet kWithDots =
      cpu::extended(cpu::extended(kEmulated, "", cpu::kQuadKernels<cpu::QuadDot<cpu::add_quads, false>>),
                    "avx512_bf16_emulated", {.bfloats = cpu::multiply_bfloats<cpu::BfloatDot>});
  const std::string_view best = sets.back()->name;
  if (!best.starts_with("avx512")) sets.push_back(&kEmulated);
  if (best != "avx512_bf16") sets.push_back(&kWithDots);
#endif
  return sets;
}

}  // namespace sprat::testing
