// What a SPIR-V module asks of whoever dispatches it. This is no validator, but any bytes are safe to give
// it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sprat::spirv {

bool is_spirv(std::string_view bytes);
/// Throws invalid_argument unless they are whole words.
std::vector<uint32_t> words_of(std::string_view bytes);

struct Interface {
  std::vector<uint32_t> storage_bindings;
  /// With specialisation constants at their defaults.
  std::array<int64_t, 3> group_size{};
};

/// Throws invalid_argument unless it is a compute shader "main" for Vulkan 1.1, whose resources are single
/// storage buffers of set 0, and push constants.
Interface interface_of(std::span<const uint32_t> words);

/// Moves each binding above `last` down to it.
void merge_bindings_above(uint32_t last, std::span<uint32_t> words);

}  // namespace sprat::spirv
