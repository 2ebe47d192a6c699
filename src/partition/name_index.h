// Finds the names that a user's pattern stands for.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "partition/placement.h"

namespace sprat::partition {

class NameIndex {
 public:
  /// The names outlive it.
  explicit NameIndex(std::span<const std::string> names, bool allows_misses = false);

  /// Each name once, sorted.
  std::span<const std::string_view> names() const { return names_; }
  /// Positions in names(). Throws invalid_argument if there is none.
  std::vector<size_t> matches(const NodePattern& pattern) const;

 private:
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, size_t> positions_;
  /// Then a pattern that matches nothing is no error.
  bool allows_misses_;
};

}  // namespace sprat::partition
