#include "onnx/operators/body.h"

#include <algorithm>

namespace sprat::onnx {

using ir::Value;

Body::Body(const NodeContext& node)
    : node_(node),
      first_symbol_(node.region().symbols().count()),
      region_(node.region().ledger, &node.region()),
      scope_(node.scope().nested(region_)),
      builder_(region_, node.origin()) {}

Value* Body::add_varying_input(ir::TensorType type) {
  Value* input = region_.graph.add_input(std::move(type));
  region_.passed_in[input] = nullptr;
  region_.symbols().bind_to(input);
  return input;
}

Value* Body::capture(Value* outer) {
  if (!outer) return nullptr;
  Value*& inner = captured_[outer];
  if (inner) return inner;
  if (outer->constant()) return inner = region_.graph.add_constant(*outer->constant(), outer->name);
  if (outer->producer() && outer->producer()->op() == ir::Op::dims) {
    const auto& attrs = outer->producer()->attrs<ir::DimsAttrs>();
    return inner = builder_.dims(attrs.shape, attrs.values);
  }
  inner = region_.graph.add_input(outer->type(), outer->name);
  region_.passed_in[inner] = outer;
  arguments_.push_back(outer);
  if (const ir::Tensor* elements = node_.region().elements_of(outer))
    region_.dequantized.emplace(inner, *elements);
  if (std::optional<Elements> elements = node_.tracker().elements(outer)) {
    region_.tracker.record(inner, std::move(*elements));
  }
  return inner;
}

void Body::capture_for(const GraphProto& graph) {
  for (const std::string_view name : graph.captures) {
    const std::span outer(&node_.scope().find(name), 1);
    if (outer[0] == Operand()) {
      scope_.bind(name, Operand());
      continue;
    }
    std::vector<Value*> carriers = carriers_of(outer);
    if (std::holds_alternative<Sequence>(outer[0])) scope_.model().spend(std::ssize(carriers));
    for (Value*& carrier : carriers) carrier = capture(carrier);
    scope_.bind(name, with_carriers(outer, carriers)[0]);
  }
}

std::vector<Operand> Body::import(const GraphProto& graph, const std::vector<Operand>& inputs) {
  capture_for(graph);
  return scope_.import_graph(graph, inputs);
}

bool Body::is_local(const ir::Dim& size) const {
  return std::ranges::any_of(symbols_of(size), [&](ir::Symbol symbol) { return symbol.id >= first_symbol_; });
}

ir::Graph Body::finish(const std::vector<Value*>& outputs) {
  for (Value* output : outputs) region_.graph.add_output(output);
  return std::move(region_.graph);
}

}  // namespace sprat::onnx
