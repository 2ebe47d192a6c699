#include "onnx/operators/counted_loop.h"

namespace sprat::onnx {

std::vector<ir::Value*> counted_loop(NodeContext& node, const ir::Dim& count, ir::Value* state,
                                     const CountedStep& step) {
  Body body(node);
  ir::Value* iteration = body.add_varying_input({DType::i64, {}});
  std::vector<ir::Value*> results = step(body, iteration, body.add_varying_input(state->type()));
  results[0] = body.builder().reshape(results[0], state->shape());

  ir::ControlAttrs attrs{.shapes = {state->shape()}, .carried = 1};
  for (const ir::Value* item : std::span(results).subspan(1)) {
    ir::Shape& shape = attrs.shapes.emplace_back(item->shape());
    shape.insert(shape.begin(), count);
  }
  ir::NodeSpec spec{.op = ir::Op::loop,
                    .inputs = {node.number(count), node.scalar(DType::boolean, 1), state},
                    .attributes = std::move(attrs),
                    .origin = node.origin()};
  spec.inputs.insert(spec.inputs.end(), body.arguments().begin(), body.arguments().end());
  results.insert(results.begin(), body.builder().scalar(DType::boolean, 1));
  spec.regions.push_back(body.finish(results));
  const ir::Node* added = node.graph().add_node(std::move(spec));
  return {added->outputs().begin(), added->outputs().end()};
}

}  // namespace sprat::onnx
