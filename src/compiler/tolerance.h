// How close a device's results must come to those of the CPU in float32. See docs/binaries.md.
// These bounds are wider than those of diagnose/difference.h: that can feed true values again after each
// close call, while a device has one run to judge by.
#pragma once

#include <cstdint>

#include "compiler/narrow_arithmetic.h"
#include "format/self_test.h"

namespace sprat::compiler {

/// The narrowest numbers that a run rounds to.
enum class Coarseness : uint8_t { float32, sixteen_bits, quantized };

Coarseness coarseness_of(const NarrowArithmetic& arithmetic);

double usual_tolerance(Coarseness coarseness);

/// Floats, each off by about what a few layers of such arithmetic would make it. Other tensors as they are.
ir::Tensor jittered(const ir::Tensor& input, Coarseness coarseness);

/// `echo` is null, or the same result from jittered inputs. A model that amplifies those errors does the same
/// to a sound device's, and gets more room.
format::Expected expectation(ir::Tensor result, const ir::Tensor* echo, double tolerance,
                             Coarseness coarseness);

}  // namespace sprat::compiler
