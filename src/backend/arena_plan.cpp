// The best plan is NP-hard to find. A sweep through time always gives a fair one; where that is above the
// most bytes ever alive at once, which no plan can beat, placing the largest buffers first is tried too.
#include "backend/arena_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace sprat::backend {
namespace {

// Placing by size takes time for each pair of buffers that are alive together. Networks have a few pairs a
// buffer; beyond this many the sweep's plan stands, which keeps the time near linear.
constexpr size_t kPairsPerBuffer = 64;
// Later rounds seldom gain anything, and each delays the first run at a new shape.
constexpr int kRounds = 8;

struct Event {
  int64_t step;
  bool ends;
  size_t buffer;
};

// Within a step, all begin before any ends, the largest first.
std::vector<Event> events_of(const std::vector<Lifetime>& buffers) {
  std::vector<Event> events;
  events.reserve(2 * buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].bytes == 0) continue;
    events.push_back({buffers[i].first, false, i});
    events.push_back({buffers[i].last, true, i});
  }
  const auto key = [&](const Event& e) {
    return std::tuple(e.step, e.ends, -buffers[e.buffer].bytes, e.buffer);
  };
  std::sort(events.begin(), events.end(), [&](const Event& a, const Event& b) { return key(a) < key(b); });
  return events;
}

int64_t peak_bytes(const std::vector<Lifetime>& buffers, const std::vector<Event>& events) {
  int64_t alive = 0;
  int64_t peak = 0;
  for (const Event& event : events) {
    alive += event.ends ? -buffers[event.buffer].bytes : buffers[event.buffer].bytes;
    peak = std::max(peak, alive);
  }
  return peak;
}

// Gives out the smallest gap that fits, and among equals the one freed last, which is warmest in cache.
class FreeSpace {
 public:
  int64_t take(int64_t bytes) {
    const auto best = by_fit_.lower_bound({bytes, INT64_MIN, 0});
    if (best == by_fit_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, age, offset] = *best;
    remove(by_offset_.find(offset));
    if (size > bytes) add({size - bytes, age, offset + bytes});
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto above = by_offset_.find(offset + bytes); above != by_offset_.end()) bytes += remove(above);
    if (auto below = by_offset_.lower_bound(offset); below != by_offset_.begin()) {
      if (--below; below->first + below->second.bytes == offset) {
        offset = below->first;
        bytes += remove(below);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      add({bytes, --youngest_, offset});
    }
  }

 private:
  struct Gap {
    int64_t bytes;
    int64_t age;
    int64_t offset;
    bool operator<(const Gap& other) const { return std::tie(bytes, age) < std::tie(other.bytes, other.age); }
  };

  void add(const Gap& gap) {
    by_fit_.insert(gap);
    by_offset_.emplace(gap.offset, gap);
  }

  int64_t remove(std::map<int64_t, Gap>::iterator entry) {
    const Gap gap = entry->second;
    by_fit_.erase(gap);
    by_offset_.erase(entry);
    return gap.bytes;
  }

  std::set<Gap> by_fit_;
  std::map<int64_t, Gap> by_offset_;
  int64_t top_ = 0;
  int64_t youngest_ = 0;
};

ArenaPlan sweep(const std::vector<Lifetime>& buffers, const std::vector<Event>& events) {
  ArenaPlan plan = {.offsets = std::vector<int64_t>(buffers.size())};
  FreeSpace space;
  for (const Event& event : events) {
    const int64_t bytes = buffers[event.buffer].bytes;
    int64_t& offset = plan.offsets[event.buffer];
    if (event.ends) {
      space.give_back(offset, bytes);
    } else {
      offset = space.take(bytes);
      plan.bytes = std::max(plan.bytes, offset + bytes);
    }
  }
  return plan;
}

// For each buffer, those that are alive together with it.
using Rivals = std::vector<std::vector<size_t>>;

std::optional<Rivals> rivals_of(size_t count, const std::vector<Event>& events) {
  Rivals rivals(count);
  std::vector<size_t> alive;
  size_t pairs = 0;
  for (const Event& event : events) {
    if (event.ends) {
      std::erase(alive, event.buffer);
      continue;
    }
    pairs += alive.size();
    if (pairs > kPairsPerBuffer * count) return std::nullopt;
    rivals[event.buffer] = alive;
    for (const size_t other : alive) rivals[other].push_back(event.buffer);
    alive.push_back(event.buffer);
  }
  return rivals;
}

// Puts each buffer in turn at the lowest offset that is clear of its rivals.
ArenaPlan place(const std::vector<Lifetime>& buffers, const Rivals& rivals,
                const std::vector<size_t>& order) {
  constexpr int64_t kUnplaced = -1;
  ArenaPlan plan = {.offsets = std::vector<int64_t>(buffers.size(), kUnplaced)};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t buffer : order) {
    taken.clear();
    for (const size_t rival : rivals[buffer]) {
      if (plan.offsets[rival] != kUnplaced) taken.emplace_back(plan.offsets[rival], buffers[rival].bytes);
    }
    std::sort(taken.begin(), taken.end());
    int64_t offset = 0;
    for (const auto& [start, bytes] : taken) {
      if (offset + buffers[buffer].bytes <= start) break;
      offset = std::max(offset, start + bytes);
    }
    plan.offsets[buffer] = offset;
    plan.bytes = std::max(plan.bytes, offset + buffers[buffer].bytes);
  }
  return plan;
}

std::vector<Lifetime> aligned(std::span<const Lifetime> buffers) {
  std::vector<Lifetime> rounded(buffers.begin(), buffers.end());
  int64_t total = 0;  // If this fits in 64 bits, so does every offset.
  for (Lifetime& buffer : rounded) {
    ensure(buffer.bytes >= 0 && buffer.first <= buffer.last, "a buffer has a negative size or lifetime");
    buffer.bytes = checked_add(buffer.bytes, kAlignment - 1) / kAlignment * kAlignment;
    total = checked_add(total, buffer.bytes);
  }
  return rounded;
}

}  // namespace

ArenaPlan plan_arena(std::span<const Lifetime> buffers) {
  const std::vector<Lifetime> rounded = aligned(buffers);
  const std::vector<Event> events = events_of(rounded);
  const int64_t peak = peak_bytes(rounded, events);
  ArenaPlan best = sweep(rounded, events);
  if (best.bytes == peak) return best;
  const std::optional<Rivals> rivals = rivals_of(rounded.size(), events);
  if (!rivals) return best;

  std::vector<size_t> order(rounded.size());
  std::iota(order.begin(), order.end(), size_t{0});
  const auto key = [&](size_t i) { return std::tuple(-rounded[i].bytes, rounded[i].first, i); };
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return key(a) < key(b); });
  for (int round = 0; round < kRounds && best.bytes > peak; ++round) {
    ArenaPlan plan = place(rounded, *rivals, order);
    // Those that stick out get the first choice next time.
    std::stable_partition(order.begin(), order.end(),
                          [&](size_t i) { return plan.offsets[i] + rounded[i].bytes > peak; });
    if (plan.bytes < best.bytes) best = std::move(plan);
  }
  return best;
}

}  // namespace sprat::backend
