// Cuts each back end's nodes into parts, and orders the parts.
#pragma once

#include "partition/assignment.h"
#include "partition/sequence.h"

namespace sprat::partition {

/// The fewest turns that keep the tied vertices together. A vertex that could run in several goes to its
/// readers' if fewer bytes then cross.
Sequence schedule(Terms& terms, const Assignment& assignment);

}  // namespace sprat::partition
