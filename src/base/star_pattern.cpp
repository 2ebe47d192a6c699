#include "base/star_pattern.h"

namespace sprat {

std::vector<std::string_view> between_stars(std::string_view pattern) {
  std::vector<std::string_view> pieces;
  for (size_t star = 0; star != std::string_view::npos; pattern.remove_prefix(star + 1)) {
    star = pattern.find('*');
    pieces.push_back(pattern.substr(0, star));
  }
  return pieces;
}

std::optional<std::vector<std::string_view>> star_matches(std::string_view pattern, std::string_view name) {
  const std::vector<std::string_view> pieces = between_stars(pattern);
  if (!name.starts_with(pieces[0])) return std::nullopt;
  name.remove_prefix(pieces[0].size());
  std::vector<std::string_view> matches;
  for (size_t i = 1; i < pieces.size(); ++i) {
    const size_t at = i + 1 < pieces.size() ? name.find(pieces[i]) : name.rfind(pieces[i]);
    if (at == std::string_view::npos) return std::nullopt;
    matches.push_back(name.substr(0, at));
    name.remove_prefix(at + pieces[i].size());
  }
  return name.empty() ? std::optional(matches) : std::nullopt;
}

}  // namespace sprat
