// Normalisation down the columns of a matrix, as an instance norm between convolutions needs it.
#pragma once

#include <optional>

#include "backends/cpu/binder.h"

namespace sprat::cpu {

/// Without scale or bias. Nothing unless `x` lies densely as [outer][the axes][columns], with enough columns
/// to fill a vector. The result lies in the same order.
std::optional<View> emit_normalized_columns(Binder& binder, const View& x, const ir::NormalizeAttrs& attrs);

}  // namespace sprat::cpu
