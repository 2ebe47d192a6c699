#include "backends/vulkan/part/expand.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "host/evaluate.h"
#include "ir/builder.h"

namespace sprat::vulkan {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::ReduceKind;
using ir::Value;

Value* position_of_extreme(Builder& b, const Node& node) {
  const auto& [axis, smallest, last_of_equals] = node.attrs<ir::ArgReduceAttrs>();
  Value* x = node.input(0);
  Value* is_hit = b.add(Op::equal, {x, b.reduce(x, smallest ? ReduceKind::min : ReduceKind::max, {axis})});
  if (is_float(x->dtype())) is_hit = b.add(Op::logical_or, {is_hit, b.add(Op::is_nan, {x})});
  ir::Shape along(x->rank(), 1);
  along[axis] = x->shape()[axis];
  Value* positions = b.reshape(b.cast(b.add(Op::iota, {}, ir::ShapeAttrs{{along[axis]}}), DType::i32), along);
  Value* hits = b.add(Op::select, {is_hit, positions, b.scalar(DType::i32, last_of_equals ? 0 : INT32_MAX)});
  return b.cast(b.reduce(hits, last_of_equals ? ReduceKind::max : ReduceKind::min, {axis}), DType::i64);
}

struct DynamicParameters {
  Value* scale = nullptr;
  Value* zero_point = nullptr;
};

DynamicParameters dynamic_parameters(Builder& b, Value* x) {
  constexpr double kSteps = 255;
  Value* flat = b.reshape(x, {ir::element_count(x->shape())});
  const auto extreme = [&](ReduceKind kind, Op with_zero) {
    return b.add(with_zero, {b.reshape(b.reduce(flat, kind, {0}), {}), b.scalar(DType::f32, 0)});
  };
  Value* low = extreme(ReduceKind::min, Op::min);
  Value* high = extreme(ReduceKind::max, Op::max);
  Value* step = b.add(Op::div, {b.add(Op::sub, {high, low}), b.scalar(DType::f32, kSteps)});
  Value* scale = b.add(Op::select, {b.add(Op::equal, {low, high}), b.scalar(DType::f32, 1), step});
  return {scale, b.cast(b.add(Op::round, {b.add(Op::div, {b.add(Op::neg, {low}), scale})}), DType::u8)};
}

// A weight's integers are better left for its product to read.
Value* dequantized_vector(Builder& b, const Node& node) {
  constexpr int64_t kLongest = 1 << 16;
  const auto is_constant = [](const Value* value) { return value->constant() != nullptr; };
  if (!std::ranges::all_of(node.inputs(), is_constant)) return nullptr;
  const ir::Ints shape = ir::to_ints(node.output()->shape());
  if (std::ranges::count(shape, 1) + 1 < std::ssize(shape) || product(shape) > kLongest) return nullptr;
  std::vector<ir::Tensor> operands;
  for (const Value* operand : node.inputs()) operands.push_back(*operand->constant());
  return b.constant(host::fold(Op::dequantize, {}, operands, node.output()->type()));
}

}  // namespace

void expand(ir::Graph& graph) {
  std::map<const Value*, DynamicParameters> chosen;
  for (Node* node : graph.nodes()) {
    Builder b(graph, node);
    Value* result = nullptr;
    if (node->op() == Op::arg_reduce) {
      result = position_of_extreme(b, *node);
    } else if (node->op() == Op::dequantize) {
      result = dequantized_vector(b, *node);
    } else if (node->op() == Op::dynamic_scale || node->op() == Op::dynamic_zero_point) {
      DynamicParameters& both = chosen[node->input(0)];
      if (!both.scale) both = dynamic_parameters(b, node->input(0));
      result = node->op() == Op::dynamic_scale ? both.scale : both.zero_point;
    }
    if (result) graph.replace_uses(node->output(), result);
  }
  graph.remove_unused();
}

}  // namespace sprat::vulkan
