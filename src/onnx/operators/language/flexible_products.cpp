// Products that the data or a subgraph steers: a mixture of experts, and attention with modifiers.
#include "onnx/operators/axes.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Shape;
using ir::Value;

// Each is a few nodes. The largest models have some hundreds.
constexpr int64_t kMostExperts = 2048;

// The rows are sorted by their group, and each group is one product with a weight that is packed once.
Value* grouped_matmul(NodeContext& node) {
  Value* x = node.input_of_rank(0, 2, 2);
  Value* weights = node.input_of_rank(1, 3, 3);
  const bool is_transposed = node.integer("transB", 0) != 0;
  const Dim width = weights->shape()[is_transposed ? 1 : 2];
  const Dim picks = node.input_of_rank(2, 2, 2)->shape()[1];
  const Dim rows = x->shape()[0] * picks;
  const int64_t groups = node.known(weights->shape()[0], "the number of groups");
  if (groups > kMostExperts)
    fail(ErrorCode::unsupported, "it has ", groups, " groups, above the limit of ", kMostExperts);
  const auto pick = [&](Value* from, Value* places) {
    return Term(node, node.add(Op::gather, {from, places}, ir::AxisAttrs{0}));
  };
  Value* given = with_shape(node, node.input(2), {x->shape()[0], picks}, "group_indices");
  const Term chosen = Term(node, indices_below(node, given, groups)).reshape({rows});
  if (groups == 0) {
    node.require(ir::Relation::equal, rows, 0, "it has {} selections, but without groups must have {}");
    return node.broadcast(node.scalar(x->dtype(), 0), {x->shape()[0], picks, width});
  }
  const Term order(node, ascending_order(node, chosen));
  const Term sorted = pick(x, order / order.with(node.number(picks)));

  Value* counts =
      node.add(Op::scatter_elements,
               {node.broadcast(chosen.like(0), {groups}), chosen, node.broadcast(chosen.like(1), {rows})},
               ir::ScatterAttrs{0, ir::ScatterMode::add});
  Value* starts = node.add(Op::cumsum, {counts}, ir::CumsumAttrs{.exclusive = true});
  Value* both = node.add(Op::concat, {starts, counts}, ir::AxisAttrs{0});
  const Shape bounds = both->constant() ? node.dims_of(both, "the groups") : node.read_dims(both, true);
  std::vector<Value*> products;
  products.reserve(groups);
  for (int64_t group = 0; group < groups; ++group) {
    Value* own_rows = node.slice(sorted, 0, bounds[group], bounds[groups + group]);
    Value* weight = squeeze(node, node.slice(weights, 0, group, 1), {0});
    products.push_back(node.add(Op::matmul, {own_rows, weight}, ir::MatMulAttrs{is_transposed}));
  }
  Term y = pick(node.add(Op::concat, std::move(products), ir::AxisAttrs{0}), inverse_order(node, order));
  if (Value* bias = node.optional_input(3))
    y = y + pick(with_shape(node, bias, {groups, width}, "the bias"), chosen);
  return y.reshape({x->shape()[0], picks, width});
}

Value* modified(NodeContext& node, std::string_view name, Value* x) {
  if (!node.has(name)) return x;
  const GraphProto& graph = node.subgraph(name);
  if (graph.inputs.size() != 1 || graph.outputs.size() != 1)
    fail(ErrorCode::invalid_model, "its ", name, " must have one input and one output");
  const std::string what = cat("the result of ", name);
  return node.cast(with_shape(node, as_tensor(node.inline_subgraph(graph, {x})[0], what), x->shape(), what),
                   x->dtype());
}

Value* flex_attention(NodeContext& node) {
  Term q = Term(node, node.input_of_rank(0, 4, 4)).widened();
  const DType precision =
      node.has("softmax_precision") ? dtype_from(node.integer("softmax_precision")) : q->dtype();
  if (precision == DType::f64) q = q.cast(precision);
  Value* k = node.cast(node.input_of_rank(1, 4, 4), q->dtype());
  Value* v = node.cast(node.input_of_rank(2, 4, 4), q->dtype());
  const Shape shape = q->shape();
  const Dim key_heads = k->shape()[1];
  node.require(ir::Relation::equal, ir::floor_mod(shape[1], key_heads), 0,
               "sharing the key heads among the query heads leaves {} over, not {}");
  q = node.has("scale") ? q * node.real("scale")
                        : q / q.with(node.number(shape[3], q->dtype())).map(Op::sqrt);
  // The query heads that share a key head are as one head with more queries.
  q = q.reshape({shape[0], key_heads, ir::floor_div(shape[1], key_heads) * shape[2], shape[3]});

  Value* y = nullptr;
  if (node.has("score_mod") || node.has("prob_mod")) {
    Value* scores = node.add(Op::matmul, {q, k}, ir::MatMulAttrs{true});
    Value* by_head =
        node.cast(node.reshape(scores, {shape[0], shape[1], shape[2], k->shape()[2]}), precision);
    by_head = node.add(Op::softmax, {modified(node, "score_mod", by_head)}, ir::SoftmaxAttrs{3});
    Value* weights =
        node.reshape(node.cast(modified(node, "prob_mod", by_head), q->dtype()), scores->shape());
    y = node.add(Op::matmul, {weights, v}, ir::MatMulAttrs{});
  } else {
    y = node.add(Op::attention, {q, k, v}, ir::AttentionAttrs{});
  }
  return node.cast(node.reshape(y, {shape[0], shape[1], shape[2], v->shape()[3]}), node.input(2)->dtype());
}

constexpr Operator kFlexibleProductOperators[] = {
    {"GroupedMatMul", 4, grouped_matmul},
    {"ai.onnx.preview.FlexAttention", 3, flex_attention},
};

}  // namespace

Family flexible_product_operators() { return kFlexibleProductOperators; }

}  // namespace sprat::onnx
