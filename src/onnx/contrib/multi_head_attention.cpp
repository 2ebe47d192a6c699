// Attention with as many key heads as query heads, with or without the projection before it.
#include "onnx/contrib/heads.h"
#include "onnx/contrib/integer_products.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

// A vector holds each row's end, and perhaps after those each row's start.
Term unpadded_keys(NodeContext& node, Value* given, const Shape& scores) {
  const Term mask(node, given);
  if (mask->rank() > 1) {
    const Shape& shape = mask->shape();
    const Term kept =
        less(mask.like(0), mask).reshape({shape[0], 1, mask->rank() == 3 ? shape[1] : 1, shape.back()});
    return kept.with(aligned_to(node, kept, scores, "the mask"));
  }
  const Dim& batch = scores[0];
  const Dim& count = mask->shape()[0];
  node.require(Relation::equal, (count - batch) * (count - 2 * batch), 0,
               "a mask of one axis needs one or two entries for each row of the batch");
  const Term bounds =
      mask.with(pad_or_crop(node, mask, mask.like(0), {{0}, {ir::max(2 * batch - count, 0)}}));
  const auto bound = [&](const Dim& first) {
    return mask.with(node.slice(bounds, 0, first, batch)).cast(DType::i64).reshape({batch, 1, 1, 1});
  };
  const Term keys(node, node.iota(scores[3], 3, 4));
  const Term before_end = less(keys, bound(0));
  return count == batch ? before_end : before_end.map(Op::logical_and, less_equal(bound(batch), keys));
}

struct MaskInputs {
  size_t padding;
  /// SIZE_MAX if the operator has none.
  size_t bias;
};

// `k` and `v` include the past, which has `past` places.
Value* masked_attention(NodeContext& node, Term q, Term k, Term v, const Dim& past,
                        const MaskInputs& inputs) {
  const Shape scores = {q->shape()[0], q->shape()[1], q->shape()[2], k->shape()[2]};
  const Term like = q.like(0).widened();
  const float filter = node.real("mask_filter_value", -10000);
  Value* mask = nullptr;
  if (node.optional_input(inputs.padding))
    mask =
        unpadded_keys(node, node.input_of_rank(inputs.padding, 1, 3), scores).select(like, like.like(filter));
  if (Value* bias = node.optional_input(inputs.bias)) {
    const Term term = like.with(aligned_to(node, bias, scores, "the attention bias")).cast(like->dtype());
    mask = mask ? term + term.with(mask) : term;
  }
  if (node.flag("unidirectional")) {
    node.require(Relation::equal, scores[3] - past, scores[2],
                 "it is unidirectional, but has {} new keys for {} queries");
    const Term queries = like.with(node.iota(scores[2], 2, 4)) + like.with(node.number(past));
    mask = hiding(less_equal(like.with(node.iota(scores[3], 3, 4)), queries), mask, like->dtype());
  }
  if (mask) {
    Shape whole_rows = mask->shape();
    whole_rows[3] = scores[3];
    mask = node.broadcast(mask, std::move(whole_rows));
  }
  return attend(node, q, k, v, {.mask = mask});
}

// One of those that are packed as [batch, length, heads, which, size].
Value* unpacked_features(NodeContext& node, Value* packed, int64_t which, int64_t count) {
  const Shape& shape = packed->shape();
  node.require(Relation::equal, shape[3], count, "a packed input holds {} tensors, but must hold {}");
  return node.reshape(node.slice(packed, 3, which, 1), {shape[0], shape[1], shape[2] * shape[4]});
}

std::vector<Value*> projected_inputs(NodeContext& node) {
  Value* query = node.input(0);
  if (query->rank() == 5) {
    return {unpacked_features(node, query, 0, 3), unpacked_features(node, query, 1, 3),
            unpacked_features(node, query, 2, 3)};
  }
  query = node.input_of_rank(0, 3, 3);
  Value* key = node.input_of_rank(1, 3, 5);
  if (key->rank() == 5)
    return {query, unpacked_features(node, key, 0, 2), unpacked_features(node, key, 1, 2)};
  return {query, key, node.input_of_rank(2, key->rank(), key->rank())};
}

Value* multi_head_attention(NodeContext& node) {
  refuse_input(node, 8, "past_sequence_length");
  refuse_input(node, 9, "cache_indirection");
  const int64_t heads = positive_integer(node, "num_heads");
  std::vector<Value*> qkv = projected_inputs(node);
  Shape widths;
  for (const Value* x : qkv) widths.push_back(x->rank() == 3 ? x->shape()[2] : x->shape()[1] * x->shape()[3]);
  std::vector<Value*> biases;
  if (node.optional_input(3)) biases = split_into(node, node.input_of_rank(3, 1, 1), 0, widths);
  for (size_t i = 0; i < qkv.size(); ++i) {
    // Keys and values that come as heads are an earlier step's, and have had their bias.
    if (qkv[i]->rank() == 4) continue;
    qkv[i] = split_heads(node, biases.empty() ? qkv[i] : node.map(Op::add, {qkv[i], biases[i]}), heads);
  }
  Dim past = 0;
  if (node.optional_input(6) || node.optional_input(7)) {
    past = node.input_of_rank(6, 4, 4)->shape()[2];
    for (const size_t i : {1, 2})
      qkv[i] = node.add(Op::concat, {node.input_of_rank(5 + i, 4, 4), qkv[i]}, ir::AxisAttrs{2});
  }
  node.set_output(1, qkv[1]);
  node.set_output(2, qkv[2]);
  return masked_attention(node, {node, qkv[0]}, {node, qkv[1]}, {node, qkv[2]}, past,
                          {.padding = 4, .bias = 5});
}

Value* self_attention(NodeContext& node, Term projection, size_t past_index, const MaskInputs& inputs) {
  refuse_flag(node, "do_rotary");
  refuse_flag(node, "past_present_share_buffer");
  node.ignore("rotary_embedding_dim");
  const int64_t heads = positive_integer(node, "num_heads");
  const Dim columns = projection->shape()[2];
  Shape widths(3, ir::floor_div(columns, 3));
  if (const std::optional<ir::Ints> stated = node.integers("qkv_hidden_sizes"); stated && !stated->empty()) {
    expect_length("qkv_hidden_sizes", stated->size(), 3);
    widths = ir::to_shape(*stated);
  }
  std::vector<Term> qkv;
  for (Value* part : split_into(node, with_bias(node, projection, 2), 2, widths))
    qkv.push_back(split_heads(node, part, heads));

  Dim past = 0;
  if (node.optional_input(past_index)) {
    const std::vector<Value*> both = split_into(node, node.input_of_rank(past_index, 5, 5), 0, {1, 1});
    past = both[0]->shape()[3];
    for (const size_t i : {1, 2})
      qkv[i] = qkv[i].with(node.add(Op::concat, {squeeze(node, both[i - 1], {0}), qkv[i]}, ir::AxisAttrs{2}));
  }
  if (node.wants_output(1)) {
    node.set_output(1, node.add(Op::concat, {unsqueeze(node, qkv[1], {0}), unsqueeze(node, qkv[2], {0})},
                                ir::AxisAttrs{0}));
  }
  return masked_attention(node, qkv[0], qkv[1], qkv[2], past, inputs);
}

Value* projecting_attention(NodeContext& node) {
  refuse_input(node, 6, "past_sequence_length");
  const Term projection =
      standard(node, "MatMul", {node.input_of_rank(0, 3, 3), node.input_of_rank(1, 2, 2)});
  return self_attention(node, projection, 4, {.padding = 3, .bias = 5});
}

Value* quantized_attention(NodeContext& node) {
  const Term projection =
      scaled_product(node, {node.input_of_rank(0, 3, 3), node.input(3), node.optional_input(6)},
                     {node.input_of_rank(1, 2, 2), node.input(4), node.optional_input(7)});
  return self_attention(node, projection, 8, {.padding = 5, .bias = SIZE_MAX});
}

constexpr Operator kMultiHeadOperators[] = {
    {"com.microsoft.Attention", 7, projecting_attention},
    {"com.microsoft.MultiHeadAttention", 10, multi_head_attention},
    {"com.microsoft.QAttention", 9, quantized_attention},
};

}  // namespace

Family multi_head_operators() { return kMultiHeadOperators; }

}  // namespace sprat::onnx
