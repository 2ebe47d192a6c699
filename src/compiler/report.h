// What the compiler did with one method, in the user's names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/narrow_arithmetic.h"
#include "partition/partition.h"

namespace sprat::compiler {

struct RefusalReport {
  std::string backend;
  std::string reason;
};

struct NodeReport {
  ir::Op op = ir::Op::abs;
  ir::Origin origin;
  /// Of the back ends that are preferred to the one it has.
  std::vector<RefusalReport> refusals;
};

struct PartReport {
  /// Its position in Program::parts().
  size_t number = 0;
  std::string backend;
  /// The branch or loop that it is in, such as `If "cache", else`; or empty.
  std::string region;
  std::vector<NodeReport> nodes;
};

struct BrokenGroupReport {
  std::string name;
  RefusalReport refusal;
  std::vector<ir::Origin> path;
};

struct Report {
  std::vector<PartReport> parts;
  std::vector<BrokenGroupReport> broken_groups;
  int64_t highest_rank_before = 0;
  int64_t highest_rank_after = 0;
  /// The graph after the passes, without the weights' elements.
  std::string text;
  NarrowArithmetic arithmetic;
  /// For CompileOptions::orders_for_memory and reports_peak.
  bool is_reordered = false;
  std::string peak;
};

/// The parts and the broken groups. Parts are numbered from `first_part`, as split() orders them.
Report report_on(const partition::Partition& partition, backend::Backends backends, size_t first_part);

/// Names the node at which the most bytes of any of these are alive, and the largest tensors then; or empty.
std::string peak_text(std::span<const ir::Graph* const> parts);

}  // namespace sprat::compiler
