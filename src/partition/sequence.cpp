#include "partition/sequence.h"

#include <algorithm>
#include <optional>

namespace sprat::partition {
namespace {

/// The problem, seen from the inputs or from the outputs.
struct Course {
  const Lists& waits_for;
  const Lists& frees;
  std::span<const size_t> backend_of;
  size_t backend_count = 0;

  Course reversed() const { return {frees, waits_for, backend_of, backend_count}; }
};

/// List scheduling: in a turn, a back end runs all that is or becomes ready. Holding back never saves a turn.
class Sweep {
 public:
  explicit Sweep(const Course& course)
      : course_(course), waiting_(course.backend_of.size()), ready_(course.backend_count + 1) {
    sequence_.turn_of.resize(waiting_.size());
    for (size_t vertex = 0; vertex < waiting_.size(); ++vertex) {
      waiting_[vertex] = course.waits_for[vertex].size();
      if (waiting_[vertex] == 0) ready_[course.backend_of[vertex]].push_back(vertex);
    }
  }

  bool is_ready(size_t backend) const { return !ready_[backend].empty(); }

  std::optional<size_t> least_preferred_ready() const {
    for (size_t backend = ready_.size(); backend-- > 0;) {
      if (is_ready(backend)) return backend;
    }
    return std::nullopt;
  }

  /// Gives the vertices that ran, until the next call. The turn counts even if none did.
  std::span<const size_t> take_turn(size_t backend) {
    ran_.clear();
    for (std::vector<size_t>& ready = ready_[backend]; !ready.empty();) {
      const size_t vertex = ran_.emplace_back(ready.back());
      ready.pop_back();
      sequence_.turn_of[vertex] = sequence_.backend_of_turn.size();
      for (const size_t next : course_.frees[vertex]) {
        if (--waiting_[next] == 0) ready_[course_.backend_of[next]].push_back(next);
      }
    }
    sequence_.backend_of_turn.push_back(backend);
    return ran_;
  }

  Sequence finish() && { return std::move(sequence_); }

 private:
  const Course& course_;
  std::vector<size_t> waiting_;
  std::vector<std::vector<size_t>> ready_;
  std::vector<size_t> ran_;
  Sequence sequence_;
};

/// After `first`, a back end gets a turn only when no less preferred one has anything to do. Nothing if
/// `first` has nothing to do at the start.
std::optional<std::vector<size_t>> patient_turns(const Course& course, size_t first) {
  Sweep sweep(course);
  sweep.take_turn(course.backend_count);
  if (!sweep.is_ready(first)) return std::nullopt;
  sweep.take_turn(first);
  while (const std::optional<size_t> backend = sweep.least_preferred_ready()) sweep.take_turn(*backend);
  return std::move(sweep).finish().backend_of_turn;
}

/// Follows `turns`, but skips each in which all that could run could also run later.
Sequence without_needless_turns(const Course& course, std::span<const size_t> turns) {
  const Course back = course.reversed();
  Sweep latest(back);
  std::vector<size_t> due(turns.size());
  std::vector<size_t> deadline_of(course.backend_of.size());
  for (size_t turn = turns.size(); turn-- > 0;) {
    const std::span<const size_t> ran = latest.take_turn(turns[turn]);
    for (const size_t vertex : ran) deadline_of[vertex] = turn;
    due[turn] = ran.size();
  }
  Sweep sweep(course);
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    if (due[turn] == 0) continue;
    for (const size_t vertex : sweep.take_turn(turns[turn])) --due[deadline_of[vertex]];
  }
  return std::move(sweep).finish();
}

}  // namespace

Sequence fewest_turns(const Dag& dag, std::span<const size_t> backend_of, size_t backend_count) {
  const Course forwards = {dag.before, dag.after, backend_of, backend_count};
  Sequence best;
  std::vector<size_t> best_counts;
  // Two back ends can only alternate, so the two starts are all that there is to try.
  const bool alternate = backend_count == 2 && std::ranges::count(backend_of, backend_count) == 0;
  for (const bool backwards : {false, true}) {
    if (backwards && alternate) break;
    for (size_t first = backend_count; first-- > 0;) {
      std::optional<std::vector<size_t>> turns =
          patient_turns(backwards ? forwards.reversed() : forwards, first);
      if (!turns) continue;
      if (backwards) std::ranges::reverse(*turns);
      Sequence sequence = without_needless_turns(forwards, *turns);
      std::vector<size_t> counts(backend_count + 1);
      for (const size_t backend : sequence.backend_of_turn) ++counts[backend];
      if (!best_counts.empty() && counts >= best_counts) continue;
      best = std::move(sequence);
      best_counts = std::move(counts);
    }
  }
  return best;
}

}  // namespace sprat::partition
