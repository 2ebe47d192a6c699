// Which nodes to keep in fp32.
#pragma once

#include <functional>

#include "diagnose/blame.h"

namespace sprat::diagnose {

/// Whether the whole model is within the tolerance with these options.
using Agrees = std::function<bool(const compiler::LoadOptions&)>;

/// Few nodes with which it `agrees`, or nothing if not even all will do. `options.devices` has every back
/// end.
std::optional<Remedy> find_remedy(const Trials& trials, compiler::LoadOptions options, const Blame& blame,
                                  std::span<const LayerError> layers, const Agrees& agrees);

}  // namespace sprat::diagnose
