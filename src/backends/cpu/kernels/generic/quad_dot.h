// The kernels for an instruction that adds four products of bytes to each word. `Add` is that instruction:
// it takes the sums, bytes that are unsigned unless `Signed`, and signed bytes.
#pragma once

#include "backends/cpu/kernels/generic/product_of_bytes.h"
#include "backends/cpu/kernels/generic/product_of_nibbles.h"

namespace sprat::cpu {
namespace {

template <Bits (*Add)(Bits, Bits, Bits), bool Signed>
struct QuadDot : PlainDot<QuadDot<Add, Signed>> {
  static constexpr uint32_t kOffset = Signed ? 128 : 0;
  static Bits add(Bits sums, Bits a, Bits weights) {
    return Signed ? Add(sums, weights, a) : Add(sums, a, weights);
  }
  static Bits add_nibbles(Bits sums, uint32_t word, Bits weights) {
    return Add(sums, weights, splat_bits(word));
  }
  static Bits total(Bits sums) { return sums; }
};

template <class Dot>
constexpr DotKernels kQuadKernels = {.bytes = multiply_bytes<Dot>, .nibbles = multiply_nibbles<Dot>};

}  // namespace
}  // namespace sprat::cpu
