// Patterns for names, in which `*` stands for any text.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace sprat {

std::vector<std::string_view> between_stars(std::string_view pattern);

/// What each star matches: as little as it can, but for the last.
std::optional<std::vector<std::string_view>> star_matches(std::string_view pattern, std::string_view name);

}  // namespace sprat
