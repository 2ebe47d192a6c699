// Searches for few nodes with some property, where each question costs a compile and a run.
#pragma once

#include <functional>

#include "diagnose/dataflow.h"

namespace sprat::diagnose {

using Property = std::function<bool(const Nodes&)>;

/// A count from 1 to `most` that has the property, where the one before it has not. `most` has it.
size_t first_count(size_t most, const std::function<bool(size_t)>& holds);

/// `nodes` have the property, and so has the result. Within a limit on the questions, it lacks it without any
/// one of them.
Nodes drop_needless(Nodes nodes, const Property& holds);

/// The same, but it first cuts off the end and the start, and so prefers early nodes.
Nodes earliest_run(const Nodes& nodes, const Property& holds);

}  // namespace sprat::diagnose
