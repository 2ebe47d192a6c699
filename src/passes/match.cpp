#include "passes/match.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace sprat::passes {

using namespace ir;

namespace {

/// Enough to see through mean(x * x) + epsilon with a few views between.
constexpr int kSignSearchDepth = 6;

bool proven_not_negative(const Value* value, int depth) {
  if (const auto number = scalar_of(value)) return *number >= 0;
  const Node* node = value->producer();
  if (node == nullptr || depth == 0 || !is_float(value->dtype())) return false;
  const auto operand = [&](size_t index) { return proven_not_negative(node->input(index), depth - 1); };
  switch (node->op()) {
    case Op::abs:
    case Op::exp:
    case Op::sigmoid: return true;
    case Op::clamp: return node->attrs<ClampAttrs>().low >= 0 && node->attrs<ClampAttrs>().high >= 0;
    case Op::mul: return node->input(0) == node->input(1) || (operand(0) && operand(1));
    case Op::add: return operand(0) && operand(1);
    case Op::div: return scalar_of(node->input(1)) > 0.0 && operand(0);
    case Op::reduce: return node->attrs<ReduceAttrs>().kind != ReduceKind::max && operand(0);
    case Op::reshape:
    case Op::transpose: return operand(0);
    default: return false;
  }
}

}  // namespace

std::optional<double> scalar_of(const Value* value) {
  const Tensor* tensor = value->constant();
  if (tensor == nullptr || tensor->size() != 1) return std::nullopt;
  return tensor->number_at(0);
}

bool is_filled_with(const Value* value, double number) {
  const Tensor* tensor = value->constant();
  if (tensor == nullptr || tensor->size() == 0) return false;
  const double first = tensor->number_at(0);
  if (first != number || std::signbit(first) != std::signbit(number)) return false;
  const auto bytes = tensor->bytes();
  const auto element = static_cast<size_t>(size_of(tensor->dtype()));
  return std::memcmp(bytes.data(), bytes.data() + element, bytes.size() - element) == 0;
}

bool is_close(double stored, double exact, DType dtype) {
  // Authors of float32 models write constants with six digits; the other types get a few roundings.
  const double tolerance = dtype == DType::f32   ? 5e-6
                           : dtype == DType::f64 ? 1e-14
                           : dtype == DType::f16 ? 1e-3
                                                 : 8e-3;
  return std::abs(stored - exact) <= tolerance * std::abs(exact);
}

std::optional<Scaling> as_scaling(const Node* node) {
  if (node == nullptr || (node->op() != Op::mul && node->op() != Op::div)) return std::nullopt;
  const size_t constant = node->op() == Op::mul && scalar_of(node->input(0)) ? 0 : 1;
  const auto number = scalar_of(node->input(constant));
  Value* operand = node->input(1 - constant);
  if (!number || !std::isnormal(*number) || !is_float(operand->dtype()) ||
      operand->rank() != node->output()->rank()) {
    return std::nullopt;
  }
  return Scaling{operand, node->op() == Op::mul ? *number : 1 / *number};
}

bool is_never_negative(const Value* value) { return proven_not_negative(value, kSignSearchDepth); }

bool covers(const Dim& size, const Dim& other) {
  return other == 1 || other == size || (size != 1 && (size.is_constant() || broadcast(size, other) == size));
}

}  // namespace sprat::passes
