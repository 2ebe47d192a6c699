#pragma once

#include <cstdint>

namespace sprat::testing {

/// Goes up with every `new` and every Memory, on any thread.
int64_t allocation_count();

}  // namespace sprat::testing
