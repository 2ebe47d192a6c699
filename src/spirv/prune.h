#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sprat::spirv {

/// Drops the calls that cannot be reached with these specialisation constants. Drivers inline every call
/// before they fold a constant, which for a shader of many variants is most of their time. It is for our own
/// shaders, whose constants are all 32-bit scalars.
std::vector<uint32_t> without_dead_calls(std::span<const uint32_t> words,
                                         std::span<const uint32_t> constants);

}  // namespace sprat::spirv
