// Many short lists of indices in one block of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace sprat::partition {

inline constexpr size_t kNone = SIZE_MAX;

class Lists {
 public:
  /// A list's index, and an item for it.
  using Entry = std::pair<size_t, size_t>;

  Lists() = default;
  /// Each list has its items in the order of `entries`.
  Lists(size_t count, std::span<const Entry> entries) : starts_(count + 2), items_(entries.size()) {
    for (const Entry& entry : entries) ++starts_[entry.first + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const auto& [list, item] : entries) items_[starts_[list + 1]++] = item;
    starts_.pop_back();
  }

  /// List i holds the positions at which `keys` has i, ascending. Those with kNone are left out.
  static Lists by_key(size_t count, std::span<const size_t> keys) {
    std::vector<Entry> entries;
    entries.reserve(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] != kNone) entries.emplace_back(keys[i], i);
    }
    return {count, entries};
  }

  size_t size() const { return starts_.size() - 1; }
  std::span<const size_t> operator[](size_t list) const {
    return {items_.data() + starts_[list], starts_[list + 1] - starts_[list]};
  }

  void push_back(std::span<const size_t> list) {
    items_.insert(items_.end(), list.begin(), list.end());
    starts_.push_back(items_.size());
  }

 private:
  std::vector<size_t> starts_ = {0};
  std::vector<size_t> items_;
};

/// Vertices are numbered in an order in which they can run. An edge may be listed more than once.
struct Dag {
  Dag() = default;
  /// Each edge is (earlier, later).
  Dag(size_t count, std::vector<Lists::Entry> edges) : after(count, edges) {
    for (auto& [from, to] : edges) std::swap(from, to);
    before = {count, edges};
  }
  size_t size() const { return after.size(); }

  Lists after;
  Lists before;
};

}  // namespace sprat::partition
