// Attention and rotary position embedding.
#include <cmath>
#include <limits>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// From [batch, length, heads * size] to [batch, length, heads, size].
Value* separate_heads(NodeContext& node, Value* x, std::string_view count_name) {
  const int64_t heads = node.integer(count_name);
  if (heads < 1) fail(ErrorCode::invalid_model, count_name, " is ", heads, ", but must be positive");
  return node.reshape(x, {x->shape()[0], x->shape()[1], heads, ir::floor_div(x->shape()[2], heads)});
}

// As [batch, heads, length, size].
Value* attention_operand(NodeContext& node, size_t index, std::string_view count_name) {
  Value* x = node.input_of_rank(index, 3, 4);
  if (x->rank() == 3) return node.transpose(separate_heads(node, x, count_name), {0, 2, 1, 3});
  if (node.has(count_name)) {
    node.require(Relation::equal, node.integer(count_name), x->shape()[1],
                 cat(count_name, " is {}, but the input has {} heads"));
  }
  return x;
}

Value* after_past(NodeContext& node, size_t past_index, Value* x) {
  if (!node.optional_input(past_index)) return x;
  return node.add(Op::concat, {node.input_of_rank(past_index, 4, 4), x}, ir::AxisAttrs{2});
}

// The node's own mask, as numbers to add to the scores, or null.
Value* given_mask(NodeContext& node, Term like, const Shape& scores) {
  if (!node.optional_input(3)) return nullptr;
  Term mask(node, node.input_of_rank(3, 1, 4));
  mask = mask->dtype() == DType::boolean ? mask.select(like.like(0), like.like(kMasked))
                                         : mask.cast(like->dtype());
  // From opset 24, a mask may stop short of the last keys.
  if (node.opset() >= 24) {
    ir::PadAttrs amounts{Shape(mask->rank(), 0), Shape(mask->rank(), 0)};
    amounts.after.back() = ir::max(scores[3] - mask->shape().back(), 0);
    mask = mask.with(pad_or_crop(node, mask, like.like(kMasked), std::move(amounts)));
  }
  return aligned_to(node, mask, scores, "the mask");
}

// Which keys each query may see by their positions alone, or null for all.
Value* visible_keys(NodeContext& node, const Shape& scores) {
  Value* visible = nullptr;
  const auto restrict_to = [&](Value* condition) {
    visible = visible ? node.map(Op::logical_and, {visible, condition}) : condition;
  };
  const Term keys(node, node.iota(scores[3], 3, 4));
  Term queries(node, node.iota(scores[2], 2, 4));
  if (const Value* past = node.optional_input(4))
    queries = queries + keys.with(node.number(past->shape()[2]));
  if (node.optional_input(6)) {
    if (node.optional_input(4)) fail(ErrorCode::invalid_model, "it has both nonpad_kv_seqlen and past keys");
    const Term lengths = keys.with(node.input(6)).reshape({scores[0], 1, 1, 1});
    restrict_to(less(keys, lengths));
    queries = queries + (lengths - keys.with(node.number(scores[2])));
  }
  const auto window = [&](std::string_view name) {
    const int64_t size = node.integer(name, -1);
    if (size < -1) fail(ErrorCode::invalid_model, name, " is ", size, ", but must be at least -1");
    return size;
  };
  if (node.flag("is_causal")) restrict_to(less_equal(keys, queries));
  if (const int64_t left = window("left_window_size"); left >= 0) {
    restrict_to(less_equal(queries - keys, keys.with(node.number(left))));
  }
  if (const int64_t right = window("right_window_size"); right >= 0) {
    restrict_to(less_equal(keys - queries, keys.with(node.number(right))));
  }
  return visible;
}

Value* whole_mask(NodeContext& node, Term like, const Shape& scores) {
  Value* mask = given_mask(node, like, scores);
  Value* visible = visible_keys(node, scores);
  return visible ? like.with(visible).select(mask ? mask : like.like(0), like.like(kMasked)) : mask;
}

// Query heads that share a key head get an axis of their own, along which the keys broadcast.
Value* group_heads(NodeContext& node, Value* x, const Dim& key_heads) {
  Shape shape = x->shape();
  const Dim groups = shape[1] == 1 ? 1 : key_heads;
  shape[1] = ir::floor_div(shape[1], groups);
  shape.insert(shape.begin() + 1, groups);
  return node.reshape(x, std::move(shape));
}

// For what the composite lacks: a cap on the scores, and their stages as an output.
Value* attention_in_steps(NodeContext& node, const std::vector<Value*>& operands, double scale,
                          const Shape& scores_shape) {
  std::vector<Value*> stages;
  Term scores = Term(node, node.add(Op::matmul, {operands[0], operands[1]}, ir::MatMulAttrs{true})) * scale;
  stages.push_back(scores);
  if (const double cap = node.real("softcap", 0); cap > 0) scores = (scores / cap).map(Op::tanh) * cap;
  stages.push_back(scores);
  if (operands.size() > 3) scores = scores + scores.with(operands[3]);
  stages.push_back(scores);
  Term weights(node, node.add(Op::softmax, {scores}, ir::SoftmaxAttrs{scores->rank() - 1}));
  if (operands.size() > 3) weights = weights.map(Op::is_nan).select(weights.like(0), weights);
  stages.push_back(weights);

  const int64_t mode = node.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(stages)) {
    fail(ErrorCode::invalid_model, "qk_matmul_output_mode is ", mode, ", but must be from 0 to 3");
  }
  node.set_output(3, node.cast(node.reshape(stages[mode], scores_shape), node.input(0)->dtype()));
  return node.add(Op::matmul, {weights, operands[2]}, ir::MatMulAttrs{});
}

Value* attention(NodeContext& node) {
  if (!node.optional_input(4) != !node.optional_input(5)) {
    fail(ErrorCode::invalid_model, "it needs both past keys and past values, or neither");
  }
  Term q = Term(node, attention_operand(node, 0, "q_num_heads")).widened();
  Value* k = after_past(node, 4, attention_operand(node, 1, "kv_num_heads"));
  Value* v = after_past(node, 5, attention_operand(node, 2, "kv_num_heads"));
  node.set_output(1, k);
  node.set_output(2, v);
  if (node.has("softmax_precision") && dtype_from(node.integer("softmax_precision")) == DType::f64) {
    q = q.cast(DType::f64);
  }

  const Shape scores = {q->shape()[0], q->shape()[1], q->shape()[2], k->shape()[2]};
  const Dim head_size = q->shape()[3];
  float scale = node.real("scale", 1);
  if (!node.has("scale") && head_size.is_constant()) {
    scale = static_cast<float>(1 / std::sqrt(static_cast<double>(head_size.value())));
  } else if (!node.has("scale")) {
    q = q / q.with(node.number(head_size, q->dtype())).map(Op::sqrt);
  }

  std::vector<Value*> operands = {q, node.cast(k, q->dtype()), node.cast(v, q->dtype())};
  if (Value* mask = whole_mask(node, q, scores)) operands.push_back(mask);
  if (const Dim key_heads = k->shape()[1]; key_heads != scores[1] && key_heads != 1) {
    node.require(Relation::equal, ir::floor_mod(scores[1], key_heads), 0,
                 "sharing the key heads among the query heads leaves {} over, not {}");
    if (operands.size() > 3 && !operands[3]->shape()[1].is_constant()) {
      const Shape& mask = operands[3]->shape();
      operands[3] = node.broadcast(operands[3], {mask[0], scores[1], mask[2], mask[3]});
    }
    for (Value*& operand : operands) operand = group_heads(node, operand, key_heads);
  }

  node.ignore("qk_matmul_output_mode");  // Unless that output is wanted.
  Value* y = node.real("softcap", 0) > 0 || node.wants_output(3)
                 ? attention_in_steps(node, operands, scale, scores)
                 : node.add(Op::attention, operands, ir::AttentionAttrs{scale, operands.size() > 3});
  y = node.cast(node.reshape(y, {scores[0], scores[1], scores[2], v->shape()[3]}), node.input(0)->dtype());
  if (node.input(0)->rank() == 4) return y;
  return node.reshape(node.transpose(y, {0, 2, 1, 3}), {scores[0], scores[2], scores[1] * v->shape()[3]});
}

Value* rotary_embedding(NodeContext& node) {
  Value* input = node.input_of_rank(0, 3, 4);
  node.ignore("num_heads");  // An input of rank 4 shows it.
  const Term x = Term(node, input->rank() == 4 ? input : separate_heads(node, input, "num_heads")).widened();
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  const Dim rotated = stated == 0 ? x->shape()[3] : stated;
  const Dim half = ir::floor_div(rotated, 2);
  node.require(Relation::equal, ir::floor_mod(rotated, 2), 0,
               "pairing the rotated values leaves {} over, not {}");
  const std::vector<Value*> parts = split_into(node, x, 3, {rotated, x->shape()[3] - rotated});

  const auto table = [&](size_t index) {
    Value* values = node.optional_input(3)
                        ? node.add(Op::gather, {node.input_of_rank(index, 2, 2), node.input_of_rank(3, 2, 2)},
                                   ir::AxisAttrs{0})
                        : node.input_of_rank(index, 3, 3);
    node.require(Relation::equal, values->shape()[2], half, "a cache has {} values a position, but needs {}");
    return x.with(unsqueeze(node, values, {input->rank() == 4 ? 1 : 2})).widened();
  };
  const Term cos = table(1);
  const Term sin = table(2);

  const bool interleaved = node.flag("interleaved");
  const int64_t step = interleaved ? 2 : 1;
  const Term first(node, node.slice(parts[0], 3, 0, half, step));
  const Term second(node, node.slice(parts[0], 3, interleaved ? 1 : half, half, step));
  std::vector<Value*> halves = {first * cos - second * sin, first * sin + second * cos};
  if (interleaved) halves = {unsqueeze(node, halves[0], {4}), unsqueeze(node, halves[1], {4})};
  Value* y =
      node.reshape(node.add(Op::concat, halves, ir::AxisAttrs{interleaved ? 4 : 3}), parts[0]->shape());
  if (parts[1]->shape()[3] != 0) y = node.add(Op::concat, {y, parts[1]}, ir::AxisAttrs{3});
  return node.cast(node.reshape(y, input->shape()), input->dtype());
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", 7, attention},
    {"RotaryEmbedding", 4, rotary_embedding},
};

}  // namespace

Family attention_operators() { return kAttentionOperators; }

}  // namespace sprat::onnx
