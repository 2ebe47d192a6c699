// Arm's product of four signed bytes.
#pragma once

#include "backends/cpu/kernels/isa/neon.h"

#include "backends/cpu/kernels/generic/quad_dot.h"

namespace sprat::cpu {
namespace {

// The second bytes are the same in every lane, so one lane is enough, which a plain load fills.
inline Bits add_quads(Bits sums, Bits first, Bits second) {
  asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(first), "w"(second[0]));
  return sums;
}

using NeonDot = QuadDot<add_quads, true>;

}  // namespace
}  // namespace sprat::cpu
