// Operators that draw random numbers.
#include <bit>
#include <cmath>

#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

// The attribute is a float, and may have a fraction.
ir::Ints float_seed(NodeContext& node) {
  if (!node.has("seed")) return {};
  const float seed = node.real("seed");
  const bool is_whole = std::abs(seed) < 0x1p62F && seed == std::trunc(seed);
  return {is_whole ? static_cast<int64_t>(seed) : std::bit_cast<int32_t>(seed)};
}

Term drawn(NodeContext& node, std::string distribution, DType dtype, ir::Shape shape, ir::Ints seed) {
  Value* key = node.graph().add_node({.op = Op::random_key, .origin = node.origin()})->output();
  return {node, node.call({std::move(distribution), dtype == DType::f64 ? dtype : DType::f32,
                           std::move(shape), std::move(seed)},
                          {key})};
}

DType drawn_type(NodeContext& node, DType fallback) {
  return node.has("dtype") ? dtype_from(node.integer("dtype")) : fallback;
}

template <bool kIsNormal, bool kIsLike>
Value* random_tensor(NodeContext& node) {
  const DType dtype = drawn_type(node, kIsLike ? node.input(0)->dtype() : DType::f32);
  if (!is_float(dtype)) fail(ErrorCode::invalid_model, "it draws floats, not ", dtype, "; set its dtype");
  ir::Shape shape;
  if constexpr (kIsLike) {
    shape = node.input(0)->shape();
  } else {
    const std::optional<ir::Ints> sizes = node.integers("shape");
    if (!sizes) fail(ErrorCode::invalid_model, "it has no shape");
    shape = ir::to_shape(*sizes);
  }
  const double offset = node.real(kIsNormal ? "mean" : "low", 0);
  const double spread = kIsNormal ? node.real("scale", 1) : node.real("high", 1) - offset;
  const Term unit = drawn(node, kIsNormal ? "normal" : "uniform", dtype, std::move(shape), float_seed(node));
  return (unit * spread + offset).cast(dtype);
}

Value* bernoulli(NodeContext& node) {
  const Term chance = Term(node, node.input(0)).widened();
  const Term unit = drawn(node, "uniform", chance->dtype(), chance->shape(), float_seed(node));
  return less(unit, chance).cast(drawn_type(node, node.input(0)->dtype()));
}

// A sample's class is the number of running totals that do not pass its draw.
Value* multinomial(NodeContext& node) {
  const Term logits = Term(node, node.input_of_rank(0, 2, 2)).cast(DType::f64);
  const ir::Dim batch = logits->shape()[0];
  const ir::Dim classes = logits->shape()[1];
  const int64_t samples = node.integer("sample_size", 1);
  if (samples < 1) fail(ErrorCode::invalid_model, "sample_size is ", samples, ", and must be positive");
  node.require(ir::Relation::at_most, 1, classes, "it needs at least {} class, but has {}");

  const Term weights = (logits - logits.reduce(ir::ReduceKind::max, {1})).map(Op::exp);
  const Term totals =
      logits.with(node.add(Op::cumsum, {weights}, ir::CumsumAttrs{.axis = 1})).reshape({batch, 1, classes});
  const Term draws = drawn(node, "uniform", DType::f64, {batch, samples, 1}, float_seed(node)) *
                     totals.reduce(ir::ReduceKind::max, {2});
  const Term passed = less_equal(totals, draws).cast(drawn_type(node, DType::i32));
  return passed.reduce(ir::ReduceKind::sum, {2}).reshape({batch, samples});
}

Value* dropout(NodeContext& node) {
  node.ignore("ratio");
  const ir::Ints seed = node.has("seed") ? ir::Ints{node.integer("seed")} : ir::Ints{};
  const Term x(node, node.input(0));
  const Value* mode = node.optional_input(2);
  if (mode)
    node.require(ir::Relation::equal, ir::element_count(mode->shape()), 1,
                 "training_mode has {} values, not {}");
  if (!mode || node.known(mode, "training_mode").number_at(0) == 0) {
    const DType mask_type = node.opset() < 10 ? x->dtype() : DType::boolean;
    if (node.wants_output(1)) node.set_output(1, node.broadcast(node.scalar(mask_type, 1), x->shape()));
    return x;
  }
  const Term unit = drawn(node, "uniform", DType::f64, x->shape(), seed);
  const Term ratio =
      node.optional_input(1) ? x.with(node.input(1)).reshape({}).cast(DType::f64) : unit.like(0.5);
  const Term kept = less_equal(ratio, unit);
  if (node.wants_output(1)) node.set_output(1, static_cast<Value*>(kept));
  return kept.cast(x->dtype()) * x * (1 / (1 - ratio)).cast(x->dtype());
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", 1, bernoulli},
    {"Dropout", 3, dropout},
    {"Multinomial", 1, multinomial},
    {"RandomNormal", 0, random_tensor<true, false>},
    {"RandomNormalLike", 1, random_tensor<true, true>},
    {"RandomUniform", 0, random_tensor<false, false>},
    {"RandomUniformLike", 1, random_tensor<false, true>},
};

}  // namespace

Family random_operators() { return kRandomOperators; }

}  // namespace sprat::onnx
