#include "backends/cpu/lowering.h"

#include <algorithm>

namespace sprat::cpu {
namespace {

// A run reads a few rows of an embedding table, so only those need ever come into memory.
bool is_large_table(const ir::Value* value) {
  constexpr size_t kLargeBytes = 4 << 20;
  return value->constant()->bytes().size() >= kLargeBytes &&
         std::ranges::all_of(value->uses(), [](const ir::Use& use) {
           return use.node != nullptr && use.node->op() == ir::Op::gather && use.index == 0;
         });
}

// A concat writes straight into its output, and a copy of a tensor onto itself is skipped.
std::optional<size_t> input_at_start_of(const ir::Value* output, std::span<ir::Value* const> inputs) {
  const ir::Node* node = output->producer();
  if (node == nullptr || node->op() != ir::Op::concat || node->attrs<ir::AxisAttrs>().axis != 0)
    return std::nullopt;
  const auto input = std::ranges::find(inputs, node->input(0));
  if (input == inputs.end()) return std::nullopt;
  return input - inputs.begin();
}

}  // namespace

Lowering::Lowering(const ir::Graph& graph, const KernelSet& kernels, Weights& weights)
    : graph_(graph), kernels_(kernels), weights_(weights), known_(graph.value_id_limit()) {
  part_.types.resize(graph.value_id_limit());
  part_.inputs = slots(graph.inputs());
}

Slot Lowering::slot(const ir::Value* value) {
  const auto result = static_cast<Slot>(value->id());
  if (known_[value->id()]) return result;
  known_[value->id()] = true;
  part_.types[value->id()] = value->type();
  if (const ir::Tensor* constant = value->constant()) {
    const WeightLayout layout = is_large_table(value) ? WeightLayout::in_place : WeightLayout::plain;
    part_.constants.emplace_back(result, weights_.request(*constant, layout));
  }
  return result;
}

std::vector<Slot> Lowering::slots(std::span<ir::Value* const> values) {
  std::vector<Slot> result;
  for (const ir::Value* value : values) result.push_back(slot(value));
  return result;
}

void Lowering::add_step(const ir::Value* result, ir::Origin origin, BindFunction bind) {
  part_.steps.push_back({slot(result), std::move(origin), std::move(bind)});
}

LoweredPart Lowering::finish() && {
  part_.outputs = slots(graph_.outputs());
  std::vector<ir::Origin> origins(part_.types.size());
  for (const Step& step : part_.steps) origins[static_cast<size_t>(step.result)] = step.origin;
  for (const Slot slot : part_.outputs) part_.output_origins.push_back(origins[static_cast<size_t>(slot)]);
  for (const ir::Value* output : graph_.outputs())
    part_.extended_inputs.push_back(input_at_start_of(output, graph_.inputs()));
  weights_.end_part();
  return std::move(part_);
}

}  // namespace sprat::cpu
