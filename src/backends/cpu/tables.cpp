#include "backends/cpu/tables.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace sprat::cpu {

int64_t Table::bytes_read(const ir::Bindings& sizes) const {
  // Linux maps this much around each page that is read.
  constexpr int64_t kFaultAround = 64 << 10;
  const auto whole = static_cast<double>(bytes);
  const double share = std::min(1.0, static_cast<double>(row_bytes + kFaultAround) / whole);
  const auto rows = static_cast<double>(product(ir::evaluate(picks, sizes)));
  return static_cast<int64_t>(whole * (1 - std::pow(1 - share, rows)));
}

std::vector<Table> tables_of(const ir::Graph& graph) {
  const auto picks_rows = [](const ir::Use& use) {
    return use.node != nullptr && use.node->op() == ir::Op::gather && use.index == 0 &&
           use.node->attrs<ir::AxisAttrs>().axis == 0;
  };
  std::vector<Table> tables;
  for (const ir::Node* node : graph.nodes()) {
    if (node->op() != ir::Op::gather) continue;
    const std::span<const ir::Use> uses = node->input(0)->uses();
    const ir::Tensor* table = node->input(0)->constant();
    // Its first reader speaks for all.
    if (!table || table->bytes().empty() || uses[0].node != node || !std::ranges::all_of(uses, picks_rows))
      continue;
    const int64_t bytes = std::ssize(table->bytes());
    for (const ir::Use& use : uses)
      tables.push_back(
          {backend::key_of(*table), bytes, bytes / table->shape()[0], use.node->input(1)->shape()});
  }
  return tables;
}

}  // namespace sprat::cpu
