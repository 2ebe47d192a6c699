// How near a misspelt name is to a known one.
#pragma once

#include <cstddef>
#include <string_view>

namespace sprat {

/// The fewest bytes to add, drop or change if that is at most `limit`, else some larger number. It takes time
/// in proportion to the length times the limit.
size_t edit_distance(std::string_view a, std::string_view b, size_t limit);

}  // namespace sprat
