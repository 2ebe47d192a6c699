// If and Loop. A subgraph reads the node's arguments by their names in the graph around it.
#include "onnx/export/operators.h"

namespace sprat::onnx {
namespace {

// `arguments` go to the region's last inputs. The others are a loop's: its iteration and what it carries.
std::shared_ptr<GraphDraft> subgraph_of(GraphWriter& outer, const ir::Graph& region, std::string name,
                                        std::span<ir::Value* const> arguments) {
  auto draft = std::make_shared<GraphDraft>(GraphDraft{.name = std::move(name)});
  GraphWriter out(outer.model(), *draft, &outer);
  const size_t own_count = region.inputs().size() - arguments.size();
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ir::Value* input = region.inputs()[own_count + i];
    const std::string argument = outer.name_of(arguments[i]);
    out.bind(input, argument);
    out.sizes().offer_shape(argument, input->shape());
  }
  UniqueNames& names = outer.model().value_names;
  const auto port = [&](const ir::Value* value, const std::string& stem, bool may_keep_name) {
    const bool keeps_name = may_keep_name && names.claim(value->name);
    return out.describe(keeps_name ? value->name : names.make_up(stem), value->type());
  };
  for (const ir::Value* input : region.inputs().first(own_count)) {
    const bool is_iteration = draft->inputs.empty();
    out.add_input(input, port(input, is_iteration ? "iteration" : "carried", true));
    if (is_iteration) draft->inputs.push_back(out.make_up("go_on", {DType::boolean, {}}));
  }
  std::vector<ValueDraft> outputs;
  for (const ir::Value* value : region.outputs()) {
    outputs.push_back(port(value, draft->name + "_output", value->producer() != nullptr));
  }
  out.write(region, std::move(outputs));
  return draft;
}

void offer_result_shapes(GraphWriter& out, const ir::Node& node) {
  for (const ir::Value* result : node.outputs())
    out.sizes().offer_shape(out.name_of(result), result->shape());
}

}  // namespace

void write_branch(GraphWriter& out, const ir::Node& node) {
  const std::span arguments = node.inputs().subspan(1);
  out.add_result("If", {out.name_of(node.input(0))},
                 {{"then_branch", subgraph_of(out, node.regions()[0], "then", arguments)},
                  {"else_branch", subgraph_of(out, node.regions()[1], "else", arguments)}});
  offer_result_shapes(out, node);
}

void write_loop(GraphWriter& out, const ir::Node& node) {
  const auto own_count = static_cast<size_t>(2 + node.attrs<ir::ControlAttrs>().carried);
  GraphWriter::Inputs inputs = out.names_of(node.inputs().first(own_count));
  if (const ir::Tensor* most = node.input(0)->constant(); most && most->integer_at(0) == INT64_MAX)
    inputs[0] = "";
  out.add_result("Loop", std::move(inputs),
                 {{"body", subgraph_of(out, node.regions()[0], "body", node.inputs().subspan(own_count))}});
  offer_result_shapes(out, node);
}

}  // namespace sprat::onnx
