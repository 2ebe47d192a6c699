// Normalisations of a transformer's layers, with the sums before them.
#include "onnx/contrib/standard.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

constexpr float kSkipEpsilon = 1e-12F;

Value* simplified_layer_normalization(NodeContext& node) {
  const Term y = standard(node, "RMSNormalization", {node.input(0), node.input(1)},
                          {{"axis"}, {"epsilon"}, {"stash_type"}});
  if (node.wants_output(1)) {
    const Term x = y.with(node.input(0)).widened();
    const ir::Ints axes = axis_range(checked_axis(node.integer("axis", -1), x->rank()), x->rank());
    const Term mean_square = (x * x).reduce(ir::ReduceKind::mean, axes);
    node.set_output(1, node.cast(1 / (mean_square + node.real("epsilon", 1e-5F)).map(Op::sqrt), DType::f32));
  }
  return y;
}

// A null `beta` is absent.
Value* last_axis_normalized(NodeContext& node, Term x, Value* gamma, Value* beta, bool rms) {
  const StandardAttribute epsilon = {"epsilon", node.real("epsilon", kSkipEpsilon)};
  return rms ? standard(node, "RMSNormalization", {x, gamma}, {epsilon})
             : standard(node, "LayerNormalization", {x, gamma, beta}, {epsilon});
}

template <bool kRms>
Value* skip_layer_normalization(NodeContext& node) {
  const Term x = Term(node, node.input_of_rank(0, 2, 3)).widened();
  const Term skip = x.with(aligned_to(node, node.input(1), x->shape(), "the skip")).widened();
  const Term sum = with_bias(node, x, kRms ? 3 : 4) + skip;
  const DType type = node.input(0)->dtype();
  node.set_output(3, node.cast(sum, type));
  return node.cast(
      last_axis_normalized(node, sum, node.input(2), kRms ? nullptr : node.optional_input(3), kRms), type);
}

Value* embed_layer_normalization(NodeContext& node) {
  node.ignore("mask_index_type");  // The outputs that are wanted show it.
  const ir::Shape tokens = node.input_of_rank(0, 2, 2)->shape();
  const auto rows = [&](size_t table, Value* indices) {
    return Term(node, node.add(Op::gather, {node.input_of_rank(table, 2, 2), indices}, ir::AxisAttrs{0}))
        .widened();
  };
  Value* positions = node.optional_input(8) ? aligned_to(node, node.input(8), tokens, "position_ids")
                                            : node.iota(tokens[1], 1, 2);
  Term sum = rows(2, node.input(0)) + rows(3, positions);
  if (node.optional_input(1)) sum = sum + rows(4, input_shaped(node, 1, "segment_ids", tokens));

  if (node.optional_input(7)) {
    const Term mask = input_shaped(node, 7, "the mask", tokens);
    const Term count = equal(mask, mask.like(1)).cast(DType::i32).reduce(ir::ReduceKind::sum, {1});
    node.set_output(1, squeeze(node, count, {1}));
  } else {
    node.set_output(1, node.broadcast(node.scalar(DType::i32, 0), {tokens[0]}));
  }
  const DType type = node.input(2)->dtype();
  node.set_output(2, node.cast(sum, type));
  return node.cast(last_axis_normalized(node, sum, node.input(5), node.input(6), false), type);
}

constexpr Operator kLayerNormOperators[] = {
    {"SimplifiedLayerNormalization", 2, simplified_layer_normalization},
    {"com.microsoft.EmbedLayerNormalization", 9, embed_layer_normalization},
    {"com.microsoft.SkipLayerNormalization", 5, skip_layer_normalization<false>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 4, skip_layer_normalization<true>},
};

}  // namespace

Family layer_norm_operators() { return kLayerNormOperators; }

}  // namespace sprat::onnx
