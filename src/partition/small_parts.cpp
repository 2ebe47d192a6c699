#include "partition/small_parts.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "partition/estimate.h"
#include "partition/schedule.h"
#include "partition/traffic.h"

namespace sprat::partition {
namespace {

/// The parts that remain are scheduled anew, which now and then leaves another small one. Each round costs a
/// schedule, and past the second they hardly find anything.
constexpr int kMostRounds = 4;

struct SmallPart {
  std::vector<size_t> vertices;
  std::string reason;
};

std::string whole_number(double value) {
  constexpr double kFitsInteger = 1e18;
  return value < kFitsInteger ? cat(std::llround(value)) : cat(value);
}

Assignment completed(Terms& terms, size_t backend, Assignment assignment) {
  for (size_t later = backend + 1; later < terms.backends().size(); ++later) offer(terms, later, assignment);
  return assignment;
}

bool is_complete(const Assignment& assignment) {
  return std::ranges::count(assignment.backend_of, kNone) == 0;
}

std::vector<SmallPart> find_small_parts(const Terms& terms, size_t backend, const Assignment& complete) {
  const backend::Overhead overhead = terms.backends()[backend]->overhead();
  const Sequence sequence = schedule(terms, complete);
  const Lists turns = Lists::by_key(sequence.backend_of_turn.size(), sequence.turn_of);
  const std::vector<double> bytes = Traffic(terms.flow(), sequence.turn_of, turns.size()).bytes_by_turn();
  Estimator estimator;
  std::vector<SmallPart> parts;
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    const std::span<const size_t> vertices = turns[turn];
    if (sequence.backend_of_turn[turn] != backend) continue;
    if (std::ranges::any_of(vertices, [&](size_t vertex) { return terms.pin(vertex).has_value(); })) continue;
    double work = 0;
    for (const size_t vertex : vertices) work += estimator.work(terms.flow().node(vertex));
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

Assignment without_parts(Assignment assignment, size_t backend, std::span<const SmallPart> parts) {
  for (const SmallPart& part : parts) {
    assignment.ties.untie(part.vertices);
    for (const size_t vertex : part.vertices) {
      assignment.backend_of[vertex] = kNone;
      assignment.rejections.push_back({vertex, backend, part.reason});
    }
  }
  return assignment;
}

}  // namespace

void withdraw_small_parts(Terms& terms, size_t backend, Assignment& assignment) {
  const backend::Overhead overhead = terms.backends()[backend]->overhead();
  if (overhead.per_call <= 0 && overhead.per_byte <= 0) return;
  if (terms.wishes().keep_small_parts() || backend + 1 == terms.backends().size()) return;

  Assignment complete = completed(terms, backend, assignment);
  for (int round = 0; round < kMostRounds && is_complete(complete); ++round) {
    std::vector<SmallPart> parts = find_small_parts(terms, backend, complete);
    // Only an offer can tell whether a later back end takes a node, as that depends on its groups.
    for (int tries = 0; tries < kMostRounds; ++tries) {
      if (parts.empty()) return;
      Assignment smaller = without_parts(assignment, backend, parts);
      complete = completed(terms, backend, smaller);
      if (is_complete(complete)) {
        assignment = std::move(smaller);
        break;
      }
      const auto is_stranded = [&](size_t vertex) { return complete.backend_of[vertex] == kNone; };
      std::erase_if(parts,
                    [&](const SmallPart& part) { return std::ranges::any_of(part.vertices, is_stranded); });
    }
  }
}

}  // namespace sprat::partition
