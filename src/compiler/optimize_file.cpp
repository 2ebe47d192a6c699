#include "compiler/optimize_file.h"

#include <algorithm>
#include <unordered_set>

#include "ir/symbol_scope.h"
#include "passes/highest_rank.h"
#include "passes/pipeline.h"

namespace sprat::compiler {
namespace {

using ir::Op;

bool only_copies(Op op) {
  constexpr Op kCopies[] = {Op::transpose, Op::slice,  Op::concat,          Op::pad,
                            Op::broadcast, Op::gather, Op::gather_elements, Op::gather_nd};
  return std::ranges::find(kCopies, op) != std::end(kCopies);
}

// Each symbol counts as 1.
double nominal_bytes(const ir::Value* value) {
  ir::Bindings ones;
  for (const ir::Symbol symbol : ir::symbols_in(value->shape())) ones.set(symbol, 1);
  auto bytes = static_cast<double>(size_of(value->dtype()));
  try {
    for (const int64_t size : ir::evaluate(value->shape(), ones)) {
      bytes *= static_cast<double>(std::max<int64_t>(size, 0));
    }
  } catch (const Error&) {
    return 0;  // The model cannot run with such sizes.
  }
  return bytes;
}

// What follows from constants and sizes alone is left out, since engines work that out ahead of a run.
void count_copies(const ir::Graph& graph, FileFigures& figures) {
  std::unordered_set<const ir::Value*> from_data(graph.inputs().begin(), graph.inputs().end());
  const auto is_from_data = [&](const ir::Value* value) { return from_data.contains(value); };
  for (const ir::Node* node : graph.nodes()) {
    for (const ir::Graph& region : node->regions()) count_copies(region, figures);
    if (std::ranges::none_of(node->inputs(), is_from_data)) continue;
    from_data.insert(node->outputs().begin(), node->outputs().end());
    if (node->op() == Op::transpose) ++figures.transposes;
    if (only_copies(node->op())) figures.bytes_moved += nominal_bytes(node->output());
  }
}

FileFigures figures_of(const ir::Graph& graph, int64_t opset, int64_t nodes) {
  FileFigures figures{.opset = opset, .nodes = nodes, .highest_rank = passes::highest_rank(graph)};
  count_copies(graph, figures);
  return figures;
}

std::string_view why_rank_stays(const ir::Node& node) {
  switch (node.op()) {
    case Op::conv:
    case Op::integer_conv:
    case Op::pool: return "its window moves along too many axes";
    case Op::branch:
    case Op::loop: return "values pass into and out of its body with that rank";
    case Op::gather_elements:
    case Op::gather_nd:
    case Op::scatter_elements:
    case Op::scatter_nd: return "its indices address that many axes";
    default: return "its axes cannot be merged into fewer";
  }
}

int64_t highest_rank_at(const ir::Node& node) {
  int64_t rank = 0;
  for (const std::span<ir::Value* const> values : {node.inputs(), node.outputs()}) {
    for (const ir::Value* value : values) rank = std::max(rank, value->rank());
  }
  return rank;
}

// A reshape only follows what its neighbour needs, so it is not named.
void list_nodes_above(const ir::Graph& graph, int64_t limit, std::unordered_set<std::string>& listed,
                      std::vector<AboveLimit>& list) {
  for (const ir::Node* node : graph.nodes()) {
    for (const ir::Graph& region : node->regions()) list_nodes_above(region, limit, listed, list);
    const int64_t rank = highest_rank_at(*node);
    if (rank <= limit || node->op() == Op::reshape || !listed.insert(to_string(node->origin)).second)
      continue;
    list.push_back({to_string(node->origin), rank, std::string(why_rank_stays(*node))});
  }
}

std::vector<AboveLimit> list_above(const ir::Model& model, int64_t limit) {
  std::vector<AboveLimit> list;
  const auto list_ports = [&](std::string_view role, const std::vector<ir::Port>& ports,
                              std::span<ir::Value* const> values) {
    for (size_t i = 0; i < ports.size(); ++i) {
      if (values[i]->rank() <= limit) continue;
      list.push_back({cat(role, " ", in_quotes(ports[i].name)), values[i]->rank(),
                      cat("the model's ", role, "s keep their shapes")});
    }
  };
  list_ports("input", model.inputs, model.graph.inputs());
  std::unordered_set<std::string> listed;
  list_nodes_above(model.graph, limit, listed, list);
  list_ports("output", model.outputs, model.graph.outputs());
  return list;
}

[[noreturn]] void refuse_undecided(const onnx::Source& source, const onnx::Undecided& model) {
  const bool needs_ranks = !model.ranks_needed.empty();
  std::vector<std::string> names;
  for (const auto* needed : {&model.ranks_needed, &model.values_needed, &model.shapes_needed}) {
    for (const std::string& name : *needed) names.push_back(in_quotes(name));
  }
  const std::string inputs = cat(names.size() == 1 ? "input " : "inputs ", join(names, ", "));
  if (needs_ranks) {
    fail(ErrorCode::unsupported, source.path, ": it declares no shape for the ", inputs,
         "; give one with --shape");
  }
  fail(ErrorCode::unsupported, source.path, ": its ranks or axes depend on the ", inputs,
       "; if sizes decide them, fix those with --shape, and if values do, export the model with constants "
       "there");
}

}  // namespace

OptimizeReport optimize_file(const onnx::Source& source, const OptimizeOptions& options) {
  onnx::Original original{.max_rank = options.max_rank};
  auto imported = onnx::import_model(source, {.shapes = options.shapes}, &original);
  onnx::refuse_to_overwrite(original, options.destination.path);
  if (const auto* undecided = std::get_if<onnx::Undecided>(&imported)) refuse_undecided(source, *undecided);
  auto& model = std::get<ir::Model>(imported);

  int64_t nodes = 0;
  for (const auto& [op_type, count] : model.operator_counts) nodes += count;
  OptimizeReport report{.before = figures_of(model.graph, original.opset, nodes)};
  passes::optimize(model.graph, {.max_rank = options.max_rank, .for_any_engine = true});
  onnx::Exported exported = onnx::export_model(model, original, options.destination);
  report.after = figures_of(model.graph, exported.opset, exported.node_count);
  report.above_limit = list_above(model, options.max_rank);
  report.data_path = std::move(exported.data_path);
  return report;
}

}  // namespace sprat::compiler
