// Takes back the parts that do too little to repay their calls and transfers.
#pragma once

#include <cstddef>

#include "partition/assignment.h"

namespace sprat::partition {

/// `backend` has had its offer, and the later ones have not. Opens the vertices of its small parts again,
/// except where a part holds a pinned node, or one that no later back end would take.
void withdraw_small_parts(Terms& terms, size_t backend, Assignment& assignment);

}  // namespace sprat::partition
