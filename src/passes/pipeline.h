// The passes, in their order.
#pragma once

#include <functional>
#include <string_view>

#include "ir/graph.h"

namespace sprat::passes {

struct PipelineOptions {
  /// Makes every convolution and pool channels-last.
  bool channels_last = false;
  /// Called after each pass, to verify or dump the graph.
  std::function<void(std::string_view pass, const ir::Graph&)> after_pass;
};

/// Rewrites the graph and its regions. Inputs and outputs keep their order and types.
void optimize(ir::Graph& graph, const PipelineOptions& options);

}  // namespace sprat::passes
