#include "partition/name_index.h"

#include <algorithm>
#include <optional>

#include "base/edit_distance.h"
#include "base/error.h"

namespace sprat::partition {
namespace {

/// A name that takes more edits than this, or than a third of its length, is not a slip of the hand.
constexpr size_t kMostTypos = 3;

/// The position after the UTF-8 character at `at`.
size_t after_character(std::string_view text, size_t at) {
  ++at;
  while (at < text.size() && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80U) ++at;
  return at;
}

/// Only the last star ever takes back its choice, so the time is at most the product of the lengths.
bool glob_matches(std::string_view glob, std::string_view name) {
  size_t in_glob = 0;
  size_t in_name = 0;
  std::optional<size_t> after_star;
  size_t star_took_until = 0;
  while (in_name < name.size()) {
    const bool more = in_glob < glob.size();
    if (more && glob[in_glob] == '*') {
      after_star = ++in_glob;
      if (in_glob == glob.size()) return true;
      star_took_until = in_name;
    } else if (more && (glob[in_glob] == '?' || glob[in_glob] == name[in_name])) {
      in_name = glob[in_glob] == '?' ? after_character(name, in_name) : in_name + 1;
      ++in_glob;
    } else if (after_star) {
      in_glob = *after_star;
      in_name = star_took_until = after_character(name, star_took_until);
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', in_glob) == std::string_view::npos;
}

std::optional<std::string_view> nearest_name(std::string_view text, std::span<const std::string_view> names) {
  std::optional<std::string_view> nearest;
  size_t limit = std::min(kMostTypos, text.size() / 3);
  for (size_t i = 0; i < names.size() && limit > 0; ++i) {
    const size_t edits = edit_distance(text, names[i], limit);
    if (edits > limit) continue;
    nearest = names[i];
    limit = edits - 1;
  }
  return nearest;
}

}  // namespace

NameIndex::NameIndex(std::span<const std::string> names, bool allows_misses)
    : names_(names.begin(), names.end()), allows_misses_(allows_misses) {
  std::sort(names_.begin(), names_.end());
  names_.erase(std::unique(names_.begin(), names_.end()), names_.end());
  positions_.reserve(names_.size());
  for (size_t i = 0; i < names_.size(); ++i) positions_.emplace(names_[i], i);
}

std::vector<size_t> NameIndex::matches(const NodePattern& pattern) const {
  const std::string_view text = pattern.text;
  if (const auto exact = positions_.find(text); exact != positions_.end()) return {exact->second};

  const std::string_view prefix = text.substr(0, text.find_first_of("*?"));
  std::vector<size_t> found;
  auto name = std::lower_bound(names_.begin(), names_.end(), prefix);
  for (; name != names_.end() && name->starts_with(prefix); ++name) {
    if (glob_matches(text, *name)) found.push_back(name - names_.begin());
  }
  if (!found.empty() || allows_misses_) return found;

  const std::optional<std::string_view> nearest = nearest_name(text, names_);
  fail(ErrorCode::invalid_argument, pattern.place, ": no node of the model ",
       prefix == text ? "is named " : "matches ", in_quotes(text), "; ",
       nearest ? cat("did you mean ", in_quotes(*nearest), '?') : "`sprat inspect --nodes` lists the names");
}

}  // namespace sprat::partition
