// How close a device's results must come to those of the CPU in float32. See docs/binaries.md.
#pragma once

#include "compiler/report.h"
#include "format/self_test.h"

namespace sprat::compiler {

double usual_tolerance(Coarseness coarseness);

/// Floats, each off by about what a few layers of such arithmetic would make it. Other tensors as they are.
ir::Tensor jittered(const ir::Tensor& input, Coarseness coarseness);

/// `echo` is null, or the same result from jittered inputs. A model that amplifies those errors does the same
/// to a sound device's, and gets more room.
format::Expected expectation(ir::Tensor result, const ir::Tensor* echo, double tolerance,
                             Coarseness coarseness);

}  // namespace sprat::compiler
