// Layers of language models that take the state of the last call and give that for the next.
#include "onnx/operators/axes.h"
#include "onnx/operators/counted_loop.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

Value* tensor_scatter(NodeContext& node) {
  Value* cache = node.input_of_rank(0, 2);
  const int64_t axis = checked_axis(node.integer("axis", -2), cache->rank());
  if (axis == 0) fail(ErrorCode::invalid_model, "axis 0 is the batch, and cannot be the sequence");
  Shape shape = cache->shape();
  const Dim batch = shape[0];
  const Dim room = shape[axis];
  const Dim length = node.input_of_rank(1, cache->rank(), cache->rank())->shape()[axis];
  node.require(Relation::at_most, length, room, "the update has {} positions, but the cache has only {}");
  shape[axis] = length;
  Value* update = with_shape(node, node.input(1), shape, "the update");

  Term places(node, node.iota(length, 2, 3));
  const bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  if (Value* given = node.optional_input(2)) {
    given = node.reshape(with_shape(node, given, {batch}, "write_indices"), {batch, 1, 1});
    places = wraps ? (places + places.with(given)).map(Op::floor_mod, node.number(room))
                   : places + places.with(indices_below(node, given, room - length + 1));
  }
  // Each position is a row of the cache, so that whole rows are copied.
  const Dim middle = ir::element_count(std::span(shape).first(axis).subspan(1));
  const Term lanes = Term(node, node.iota(batch * middle)).reshape({batch, middle, 1});
  const Term rows = (lanes * lanes.with(node.number(room)) + places).reshape({batch * middle * length, 1});
  return node.reshape(
      node.add(Op::scatter_nd, {flatten(node, cache, axis + 1), rows, flatten(node, update, axis + 1)},
               ir::ScatterAttrs{}),
      cache->shape());
}

Value* causal_conv_with_state(NodeContext& node) {
  const Term x(node, node.input_of_rank(0, 3, 3));
  const Dim batch = x->shape()[0];
  const Dim length = x->shape()[2];
  const int64_t channels = node.known(node.input_of_rank(1, 3, 3)->shape()[0], "the number of channels");
  const int64_t dilation = node.positive("dilation", 1);
  const Dim history = (node.input(1)->shape()[2] - 1) * dilation;
  node.require(Relation::at_most, 1, node.input(1)->shape()[2],
               "the weight needs at least {} tap, but has {}");
  const auto zeros = [&](const Dim& count) { return node.broadcast(x.like(0), {batch, channels, count}); };
  Value* past = node.optional_input(3)
                    ? with_shape(node, node.input(3), {batch, channels, history}, "the past state")
                    : zeros(history);
  // A convolution cannot give nothing, so an empty input gets one sample more.
  std::vector<Value*> parts = {past, x};
  if (const Dim spare = 1 - ir::min(length, 1); spare != 0) parts.push_back(zeros(spare));
  const Term samples = x.with(node.add(Op::concat, std::move(parts), ir::AxisAttrs{2}));
  node.set_output(1, node.slice(samples, 2, length, history));

  std::vector<Value*> operands = {samples.widened(), x.with(node.input(1)).widened()};
  if (Value* bias = node.optional_input(2)) operands.push_back(x.with(bias).widened());
  Term y =
      x.with(node.add(Op::conv, std::move(operands), ir::ConvAttrs{{1}, {dilation}, {0}, {0}, channels}));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y.map(Op::silu);
  return node.slice(y.cast(x->dtype()), 2, 0, length);
}

// From [batch, time, heads * size] to float32 [time, batch, heads, 1, size].
Term heads_by_time(NodeContext& node, size_t index, const Dim& heads, std::string_view what) {
  const Shape& query = node.input(0)->shape();
  Value* x = node.input_of_rank(index, 3, 3);
  const Dim size = ir::floor_div(x->shape()[2], heads);
  x = with_shape(node, x, {query[0], query[1], size * heads}, what);
  x = node.transpose(node.cast(x, DType::f32), {1, 0, 2});
  return Term(node, x).reshape({query[1], query[0], heads, 1, size});
}

// Each is [time, batch, ...] and broadcasts over the state's heads; the last two may be null.
struct Tokens {
  Value* queries;
  Value* keys;
  Value* values;
  Value* decays = nullptr;
  Value* rates = nullptr;
};

std::vector<Value*> linear_attention_step(Body& body, const Tokens& tokens, Value* time, Term state) {
  FoldingBuilder& inside = body.builder();
  const auto now = [&](Value* all) {
    return state.with(inside.add(Op::gather, {body.capture(all), time}, ir::AxisAttrs{0}));
  };
  const auto read = [&](Term rows) {
    return state.with(inside.add(Op::matmul, {rows, state}, ir::MatMulAttrs{}));
  };
  const Term key = now(tokens.keys);
  Term update = now(tokens.values);
  if (tokens.decays) state = state * now(tokens.decays);
  if (tokens.rates) update = now(tokens.rates) * (update - read(key));
  state = state + key.with(inside.transpose(key, {0, 1, 3, 2})) * update;
  return {state, read(now(tokens.queries))};
}

Value* linear_attention(NodeContext& node) {
  const Value* query = node.input_of_rank(0, 3, 3);
  const Dim batch = query->shape()[0];
  const Dim time = query->shape()[1];
  const int64_t query_heads = node.positive("q_num_heads");
  const int64_t key_heads = node.positive("kv_num_heads");
  const int64_t heads = node.integer("v_num_heads", 0) == 0 ? key_heads : node.positive("v_num_heads");
  if (query_heads % key_heads != 0 || heads % key_heads != 0 ||
      (node.integer("v_num_heads", 0) != 0 && query_heads != key_heads)) {
    fail(ErrorCode::invalid_model, "q_num_heads and v_num_heads must be multiples of kv_num_heads, and with ",
         "v_num_heads the other two must be equal");
  }
  const std::string_view rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (rule.starts_with("gated") != (node.optional_input(4) != nullptr) ||
      rule.ends_with("delta") != (node.optional_input(5) != nullptr)) {
    fail(ErrorCode::invalid_model, "update_rule is ", in_quotes(rule),
         ", but the gated rules, and only they, take a decay, and the delta rules a beta");
  }
  node.ignore("chunk_size");  // A hint.

  const Term keys = heads_by_time(node, 1, key_heads, "the key");
  const Dim key_size = keys->shape()[4];
  const int64_t readers = query_heads / key_heads;
  Term queries = heads_by_time(node, 0, query_heads, "the query");
  node.require(Relation::equal, queries->shape()[4], key_size, "a query head has size {}, but a key head {}");
  const float scale = node.real("scale", 0);
  queries =
      scale != 0 ? queries * scale : queries / keys.with(node.number(key_size, DType::f32)).map(Op::sqrt);
  const auto repeated = [&](Value* x) {
    if (heads == key_heads) return x;
    const Term source = Term(node, node.iota(heads)) / keys.with(node.number(heads / key_heads));
    return node.add(Op::gather, {x, source}, ir::AxisAttrs{2});
  };
  Tokens tokens{.queries = repeated(queries.reshape({time, batch, key_heads, readers, key_size})),
                .keys = repeated(keys),
                .values = heads_by_time(node, 2, heads, "the value")};
  if (node.optional_input(4)) {
    Value* decays = move_axis(node, heads_by_time(node, 4, heads, "the decay").map(Op::exp), 4, 3);
    tokens.decays = aligned_to(node, decays, {time, batch, heads, key_size, 1}, "the decay");
  }
  if (node.optional_input(5)) {
    Value* rates = move_axis(node, heads_by_time(node, 5, 1, "beta"), 4, 2);
    tokens.rates = aligned_to(node, rates, {time, batch, heads, 1, 1}, "beta");
  }

  const Shape state_shape = {batch, heads, key_size, tokens.values->shape()[4]};
  Value* past = node.optional_input(3) ? with_shape(node, node.input(3), state_shape, "the past state")
                                       : node.broadcast(node.scalar(query->dtype(), 0), state_shape);
  const std::vector<Value*> results =
      counted_loop(node, time, node.cast(past, DType::f32), [&](Body& body, Value* iteration, Value* state) {
        std::vector<Value*> next = linear_attention_step(body, tokens, iteration, {body.builder(), state});
        if (node.wants_output(2)) next.push_back(next[0]);
        return next;
      });
  node.set_output(1, node.cast(results[0], past->dtype()));
  if (node.wants_output(2)) node.set_output(2, node.cast(move_axis(node, results[2], 0, 1), past->dtype()));
  Value* y = node.reshape(move_axis(node, results[1], 0, 1), {batch, time, state_shape[3] * heads * readers});
  return node.cast(y, query->dtype());
}

constexpr Operator kCarriedStateOperators[] = {
    {"CausalConvWithState", 4, causal_conv_with_state},
    {"LinearAttention", 6, linear_attention},
    {"TensorScatter", 3, tensor_scatter},
};

}  // namespace

Family carried_state_operators() { return kCarriedStateOperators; }

}  // namespace sprat::onnx
