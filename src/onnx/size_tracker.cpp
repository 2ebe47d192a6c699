#include "onnx/size_tracker.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "host/evaluate.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;

// Halves, quarters and the like. A finer fraction, times a size, would not fit a float's 24 bits.
constexpr int64_t kFinestDenominator = 64;
constexpr double kLargestExactFloat = 1 << 24;

bool can_track(const ir::Value* value) {
  const DType type = value->dtype();
  if (type != DType::i64 && type != DType::i32 && type != DType::f32 && type != DType::f64 &&
      type != DType::boolean) {
    return false;
  }
  const auto is_small = [](const Dim& size) {
    return size.is_constant() && size.value() <= SizeTracker::kMaxElements;
  };
  return std::ranges::all_of(value->shape(), is_small) &&
         product(ir::to_ints(value->shape())) <= SizeTracker::kMaxElements;
}

// Whether a float holds it without rounding. If not, it still has the right floor and ceiling.
bool is_exact(const Fraction& x) {
  return x.denominator.is_constant() && x.denominator.value() <= kFinestDenominator &&
         std::has_single_bit(static_cast<uint64_t>(x.denominator.value()));
}

bool fits(const Fraction& x, DType type) {
  if (type == DType::i64 || !x.numerator.is_constant()) return true;
  const auto magnitude = std::abs(static_cast<double>(x.numerator.value()));
  return magnitude <= (type == DType::i32 ? INT32_MAX : kLargestExactFloat);
}

std::optional<Elements> elements_of_constant(const ir::Tensor& tensor) {
  Elements elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!is_float(tensor.dtype())) {
      elements.push_back({tensor.integer_at(i)});
      continue;
    }
    const double number = tensor.number_at(i);
    const double scaled = number * kFinestDenominator;
    const bool is_minus_zero = number == 0 && std::signbit(number);
    if (scaled != std::floor(scaled) || std::abs(number) > kLargestExactFloat || is_minus_zero) {
      return std::nullopt;
    }
    const int64_t common = std::gcd(static_cast<int64_t>(scaled), kFinestDenominator);
    elements.push_back({static_cast<int64_t>(scaled) / common, kFinestDenominator / common});
  }
  return elements;
}

// Appends `elements` to `pool`, and gives their places there as a tensor of the value's shape.
ir::Tensor places_in(Elements& pool, const ir::Value* value, const Elements& elements) {
  ir::Ints places(elements.size());
  std::iota(places.begin(), places.end(), std::ssize(pool));
  pool.insert(pool.end(), elements.begin(), elements.end());
  return ir::Tensor::of(ir::to_ints(value->shape()), places);
}

// Runs an operator that only moves data on places instead of elements, and looks up where each ended.
Elements moved(Op op, const ir::Attributes& attributes, std::span<const ir::Tensor> places,
               const ir::Shape& shape, const Elements& pool) {
  const ir::Tensor result = host::fold(op, attributes, places, {DType::i64, shape});
  Elements elements;
  for (const int64_t place : result.elements<int64_t>()) elements.push_back(pool[place]);
  return elements;
}

std::optional<Elements> derive_movement(const ir::Node& node, const std::vector<Elements>& operands) {
  std::optional<size_t> indices;
  switch (node.op()) {
    case Op::reshape: return operands[0];
    case Op::broadcast:
    case Op::transpose:
    case Op::slice:
    case Op::concat:
    case Op::pad: break;
    case Op::scatter_elements:
    case Op::scatter_nd:
      if (node.attrs<ir::ScatterAttrs>().mode != ir::ScatterMode::replace) return std::nullopt;
      [[fallthrough]];
    case Op::gather:
    case Op::gather_elements:
    case Op::gather_nd: indices = 1; break;
    default: return std::nullopt;
  }
  std::vector<ir::Symbol> symbols;
  ir::collect_symbols(node.attributes(), symbols);
  if (!symbols.empty() || (indices && !node.input(*indices)->constant())) return std::nullopt;

  Elements pool;
  std::vector<ir::Tensor> places;
  places.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    places.push_back(i == indices ? *node.input(i)->constant() : places_in(pool, node.input(i), operands[i]));
  }
  return moved(node.op(), node.attributes(), places, node.output()->shape(), pool);
}

Elements broadcast_to(const ir::Shape& shape, const ir::Value* value, const Elements& elements) {
  if (value->shape() == shape) return elements;
  Elements pool;
  const ir::Tensor places[] = {places_in(pool, value, elements)};
  return moved(Op::broadcast, ir::ShapeAttrs{shape}, places, shape, pool);
}

std::optional<Fraction> select(const Dim& condition, const Fraction& a, const Fraction& b) {
  if (condition.is_constant()) return condition.value() != 0 ? a : b;
  if (a.denominator != b.denominator) return std::nullopt;
  return Fraction{condition * a.numerator + (1 - condition) * b.numerator, a.denominator};
}

}  // namespace

std::optional<Elements> SizeTracker::elements(const ir::Value* value) const {
  if (value->constant()) return can_track(value) ? elements_of_constant(*value->constant()) : std::nullopt;
  const auto found = values_.find(value);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Elements> SizeTracker::derive(const ir::Node& node) const {
  const auto is_known = [&](const ir::Value* value) { return value->constant() || values_.contains(value); };
  if (node.inputs().empty() || !std::ranges::all_of(node.inputs(), is_known)) return std::nullopt;
  try {
    if (!can_track(node.output())) return std::nullopt;
    std::vector<Elements> operands;
    for (const ir::Value* input : node.inputs()) {
      std::optional<Elements> operand = elements(input);
      if (!operand) return std::nullopt;
      operands.push_back(std::move(*operand));
    }
    if (ir::is_elementwise(node.op())) return derive_elementwise(node, operands);
    if (node.op() == Op::reduce) return derive_reduction(node, operands[0]);
    return derive_movement(node, operands);
  } catch (const Error& error) {
    check_signal();
    if (error.code() == ErrorCode::out_of_memory) throw;
    // An overflow, or a fault in the data: the node stays tensor work, and the run decides.
    return std::nullopt;
  }
}

void SizeTracker::note_size(const Dim& size) {
  if (!size.is_constant()) sizes_.insert(size);
}

bool SizeTracker::never_negative(const Dim& dim) const {
  for (const SizeTracker* tracker = this; tracker; tracker = tracker->outer_) {
    if (tracker->sizes_.contains(dim)) return true;
  }
  return ir::provably_at_most(0, dim);
}

Dim SizeTracker::is_negative(const Dim& dim) const {
  return never_negative(dim) ? Dim(0) : -ir::max(ir::min(dim, 0), -1);
}

Dim SizeTracker::is_less(const Dim& a, const Dim& b) const {
  if (a.is_constant() && b.is_constant()) return a.value() < b.value() ? 1 : 0;
  if (a.is_constant() && a.value() <= 0 && never_negative(b)) return a.value() < 0 ? 1 : ir::min(b, 1);
  if (b.is_constant() && b.value() <= 0 && never_negative(a)) return 0;
  return is_negative(a - b);
}

std::optional<Dim> SizeTracker::truncated_quotient(const Dim& a, const Dim& b) const {
  if (b == 1) return a;
  if (b.is_constant() && b.value() < 0) return truncated_quotient(-a, -b);
  if (b == 0 || !never_negative(b)) return std::nullopt;
  if (never_negative(a)) return ir::floor_div(a, b);
  return ir::floor_div(ir::max(a, 0), b) - ir::floor_div(ir::max(-a, 0), b);
}

std::optional<Fraction> SizeTracker::apply_unary(Op op, const Fraction& x, DType result) const {
  const auto& [top, bottom] = x;
  switch (op) {
    case Op::neg: return Fraction{-top, bottom};
    case Op::abs: return Fraction{never_negative(top) ? top : ir::max(top, -top), bottom};
    case Op::floor: return Fraction{ir::floor_div(top, bottom)};
    case Op::ceil: return Fraction{ir::ceil_div(top, bottom)};
    case Op::logical_not: return Fraction{1 - top};
    case Op::cast: {
      if (result == DType::boolean) return Fraction{1 - is_equal(top, 0)};
      if (is_float(result)) return is_exact(x) ? std::optional(x) : std::nullopt;
      const std::optional<Dim> whole = truncated_quotient(top, bottom);
      return whole ? std::optional(Fraction{*whole}) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

std::optional<Fraction> SizeTracker::apply_binary(Op op, const Fraction& a, const Fraction& b,
                                                  DType result) const {
  if (!is_exact(a) || !is_exact(b)) return std::nullopt;
  const Dim bottom = a.denominator * b.denominator;
  const Dim x = a.numerator * b.denominator;
  const Dim y = b.numerator * a.denominator;
  switch (op) {
    case Op::add: return Fraction{x + y, bottom};
    case Op::sub: return Fraction{x - y, bottom};
    case Op::mul: return Fraction{a.numerator * b.numerator, bottom};
    case Op::min: return Fraction{ir::min(x, y), bottom};
    case Op::max: return Fraction{ir::max(x, y), bottom};
    case Op::floor_mod: return y == 0 ? std::nullopt : std::optional(Fraction{ir::floor_mod(x, y), bottom});
    case Op::div:
    case Op::trunc_mod: {
      const std::optional<Dim> quotient = truncated_quotient(x, y);
      if (!quotient) return std::nullopt;
      if (op == Op::trunc_mod) return Fraction{x - *quotient * y, bottom};
      if (!is_float(result)) return Fraction{*quotient};
      return never_negative(y) ? Fraction{x, y} : Fraction{-x, -y};
    }
    case Op::equal: return Fraction{is_equal(x, y)};
    case Op::less: return Fraction{is_less(x, y)};
    case Op::less_equal: return Fraction{1 - is_less(y, x)};
    case Op::logical_and: return Fraction{ir::min(x, y)};
    case Op::logical_or: return Fraction{ir::max(x, y)};
    case Op::logical_xor: return Fraction{ir::max(x, y) - ir::min(x, y)};
    default: return std::nullopt;
  }
}

std::optional<Elements> SizeTracker::derive_elementwise(const ir::Node& node,
                                                        const std::vector<Elements>& operands) const {
  if (operands.size() == 3 && node.op() != Op::select) return std::nullopt;
  const ir::Value* output = node.output();
  std::vector<Elements> full;
  full.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    full.push_back(broadcast_to(output->shape(), node.input(i), operands[i]));
  }
  Elements result;
  for (size_t i = 0; i < full[0].size(); ++i) {
    const std::optional<Fraction> element =
        full.size() == 1   ? apply_unary(node.op(), full[0][i], output->dtype())
        : full.size() == 2 ? apply_binary(node.op(), full[0][i], full[1][i], output->dtype())
                           : select(full[0][i].numerator, full[1][i], full[2][i]);
    if (!element || !fits(*element, output->dtype())) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

std::optional<Elements> SizeTracker::derive_reduction(const ir::Node& node, const Elements& operand) const {
  if (operand.empty() || ir::element_count(node.output()->shape()) != 1) return std::nullopt;
  Op step = Op::add;
  switch (node.attrs<ir::ReduceAttrs>().kind) {
    case ir::ReduceKind::sum: break;
    case ir::ReduceKind::product: step = Op::mul; break;
    case ir::ReduceKind::min: step = Op::min; break;
    case ir::ReduceKind::max: step = Op::max; break;
    case ir::ReduceKind::mean: return std::nullopt;
  }
  std::optional<Fraction> total = operand[0];
  for (size_t i = 1; i < operand.size() && total; ++i) {
    total = apply_binary(step, *total, operand[i], node.output()->dtype());
  }
  return total && fits(*total, node.output()->dtype()) ? std::optional(Elements{*total}) : std::nullopt;
}

}  // namespace sprat::onnx
