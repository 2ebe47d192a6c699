// A decoder's attention with its cache of keys and values, and rotary position embedding.
#include "onnx/contrib/heads.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

struct Rotation {
  /// [batch or 1, length]
  Value* positions;
  Value* cos;
  Value* sin;
  bool interleaved;
};

// `x` has heads, or has rank 3 and `heads` of them. The tables say how much of each head turns.
Term rotated(NodeContext& node, Value* x, int64_t heads, const Rotation& how) {
  const int64_t size = node.known(2 * how.cos->shape()[1], "the width of cos_cache");
  return standard(
      node, "RotaryEmbedding", {x, how.cos, how.sin, how.positions},
      {{"interleaved", int64_t{how.interleaved}}, {"num_heads", heads}, {"rotary_embedding_dim", size}});
}

Value* rotary_positions(NodeContext& node) {
  refuse_flag(node, "is_packed_batching");
  if (node.real("scale", 1) != 1) fail(ErrorCode::unsupported, "a scale other than 1 is not supported");
  Value* x = node.input_of_rank(0, 3, 4);
  Value* cos = node.input_of_rank(2, 2, 2);
  const Dim size = 2 * cos->shape()[1];
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  int64_t heads = node.integer("num_heads", 0);
  if (stated != 0)
    node.require(Relation::equal, stated, size, "rotary_embedding_dim is {}, but cos_cache is for {}");
  if (x->rank() == 3 && stated == 0)
    heads = node.known(ir::floor_div(x->shape()[2], ir::max(size, 1)), "the number of heads");

  Term positions = Term(node, node.input_of_rank(1, 0, 2)).cast(DType::i64);
  // One number is the first position.
  if (positions->rank() < 2)
    positions = positions.reshape({}) + positions.with(node.iota(x->shape()[x->rank() - 2], 1, 2));
  return rotated(node, x, heads, {positions, cos, node.input_of_rank(3, 2, 2), node.flag("interleaved")});
}

// Where each row of the batch stands in its cache. Rows may be padded on the right, and a cache may be longer
// than what it holds.
class CachePlaces {
 public:
  CachePlaces(NodeContext& node, const Dim& batch, const Dim& length)
      : node_(node),
        length_(length),
        total_(node.dim_of(node.input(6), "total_sequence_length")),
        ends_(Term(node, node.input(5)).cast(DType::i64).reshape({batch, 1, 1, 1}) + 1),
        starts_(ends_) {
    node.require(Relation::at_most, length, total_,
                 "there are {} new places, but total_sequence_length is {}");
    // A prompt starts at 0, however much of it is padding.
    starts_ = (ends_ - number(length)) * number(ir::min(total_ - length, 1));
    const Term lowest =
        starts_.map(Op::min, ends_ - 1).reduce(ir::ReduceKind::min, {0}).map(Op::min, number(0));
    const Term highest = ends_.reduce(ir::ReduceKind::max, {0}).map(Op::max, number(0));
    node.require(Relation::at_most, 0, node.dim_of(lowest, "seqlens_k"),
                 "seqlens_k is too small for the new places");
    node.require(Relation::at_most, node.dim_of(highest, "seqlens_k"), total_,
                 "seqlens_k makes a row {} long, but total_sequence_length is {}");
  }

  const Dim& total() const { return total_; }
  /// [batch, 1, length, 1]
  Term queries() const { return starts_ + starts_.with(node_.iota(length_, 2, 4)); }
  Term ends() const { return ends_; }

  // A cache that is state must grow at its end to stay in place, so each row must fill the past.
  void require_full(const Dim& held) {
    const std::string way_out =
        "; as state, a cache holds no padding, so give every row one length, or load the model without state";
    node_.require(Relation::equal, total_ - length_, held,
                  "total_sequence_length needs a past of {}, but it has {}" + way_out);
    const Term least = starts_.reduce(ir::ReduceKind::min, {0}).map(Op::min, number(held));
    node_.require(Relation::equal, node_.dim_of(least, "seqlens_k"), held,
                  "seqlens_k gives a row a past of {}, but the state has {}" + way_out);
    total_ = held + length_;
    is_full_ = true;
  }

  // What each row held, then its new places, then zeros.
  Value* cache(Value* past, Value* fresh) const {
    if (!past) {
      node_.require(Relation::equal, total_, length_,
                    "total_sequence_length is {}, but it has no past and {} new places");
      return fresh;
    }
    if (is_full_) return node_.add(Op::concat, {past, fresh}, ir::AxisAttrs{2});
    const Dim held = past->shape()[2];
    node_.require(Relation::at_most, total_ - length_, held,
                  "total_sequence_length needs a past of {}, but it has {}");
    const Shape& shape = fresh->shape();
    const Dim size = ir::max(total_, held);
    Value* zeros = node_.broadcast(node_.scalar(fresh->dtype(), 0), {shape[0], shape[1], 1, shape[3]});
    Value* all = node_.add(Op::concat, {past, fresh, zeros}, ir::AxisAttrs{2});
    const Term places(node_, node_.iota(size, 2, 4));
    const Term later = (places - starts_).map(Op::min, number(length_)) + number(held);
    Value* sources =
        node_.broadcast(less(places, starts_).select(places, later), {shape[0], shape[1], size, 1});
    return node_.add(Op::gather_nd, {all, sources}, ir::AxisAttrs{2});
  }

 private:
  Term number(const Dim& size) const { return {node_, node_.number(size)}; }

  NodeContext& node_;
  Dim length_;
  Dim total_;
  Term ends_;
  Term starts_;
  bool is_full_ = false;
};

std::vector<Value*> query_key_value(NodeContext& node, int64_t heads, int64_t key_heads) {
  Value* query = node.input_of_rank(0, 3, 3);
  std::vector<Value*> qkv;
  if (node.optional_input(1)) {
    qkv = {query, node.input_of_rank(1, 3, 3), node.input_of_rank(2, 3, 3)};
    node.require(Relation::equal, qkv[1]->shape()[1], query->shape()[1], "it has {} new keys for {} queries");
  } else {
    const Dim size = ir::floor_div(query->shape()[2], heads + 2 * key_heads);
    qkv = split_into(node, query, 2, {heads * size, key_heads * size, key_heads * size});
  }
  for (size_t i = 0; i < qkv.size(); ++i) qkv[i] = split_heads(node, qkv[i], i == 0 ? heads : key_heads);

  const float epsilon = node.real("qk_norm_epsilon", 1e-6F);
  const float epsilons[] = {node.real("q_norm_epsilon", epsilon), node.real("k_norm_epsilon", epsilon)};
  for (size_t i = 0; i < 2 && (node.optional_input(14) || node.optional_input(15)); ++i)
    qkv[i] = standard(node, "RMSNormalization", {qkv[i], node.input(14 + i)}, {{"epsilon", epsilons[i]}});
  return qkv;
}

Value* cache_mask(NodeContext& node, const CachePlaces& places, const Shape& scores, DType type) {
  const Term keys(node, node.iota(scores[3], 3, 4));
  Term visible = less(keys, places.ends());
  if (node.flag("causal", true)) visible = visible.map(Op::logical_and, less_equal(keys, places.queries()));
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0)
    visible = visible.map(Op::logical_and, less(places.queries() - keys, keys.with(node.number(window))));
  Value* bias = node.optional_input(10);
  return hiding(visible,
                bias ? node.cast(aligned_to(node, bias, scores, "the attention bias"), type) : nullptr, type);
}

void refuse_cache_forms(NodeContext& node) {
  refuse_flag(node, "sliding_window_cache");
  refuse_flag(node, "qk_output");
  refuse_input(node, 12, "k_scale");
  refuse_input(node, 13, "v_scale");
  refuse_input(node, 16, "query_seqlens");
  node.choice("k_quant_type", {"NONE"});
  node.choice("v_quant_type", {"NONE"});
  node.ignore("kv_cache_bit_width");
}

bool past_grows_as_state(const NodeContext& node) {
  const auto& is_state = node.scope().model().is_state;
  return node.optional_input(3) && is_state && is_state(node.proto().inputs[3]) &&
         !node.input_of_rank(3, 4, 4)->shape()[2].is_constant();
}

Value* group_query_attention(NodeContext& node) {
  refuse_cache_forms(node);
  const int64_t heads = positive_integer(node, "num_heads");
  std::vector<Value*> qkv = query_key_value(node, heads, positive_integer(node, "kv_num_heads"));
  const Dim batch = qkv[0]->shape()[0];
  const Dim length = qkv[0]->shape()[2];
  CachePlaces places(node, batch, length);
  if (past_grows_as_state(node)) places.require_full(node.input_of_rank(3, 4, 4)->shape()[2]);

  const bool interleaved = node.flag("rotary_interleaved");
  if (node.flag("do_rotary")) {
    Value* positions =
        node.optional_input(9) ? node.input_of_rank(9, 2, 2) : places.queries().reshape({batch, length});
    const Rotation rotation = {positions, node.input_of_rank(7, 2, 2), node.input_of_rank(8, 2, 2),
                               interleaved};
    for (const size_t i : {0, 1}) qkv[i] = rotated(node, qkv[i], 1, rotation);
  }
  const bool has_past = node.optional_input(3) || node.optional_input(4);
  for (const size_t i : {1, 2}) {
    Value* cache = places.cache(has_past ? node.input_of_rank(2 + i, 4, 4) : nullptr, qkv[i]);
    node.set_output(i, cache);
    qkv[i] = cache->shape()[2] == places.total() ? cache : node.slice(cache, 2, 0, places.total());
  }

  const Term zero = Term(node, qkv[0]).like(0).widened();
  Value* mask = cache_mask(node, places, {batch, heads, length, places.total()}, zero->dtype());
  if (node.integer("smooth_softmax", 0) == 1 || node.optional_input(11)) {
    // A sink takes a share of the weight and adds nothing, as does a key and a value of zeros.
    const Term sinks = node.optional_input(11)
                           ? input_shaped(node, 11, "head_sink", {heads}).widened().reshape({1, heads, 1, 1})
                           : zero;
    mask = node.add(Op::concat,
                    {node.broadcast(mask, {batch, heads, length, places.total()}),
                     node.broadcast(sinks, {batch, heads, length, 1})},
                    ir::AxisAttrs{3});
    for (const size_t i : {1, 2})
      qkv[i] = pad_or_crop(node, qkv[i], node.scalar(qkv[i]->dtype(), 0), {Shape(4, 0), {0, 0, 1, 0}});
  }
  return attend(node, qkv[0], qkv[1], qkv[2], {.mask = mask, .softcap = node.real("softcap", 0)});
}

constexpr Operator kGroupQueryOperators[] = {
    {"com.microsoft.GroupQueryAttention", 17, group_query_attention},
    {"com.microsoft.RotaryEmbedding", 4, rotary_positions},
};

}  // namespace

Family group_query_operators() { return kGroupQueryOperators; }

}  // namespace sprat::onnx
