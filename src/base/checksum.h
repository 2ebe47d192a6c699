// Telling whether bytes have changed by accident. It is no defence against someone who means to change them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace sprat {

/// XXH64, which runs at about the speed of memory. For several runs of bytes, give each one's checksum as the
/// next one's seed. It honours this thread's signal.
uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed = 0);

}  // namespace sprat
