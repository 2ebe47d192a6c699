// Vectors of narrow elements, one to a lane or packed into its word.
#pragma once

#include "backends/cpu/kernels/generic/vector.h"

namespace sprat::cpu {
namespace {

constexpr int64_t kVectorBytes = sizeof(Vec);
constexpr uint32_t kEachByte = 0x01010101;
constexpr uint32_t kEvenBytes = 0x00FF00FF;

using Shorts = int16_t __attribute__((vector_size(sizeof(Vec))));
using UnsignedShorts = uint16_t __attribute__((vector_size(sizeof(Vec))));

inline Bits load_bits(const void* from) { return bits_of(load(from)); }
inline void store_bits(void* to, Bits x) { store(to, from_bits(x)); }

inline uint32_t word_at(const void* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof(word));
  return word;
}

inline Bits splat_bits(uint32_t word) { return Bits{} + word; }

inline Vec to_floats(Bits integers) { return __builtin_convertvector(reinterpret_cast<Ints>(integers), Vec); }

inline uint32_t sum_of_words(Bits x) {
  return bits_of(
      across_lanes(from_bits(x), [](Vec a, Vec b) { return from_bits(bits_of(a) + bits_of(b)); }))[0];
}

// Bytes 0 and 2, or 1 and 3, of each word, as a pair of int16.
inline Bits unsigned_pair(Bits quads, int odd) {
  return odd ? reinterpret_cast<Bits>(reinterpret_cast<UnsignedShorts>(quads) >> 8) : quads & kEvenBytes;
}
inline Bits signed_pair(Bits quads, int odd) {
  if (!odd) quads = reinterpret_cast<Bits>(reinterpret_cast<UnsignedShorts>(quads) << 8);
  return reinterpret_cast<Bits>(reinterpret_cast<Shorts>(quads) >> 8);
}

inline Bits pair_products(Bits a, Bits b) { return bits_of(dot_pairs(from_bits(a), from_bits(b))); }

inline Bits sum_of_shorts(Bits pairs) { return pair_products(pairs, splat_bits(0x00010001)); }

#if defined(__AVX2__) && !defined(__AVX512F__)
// With twelve sums no register is spare, and g++ would copy or spill some.
inline Bits add_pair_products(Bits sums, Bits a, Bits b) {
  Bits products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "x"(b));
  return sums;
}

inline Bits add_small_products(Bits sums, Bits a, Bits b) {
  static constexpr Shorts kOnes = Shorts{} + 1;
  Bits products;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sums), "=&x"(products)
      : "x"(a), "x"(b), "m"(kOnes));
  return sums;
}

inline Bits with_top_bits_flipped(Bits bytes) {
  static constexpr Bits kTopBits = Bits{} + 0x80 * kEachByte;
  asm("vpxor %1, %0, %0" : "+x"(bytes) : "m"(kTopBits));
  return bytes;
}
#else
inline Bits with_top_bits_flipped(Bits bytes) { return bytes ^ (0x80 * kEachByte); }
inline Bits add_pair_products(Bits sums, Bits a, Bits b) { return in_register(sums + pair_products(a, b)); }

inline Bits add_small_products(Bits sums, Bits a, Bits b) {
  return in_register(sums + sum_of_shorts(bits_of(dot_small_bytes(from_bits(a), from_bits(b)))));
}
#endif

/// At most `count` unsigned bytes, each in a lane.
inline Bits load_bytes(const void* from, int64_t count) {
  if (count >= kLanes) return bits_of(widen_bytes(from));
  uint8_t some[kLanes] = {};
  __builtin_memcpy(some, from, count);
  return bits_of(widen_bytes(some));
}

/// The low bytes of at most `count` lanes.
inline void store_bytes(void* to, Bits x, int64_t count) {
  if (count >= kLanes) return narrow_to_bytes(to, from_bits(x));
  uint8_t all[kLanes];
  narrow_to_bytes(all, from_bits(x));
  __builtin_memcpy(to, all, count);
}

}  // namespace
}  // namespace sprat::cpu
