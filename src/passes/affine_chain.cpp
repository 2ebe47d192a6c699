#include "passes/affine_chain.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// (x - m) * s is exact for x near m, where x * s - m * s is off by a rounding of m * s. This keeps that
/// near 1e-5, and leaves alone those who round by adding and subtracting a large number.
constexpr double kMaxShift = 256;
/// Far above the scales of batch norms, and far below those that make masks by overflowing.
constexpr double kMaxScale = 1 << 20;

/// A scalar this small, beside 1 or beside the shift so far, is there to keep a value off zero. Merged into
/// a larger shift it would be rounded away.
constexpr double kMaxGuard = 1.0 / 1024;

/// Which operand is the constant, if the node is a step of a chain over `shape`.
std::optional<size_t> constant_operand(const Node* node, const Ints& shape) {
  const Op op = node->op();
  if (op != Op::add && op != Op::sub && op != Op::mul && op != Op::div) return std::nullopt;
  const size_t index = node->input(1)->constant() != nullptr ? 1 : 0;
  const Tensor* constant = node->input(index)->constant();
  const Value* x = node->input(1 - index);
  if (constant == nullptr || constant->dtype() != DType::f32 || x->constant() != nullptr ||
      (op == Op::div && index == 0) || x->shape() != node->output()->shape()) {
    return std::nullopt;
  }
  return constant->size() == 1 || constant->shape() == shape ? std::optional(index) : std::nullopt;
}

bool extend(AffineChain& chain, Node* node, size_t constant_index) {
  const Tensor aligned = node->input(constant_index)->constant()->aligned();
  const auto constants = aligned.elements<float>();
  std::vector<double> scale = chain.scale;
  std::vector<double> shift = chain.shift;
  for (size_t index = 0; index < scale.size(); ++index) {
    const double constant = constants[constants.size() == 1 ? 0 : index];
    double factor = 1;
    double addend = 0;
    switch (node->op()) {
      case Op::add: addend = constant; break;
      case Op::sub:
        factor = constant_index == 0 ? -1 : 1;
        addend = -factor * constant;
        break;
      case Op::mul: factor = constant; break;
      default: factor = 1 / constant;
    }
    const double guard_below = constants.size() == 1 ? kMaxGuard * std::max(1.0, std::abs(shift[index])) : 0;
    if (addend != 0 && std::abs(addend) < guard_below) return false;
    scale[index] *= factor;
    shift[index] = shift[index] * factor + addend;
    const bool underflows = scale[index] != 0 && static_cast<float>(scale[index]) == 0;
    // Written so that NaN fails.
    const bool is_modest = std::abs(factor) <= kMaxScale && std::abs(scale[index]) <= kMaxScale &&
                           std::abs(shift[index]) <= kMaxShift;
    if (!is_modest || underflows) return false;
  }
  chain.scale = std::move(scale);
  chain.shift = std::move(shift);
  chain.nodes.push_back(node);
  return true;
}

}  // namespace

bool AffineChain::scales() const {
  return std::ranges::any_of(scale, [](double factor) { return factor != 1; });
}

bool AffineChain::shifts() const {
  return std::ranges::any_of(shift, [](double addend) { return addend != 0; });
}

Tensor AffineChain::applied_to(const Tensor* values, Ints result_shape) const {
  std::vector<float> result(scale.size());
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    result[index] = static_cast<float>((values ? values->number_at(index) * scale[index] : 0) + shift[index]);
  }
  return Tensor::of(std::move(result_shape), result);
}

Tensor AffineChain::scale_times(const Tensor* values, Ints result_shape) const {
  std::vector<float> result(scale.size());
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    result[index] = static_cast<float>((values ? values->number_at(index) : 1) * scale[index]);
  }
  return Tensor::of(std::move(result_shape), result);
}

Builder AffineChain::builder(Graph& graph, const Node* first) const {
  Builder result(graph, nodes.back(), first->origin);
  for (const Node* node : nodes) result.absorb(node);
  return result;
}

AffineChain follow_affine_chain(Node* first, const Ints& shape) {
  AffineChain chain{.shape = shape};
  for (Node* node = first; node != nullptr; node = node->output()->only_user()) {
    const auto constant = constant_operand(node, shape);
    if (!constant) break;
    if (node == first) {
      chain.scale.assign(product(shape), 1);
      chain.shift.assign(product(shape), 0);
    }
    if (!extend(chain, node, *constant)) break;
  }
  return chain;
}

}  // namespace sprat::passes
