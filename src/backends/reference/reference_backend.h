// The reference back end: the plain loops, one node at a time, on one thread.
#pragma once

#include <memory>

#include "backends/reference/abilities.h"

namespace sprat::reference {

/// What it computes for a composite is the decomposition.
std::unique_ptr<backend::Backend> make_backend(Abilities abilities = {});

}  // namespace sprat::reference
