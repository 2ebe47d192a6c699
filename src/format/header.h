// The first bytes of a context binary. Private to this layer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "format/summary.h"

namespace sprat::format {

inline constexpr uint32_t kVersion = 1;

struct Header {
  /// With the header itself.
  int64_t structure_bytes = 0;
  int64_t total_bytes = 0;
  /// Of the structure after the header.
  uint64_t checksum = 0;
};

/// The header that goes in front of `body`, which is the rest of the structure.
std::vector<std::byte> header_for(std::span<const std::byte> body, int64_t total_bytes);

/// Throws damaged_binary, saying what the bytes are if they are something else; or other_version.
Header read_header(std::span<const std::byte> head);

/// Throws damaged_binary if `bytes` are fewer than `needed`.
void check_not_cut(std::span<const std::byte> bytes, int64_t needed);
/// Throws damaged_binary unless the bytes are one binary and nothing more.
void check_whole_file(std::span<const std::byte> file);

}  // namespace sprat::format
