#include "passes/rank/reduce_rank.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "passes/rank/chains.h"
#include "passes/rank/lowering.h"
#include "passes/rank/transpose_steps.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Keeps the axes of the scales around the node apart, so that their nodes can stay right next to it.
void spare_scaled_axes(ViewBuilder& builder, const Node* node) {
  const auto spare = [&](const Node* neighbour, Op op) {
    if (!is_conversion(neighbour) || neighbour->op() != op ||
        neighbour->output()->rank() != node->output()->rank())
      return;
    if (const auto axis = scaled_axis(neighbour)) builder.spare(*axis);
  };
  for (const Value* operand : node->inputs()) spare(operand->producer(), Op::dequantize);
  for (const Use& use : node->output()->uses()) spare(use.node, Op::quantize);
}

/// The nodes that it replaces stay until the end, so their operands and readers can still be looked at.
class RankReducer {
 public:
  RankReducer(Graph& graph, int64_t limit) : graph_(graph), limit_(limit), chains_(graph, limit) {}

  bool run() {
    for (Node* node : graph_.nodes()) {
      ViewBuilder builder(graph_, node, node->origin, limit_);
      std::optional<View> view;
      if (chains_.contains(node)) {
        view = shared(builder, followed(builder, node), node->output());
      } else if (node->outputs().size() == 1 && exceeds_rank(node, limit_)) {
        view = lowered(builder, node);
      }
      if (view) {
        view->map.reshape(node->output()->shape());
        views_.emplace(node->output(), std::move(*view));
      } else {
        realize_operands(builder, node);
      }
    }
    if (views_.empty()) return false;
    realize_outputs();
    graph_.remove_unused();
    return true;
  }

 private:
  View view_of(Value* value) const {
    const auto found = views_.find(value);
    return found != views_.end() ? found->second : View(value, value->shape());
  }

  /// The view after one more node of a chain.
  View followed(ViewBuilder& builder, const Node* node) const {
    View x = view_of(node->input(0));
    if (node->op() == Op::slice) return lower_slice(builder, x, node->attrs<SliceAttrs>());
    if (!is_layout(node)) return builder.converted(std::move(x), conversion_of(builder, node));
    if (node->op() == Op::transpose) x = builder.transposed(std::move(x), node->attrs<TransposeAttrs>().perm);
    x.origin = x.origin.merged(node->origin);
    return x;
  }

  Conversion conversion_of(ViewBuilder& builder, const Node* node) const {
    const auto flat = [&](Value* numbers) {
      const Dim count = element_count(numbers->shape());
      return builder.realize(view_of(numbers), count == 1 ? Shape() : Shape{count});
    };
    Conversion conversion{.op = node->op(),
                          .scale = flat(node->input(1)),
                          .zero_point = flat(node->input(2)),
                          .origin = node->origin};
    if (const auto axis = scaled_axis(node)) conversion.along = AxisSpan::of(node->input(0)->shape(), *axis);
    return conversion;
  }

  /// Does the transposes once for all readers, unless each had better do its own.
  View shared(ViewBuilder& builder, View view, const Value* value) const {
    view.map.reshape(value->shape());
    if (value->uses().size() <= 1) return view;
    if (!chains_.is_read_in_parts(value)) return builder.settled(std::move(view));
    if (chains_.plain_readers(value) <= 1) return view;
    if (transpose_steps(view.map, builder.step_limit()).size() <= 1) return builder.settled(std::move(view));
    // Each step moves the whole, where the parts may need only one step each, or one between them.
    const auto axis = picked_axis(value);
    return axis ? builder.settled_but_for(std::move(view), *axis) : view;
  }

  /// Nothing if the operator must keep its rank.
  std::optional<View> lowered(ViewBuilder& builder, const Node* node) const {
    spare_scaled_axes(builder, node);
    std::vector<View> operands;
    for (Value* operand : node->inputs()) operands.push_back(view_of(operand));
    const Shape& shape = node->output()->shape();
    switch (node->op()) {
      case Op::broadcast: return lower_broadcast(builder, operands[0], shape);
      case Op::pad: return lower_pad(builder, node, operands);
      case Op::reduce: return lower_reduce(builder, node, operands[0]);
      case Op::concat:
      case Op::arg_reduce:
      case Op::cumsum:
      case Op::softmax: return lower_along_axis(builder, node, operands);
      case Op::gather: return lower_gather(builder, node, operands);
      case Op::gather_elements:
      case Op::scatter_elements: return lower_by_elements(builder, node, operands);
      case Op::gather_nd:
      case Op::scatter_nd: return lower_by_tuples(builder, node, operands);
      case Op::matmul:
      case Op::integer_matmul:
      case Op::attention: return lower_product(builder, node, operands);
      case Op::normalize: return lower_normalize(builder, node, operands);
      case Op::dynamic_scale:
      case Op::dynamic_zero_point:
        return View(
            builder.add(node->op(), {builder.realize(operands[0], fitted(operands[0].shape(), limit_))}),
            shape);
      case Op::dims: {
        const std::vector<Dim>& values = node->attrs<DimsAttrs>().values;
        return View(builder.add(Op::dims, {}, DimsAttrs{{std::ssize(values)}, values}), shape);
      }
      default:
        return is_elementwise(node->op()) ? std::optional(lower_elementwise(builder, node, operands))
                                          : std::nullopt;
    }
  }

  /// The value as the graph had it. At an output of a graph, a reshape alone gives it a high rank.
  Value* realized(ViewBuilder& builder, Value* value, bool at_edge) const {
    View view = view_of(value);
    if (at_edge && view.rank() > limit_) view = builder.dequantized(builder.settled(std::move(view)));
    Value* result = builder.realize(view, value->shape());
    if (result->name.empty()) result->name = value->name;
    return result;
  }

  void realize_operands(ViewBuilder& builder, Node* node) {
    for (int64_t index = 0; index < std::ssize(node->inputs()); ++index) {
      Value* operand = node->input(index);
      // ONNX Runtime aborts on a file in which a region captures a reshape of a dequantise.
      if (views_.contains(operand)) graph_.set_input(node, index, realized(builder, operand, false));
    }
  }

  void realize_outputs() {
    for (Value* output : graph_.outputs()) {
      if (!views_.contains(output)) continue;
      ViewBuilder builder(graph_, nullptr, output->producer()->origin, limit_);
      graph_.replace_uses(output, realized(builder, output, true));
    }
  }

  Graph& graph_;
  int64_t limit_;
  Chains chains_;
  std::unordered_map<const Value*, View> views_;
};

}  // namespace

bool reduce_rank(Graph& graph, int64_t limit) {
  return RankReducer(graph, std::max<int64_t>(limit, 1)).run();
}

}  // namespace sprat::passes
