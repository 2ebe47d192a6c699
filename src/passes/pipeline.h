// The passes, in their order.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

struct Pass;

/// Stands in for Pass::run, so that it can leave a pass out or look at its work.
using PassRunner = std::function<bool(const Pass&, ir::Graph&)>;

struct PipelineOptions {
  /// Makes every convolution and pool channels-last.
  bool channels_last = false;
  /// Leaves no arithmetic on 16-bit floats.
  bool widen_halves = false;
  /// Leaves the widening of narrow weights to the back end.
  bool keeps_narrow_weights = false;
  /// Lowers the rank of every tensor to this, where an operator allows it.
  int64_t max_rank = ir::kMaxRank;
  /// Leaves attention, pads and scales as the model spells them, which is how other engines recognise them.
  bool for_any_engine = false;
  /// Called after each pass, to verify or dump the graph.
  std::function<void(std::string_view pass, const ir::Graph&)> after_pass;
  PassRunner runner;
};

/// Any pass is right on any graph; their order decides only how much they find.
struct Pass {
  std::string_view name;
  /// Rewrites one graph, without its regions, and says whether anything changed.
  std::function<bool(ir::Graph&)> rewrite;

  /// The same for a graph and all its regions.
  bool run(ir::Graph& graph) const;
  /// Through the runner, unless that is empty.
  bool run(ir::Graph& graph, const PassRunner& runner) const {
    return runner ? runner(*this, graph) : run(graph);
  }
};

/// What optimize runs. Some passes come more than once.
std::vector<Pass> pipeline(const PipelineOptions& options);

/// Rewrites the graph and its regions. Inputs and outputs keep their order and types.
void optimize(ir::Graph& graph, const PipelineOptions& options);

}  // namespace sprat::passes
