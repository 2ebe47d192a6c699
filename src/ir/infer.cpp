// The checks that all rules share, the rules of the runtime's own operators, and the choice of a rule.
#include "ir/infer.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/attribute_fields.h"
#include "ir/infer_rules.h"
#include "ir/symbol_scope.h"

namespace sprat::ir {
namespace {

TensorType infer_iota(Inference& node) {
  node.takes(0);
  const Shape& shape = node.attrs<ShapeAttrs>().shape;
  Inference::check_entries("shape", shape.size(), 1);
  return {DType::i64, shape};
}

TensorType type_of_dims(const DimsAttrs& attrs) {
  TensorType type{DType::i64, to_shape(attrs.shape)};
  check_limits(type);
  Inference::check(product(attrs.shape) == std::ssize(attrs.values), "there are ", attrs.values.size(),
                   " values for ", type);
  return type;
}

void check_read_dims(Inference& node) {
  node.takes(1);
  const auto& attrs = node.attrs<DimsAttrs>();
  const TensorType wanted = type_of_dims(attrs);
  const TensorType& x = node.type(0);
  Inference::check(x.dtype == wanted.dtype && x.rank() == wanted.rank(), "expected ", wanted, ", got ", x);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    node.same(x.shape[axis], wanted.shape[axis], cat("axis ", axis, " holds {} sizes, but must hold {}"));
  }
  SymbolScope symbols;
  symbols.define_bare(attrs.values);
  Inference::check(symbols.mark() == attrs.values.size(), "each value must be a symbol of its own");
}

/// Sizes at a region's edge may be bound there, so only a run can compare those that are not constant.
void check_passes_as(const TensorType& given, const TensorType& wanted, std::string_view what, size_t index) {
  bool fits = given.dtype == wanted.dtype && given.rank() == wanted.rank();
  for (int64_t axis = 0; fits && axis < given.rank(); ++axis) {
    const Dim& a = given.shape[axis];
    const Dim& b = wanted.shape[axis];
    fits = !a.is_constant() || !b.is_constant() || a == b;
  }
  Inference::check(fits, what, ' ', index, " is ", given, ", but must be ", wanted);
}

void check_counts(const Graph& region, size_t inputs, size_t outputs) {
  Inference::check(region.inputs().size() == inputs, "a region takes ", region.inputs().size(),
                   " values, but is given ", inputs);
  Inference::check(region.outputs().size() == outputs, "a region gives ", region.outputs().size(),
                   " values, but must give ", outputs);
}

std::vector<TensorType> infer_branch(Inference& node) {
  node.takes(1, SIZE_MAX);
  const auto& attrs = node.attrs<ControlAttrs>();
  Inference::check(attrs.carried == 0, "only a loop carries values");
  check_passes_as(node.type(0), {DType::boolean, {}}, "operand", 0);
  std::vector<TensorType> results;
  for (const Graph& region : node.regions) {
    check_counts(region, node.operands.size() - 1, attrs.shapes.size());
    for (size_t i = 1; i < node.operands.size(); ++i) {
      check_passes_as(node.type(i), region.inputs()[i - 1]->type(), "operand", i);
    }
    for (size_t i = 0; i < attrs.shapes.size(); ++i) {
      const TensorType& given = region.outputs()[i]->type();
      if (i == results.size()) results.push_back({given.dtype, attrs.shapes[i]});
      check_passes_as(given, results[i], "a branch's output", i);
    }
  }
  return results;
}

std::vector<TensorType> infer_loop(Inference& node) {
  node.takes(2, SIZE_MAX);
  const auto& attrs = node.attrs<ControlAttrs>();
  const auto carried = static_cast<size_t>(attrs.carried);
  Inference::check(carried <= std::min(node.operands.size() - 2, attrs.shapes.size()), "it cannot carry ",
                   attrs.carried, " values: each needs an operand and a shape");
  const Graph& body = node.regions[0];
  check_counts(body, node.operands.size() - 1, attrs.shapes.size() + 1);
  check_passes_as(node.type(0), {DType::i64, {}}, "operand", 0);
  check_passes_as(node.type(1), {DType::boolean, {}}, "operand", 1);
  check_passes_as(body.inputs()[0]->type(), {DType::i64, {}}, "the body's input", 0);
  check_passes_as(body.outputs()[0]->type(), {DType::boolean, {}}, "the body's output", 0);
  for (size_t i = 2; i < node.operands.size(); ++i) {
    check_passes_as(node.type(i), body.inputs()[i - 1]->type(), "operand", i);
  }

  std::vector<TensorType> results;
  for (size_t i = 0; i < attrs.shapes.size(); ++i) {
    const TensorType& given = body.outputs()[i + 1]->type();
    TensorType wanted = results.emplace_back(TensorType{given.dtype, attrs.shapes[i]});
    if (i < carried) {
      check_passes_as(given, body.inputs()[i + 1]->type(), "the body's output", i + 1);
    } else {
      Inference::check(wanted.rank() > 0, "result ", i, " needs a first axis to stack its items along");
      wanted.shape.erase(wanted.shape.begin());
    }
    check_passes_as(given, wanted, "the body's output", i + 1);
  }
  return results;
}

std::vector<TensorType> apply_rule(Inference& node) {
  switch (node.op) {
    case Op::reshape: return {infer_reshape(node)};
    case Op::broadcast: return {infer_broadcast(node)};
    case Op::transpose: return {infer_transpose(node)};
    case Op::slice: return {infer_slice(node)};
    case Op::concat: return {infer_concat(node)};
    case Op::pad: return {infer_pad(node)};
    case Op::gather: return {infer_gather(node)};
    case Op::gather_elements: return {infer_gather_elements(node)};
    case Op::gather_nd: return {infer_gather_nd(node)};
    case Op::scatter_elements: return {infer_scatter_elements(node)};
    case Op::scatter_nd: return {infer_scatter_nd(node)};
    case Op::reduce: return {infer_reduce(node)};
    case Op::arg_reduce: return {infer_arg_reduce(node)};
    case Op::cumsum: return {infer_cumsum(node)};
    case Op::dynamic_scale:
    case Op::dynamic_zero_point: return {infer_dynamic_parameter(node)};
    case Op::matmul: return {infer_matmul(node)};
    case Op::integer_matmul: return {infer_integer_matmul(node)};
    case Op::conv: return {infer_conv(node)};
    case Op::integer_conv: return {infer_integer_conv(node)};
    case Op::pool: return {infer_pool(node)};
    case Op::lstm: return {infer_lstm(node)};
    case Op::iota: return {infer_iota(node)};
    case Op::call: return {{node.attrs<CallAttrs>().dtype, node.attrs<CallAttrs>().shape}};
    case Op::foreign: return {{node.attrs<ForeignAttrs>().dtype, node.attrs<ForeignAttrs>().shape}};
    case Op::softmax: return {infer_softmax(node)};
    case Op::normalize: return {infer_normalize(node)};
    case Op::attention: return {infer_attention(node)};
    case Op::dims: node.takes(0); return {type_of_dims(node.attrs<DimsAttrs>())};
    case Op::read_dims: check_read_dims(node); return {};
    case Op::random_key: node.takes(0); return {{DType::i64, {2}}};
    case Op::branch: return infer_branch(node);
    case Op::loop: return infer_loop(node);
    default:
      ensure(is_elementwise(node.op), "an operator has no rule for its type");
      return {infer_elementwise(node)};
  }
}

size_t region_count(Op op) {
  if (op == Op::branch) return 2;
  return op == Op::loop ? 1 : 0;
}

/// An operand's sizes are known not to be negative already.
void require_sizes(Inference& node, const TensorType& result) {
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    const Dim& size = result.shape[axis];
    const auto has_size = [&](const Value* operand) {
      return std::find(operand->shape().begin(), operand->shape().end(), size) != operand->shape().end();
    };
    if (provably_at_most(0, size) || std::any_of(node.operands.begin(), node.operands.end(), has_size))
      continue;
    node.require(Relation::at_most, 0, size,
                 cat("axis ", axis, " of the result needs a size of {} or more, not {}"));
  }
}

}  // namespace

void Inference::takes(size_t least, size_t most) const {
  const size_t count = operands.size();
  if (count >= least && count <= most) return;
  const std::string range = most == SIZE_MAX ? " or more" : cat(" to ", most);
  fail(ErrorCode::invalid_model, op, " takes ", least, most == least ? "" : range,
       most == 1 ? " operand, not " : " operands, not ", count);
}

DType Inference::common_dtype(size_t first) const {
  const DType dtype = type(first).dtype;
  for (const Value* operand : operands.subspan(first)) {
    check(operand->dtype() == dtype, "the operands are ", dtype, " and ", operand->dtype(),
          ", but must have one element type");
  }
  return dtype;
}

void Inference::check_float(DType dtype) {
  check(is_float(dtype), "it takes floating-point numbers, not ", dtype);
}

void Inference::check_number(DType dtype) { check(dtype != DType::boolean, "it takes numbers, not ", dtype); }

void Inference::check_axis(int64_t axis, const TensorType& type) {
  check(axis >= 0 && axis < type.rank(), "there is no axis ", axis, " in ", type);
}

void Inference::check_same_rank(const TensorType& a, const TensorType& b) {
  check(a.rank() == b.rank(), a, " and ", b, " must have the same number of axes");
}

void Inference::check_zero_point(DType zero_point, DType data) {
  check(zero_point == data, "the zero point is ", zero_point, ", but the data is ", data);
}

void Inference::check_bytes_with_zero_point(const TensorType& x, const TensorType& zero_point) {
  check(x.dtype == DType::i8 || x.dtype == DType::u8, "it takes int8 or uint8, not ", x.dtype);
  check_zero_point(zero_point.dtype, x.dtype);
}

void Inference::check_rank_from(int64_t least, const TensorType& x) {
  check(x.rank() >= least, "the data is ", x, ", but needs at least ", least, " axes");
}

void Inference::check_entries(std::string_view list, size_t entries, int64_t axes) {
  check(static_cast<int64_t>(entries) == axes, '`', list, "` has ", entries,
        entries == 1 ? " entry" : " entries", ", but needs ", axes);
}

void Inference::require(Relation relation, const Dim& left, const Dim& right, std::string complaint) {
  Requirement requirement{relation, left, right, std::move(complaint), {}};
  if (!requirement.settled()) requirements.push_back(std::move(requirement));
}

Dim Inference::same(const Dim& a, const Dim& b, std::string complaint) {
  require(Relation::equal, a, b, std::move(complaint));
  const bool second_is_simpler = b.is_constant() || (!a.is_constant() && !a.as_symbol() && b.as_symbol());
  return second_is_simpler ? b : a;
}

Dim Inference::broadcast_sizes(const Dim& a, const Dim& b, int64_t axis) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  require(Relation::broadcasts_with, a, b,
          cat("the operands have sizes {} and {} on axis ", axis, ", which must be equal, or one of them 1"));
  return broadcast(a, b);
}

void check_limits(const TensorType& type) {
  if (type.rank() > kMaxRank) {
    fail(ErrorCode::invalid_model, "a tensor has ", type.rank(), " axes, but at most ", kMaxRank,
         " are supported");
  }
  // An empty axis counts as 1, because kernels work out the strides of the others all the same.
  int64_t bytes = size_of(type.dtype);
  for (const Dim& size : type.shape) {
    if (!size.is_constant()) continue;
    Inference::check(size.value() >= 0, type, " has a negative size");
    Inference::check(!__builtin_mul_overflow(bytes, std::max<int64_t>(size.value(), 1), &bytes),
                     "the size of ", type, " overflows 64 bits");
  }
}

Inferred infer(Op op, std::span<Value* const> operands, const Attributes& attributes,
               std::span<const Graph> regions, const Origin& origin) {
  ensure(attributes.index() == default_attributes(op).index(), "an operator has another's attributes");
  Inference node{op, operands, attributes, regions, {}};
  std::vector<TensorType> results;
  try {
    Inference::check(regions.size() == region_count(op), op, " takes ", region_count(op), " regions, not ",
                     regions.size());
    results = apply_rule(node);
    for (const TensorType& result : results) {
      check_limits(result);
      if (!is_elementwise(op)) require_sizes(node, result);
    }
  } catch (const Error& error) {
    throw error.within(to_string(origin));
  }
  for (Requirement& requirement : node.requirements) requirement.origin = origin;
  return {std::move(results), std::move(node.requirements)};
}

}  // namespace sprat::ir
