// Copies between views, for any element type.
#pragma once

#include "backends/cpu/binder.h"

namespace sprat::cpu {

/// The views have one shape, and the strides of `to` descend.
void emit_copy(Binder& binder, const View& from, const View& to);

/// A dense copy of `x` with a margin of `fill`, which has rank 0. An absent `fill` is zero.
View emit_padded(Binder& binder, const View& x, const Ints& before, const Ints& after, const View& fill = {});

}  // namespace sprat::cpu
