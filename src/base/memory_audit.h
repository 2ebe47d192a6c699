// What lets a test count the blocks of Memory, and make them fail.
#pragma once

#include <cstdint>

namespace sprat {

/// How many exist now.
int64_t live_memory_blocks();

/// `refuses`, unless null, is asked before each block is made. True is as if the system had no memory left.
void set_memory_refusal(bool (*refuses)());

}  // namespace sprat
