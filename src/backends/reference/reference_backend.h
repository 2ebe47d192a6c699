// The reference back end: the plain loops, one node at a time, on one thread.
#pragma once

#include <memory>

#include "backend/backend.h"

namespace sprat::reference {

/// It takes every primitive and refuses every composite, so that what it computes is the decomposition.
std::unique_ptr<backend::Backend> make_backend();

}  // namespace sprat::reference
