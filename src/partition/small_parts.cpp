#include "partition/small_parts.h"

#include <algorithm>
#include <cmath>

#include "base/signal.h"
#include "base/text.h"
#include "partition/schedule.h"
#include "partition/traffic.h"

namespace sprat::partition {
namespace {

/// The parts that remain are scheduled anew, which now and then leaves another small one. Each round costs a
/// schedule, so their number is capped.
constexpr int kMostRounds = 4;

struct SmallPart {
  std::vector<size_t> vertices;
  std::string reason;
};

std::string whole_number(double value) {
  constexpr double kFitsInteger = 1e18;
  return value < kFitsInteger ? cat(std::llround(value)) : cat(value);
}

void open_again(std::span<const SmallPart> parts, Assignment& assignment) {
  for (const SmallPart& part : parts) {
    assignment.ties.untie(part.vertices);
    for (const size_t vertex : part.vertices) assignment.backend_of[vertex] = kNone;
  }
}

/// What the later back ends would make of it, if `backend` gave up `parts`.
Assignment completed(Terms& terms, size_t backend, const Assignment& assignment,
                     std::span<const SmallPart> parts) {
  Assignment trial(assignment.backend_of, assignment.ties);
  open_again(parts, trial);
  for (size_t later = backend + 1; later < terms.backends().size(); ++later) offer(terms, later, trial);
  return trial;
}

bool is_complete(const Assignment& assignment) {
  return std::ranges::count(assignment.backend_of, kNone) == 0;
}

std::vector<SmallPart> find_small_parts(Terms& terms, size_t backend, const Assignment& complete) {
  const backend::Overhead overhead = terms.backends()[backend]->overhead();
  const Sequence sequence = schedule(terms, complete);
  const Lists turns = Lists::by_key(sequence.backend_of_turn.size(), sequence.turn_of);
  const std::vector<double> bytes = bytes_by_turn(terms.costs(), sequence.turn_of, turns.size());
  std::vector<SmallPart> parts;
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    const std::span<const size_t> vertices = turns[turn];
    if (sequence.backend_of_turn[turn] != backend) continue;
    if (std::ranges::any_of(vertices, [&](size_t vertex) { return terms.pin(vertex).has_value(); })) continue;
    double work = 0;
    for (const size_t vertex : vertices) work += terms.costs().work[vertex];
    const double cost =
        static_cast<double>(overhead.per_call) + static_cast<double>(overhead.per_byte) * bytes[turn];
    if (work >= cost) continue;
    parts.push_back({{vertices.begin(), vertices.end()},
                     cat("its part is too small to repay its transfers: it does ", whole_number(work),
                         " operations, but the call and the ", whole_number(bytes[turn]),
                         " bytes that cross its edges cost as much as ", whole_number(cost))});
  }
  return parts;
}

}  // namespace

void withdraw_small_parts(Terms& terms, size_t backend, Assignment& assignment) {
  const backend::Overhead overhead = terms.backends()[backend]->overhead();
  if (overhead.per_call <= 0 && overhead.per_byte <= 0) return;
  if (terms.wishes().keep_small_parts() || backend + 1 == terms.backends().size()) return;

  Assignment trial = completed(terms, backend, assignment, {});
  if (!is_complete(trial)) return;
  const auto is_stranded = [&](size_t vertex) { return trial.backend_of[vertex] == kNone; };
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<SmallPart> parts = find_small_parts(terms, backend, trial);
    // Only an offer can tell whether a later back end takes a node, as that depends on its groups.
    for (int tries = 0; tries == 0 || !is_complete(trial); ++tries) {
      check_signal();
      std::erase_if(parts,
                    [&](const SmallPart& part) { return std::ranges::any_of(part.vertices, is_stranded); });
      if (parts.empty() || tries == kMostRounds) return;
      trial = completed(terms, backend, assignment, parts);
    }
    open_again(parts, assignment);
    for (const SmallPart& part : parts) {
      for (const size_t vertex : part.vertices)
        assignment.rejections.push_back({vertex, backend, part.reason});
    }
  }
}

}  // namespace sprat::partition
