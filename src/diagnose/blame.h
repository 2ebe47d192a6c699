// From a model that is wrong to the few nodes that show it, and to the pass or back end that does it.
#pragma once

#include "diagnose/verdict.h"

namespace sprat::diagnose {

struct Blame {
  Cause cause = Cause::unknown;
  Fault fault;
  Nodes nodes;
};

/// `options.devices` has every back end. Nothing if not even all the nodes together show a fault.
std::optional<Blame> find_blame(const Trials& trials, const compiler::LoadOptions& options,
                                std::span<const LayerError> layers);

}  // namespace sprat::diagnose
