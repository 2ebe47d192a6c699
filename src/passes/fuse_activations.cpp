#include "passes/fuse_activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "passes/match.h"
#include "passes/rewrite.h"

// Each of these activations is a polynomial in x and in a gate, such as erf, of another polynomial in x.
// Multiplying both out makes all spellings of one activation look the same.

namespace sprat::passes {

using namespace ir;

namespace {

/// The longest spelling, GELU's with tanh, has six nodes before its gate and four behind it.
constexpr size_t kMaxNodes = 12;
constexpr int kMaxStepsBehindGate = 4;
/// No activation has more.
constexpr size_t kMaxTerms = 2;

struct Term {
  double coefficient = 1;
  int x_power = 0;
  int gate_power = 0;
};
/// Like terms are never added up, because what cancels on paper may not in floating point.
using Polynomial = std::vector<Term>;

bool has_close_terms(const Polynomial& found, const Polynomial& wanted, DType dtype) {
  return found.size() == wanted.size() && std::ranges::all_of(wanted, [&](const Term& term) {
           return std::ranges::any_of(found, [&](const Term& other) {
             return other.x_power == term.x_power && other.gate_power == term.gate_power &&
                    is_close(other.coefficient, term.coefficient, dtype);
           });
         });
}

Polynomial times(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const Term& s : a) {
    for (const Term& t : b) {
      result.push_back({s.coefficient * t.coefficient, s.x_power + t.x_power, s.gate_power + t.gate_power});
    }
  }
  return result;
}

bool is_arithmetic(const Node* node) {
  return node != nullptr && (node->op() == Op::add || node->op() == Op::mul || node->op() == Op::div);
}

/// Multiplies out arithmetic whose intermediate results nothing else reads.
struct Expansion {
  const Value* gate = nullptr;
  /// The first value found that is read from elsewhere too, as x is from both sides of the gate.
  Value* x = nullptr;
  std::vector<const Node*> nodes;

  std::optional<Polynomial> of(Value* value) {
    if (value == gate) return Polynomial{{.gate_power = 1}};
    if (const auto number = scalar_of(value)) return Polynomial{{.coefficient = *number}};
    if (value->only_user() != nullptr && is_arithmetic(value->producer())) return of(value->producer());
    if (x == nullptr) x = value;
    return value == x ? std::optional(Polynomial{{.x_power = 1}}) : std::nullopt;
  }

  std::optional<Polynomial> of(const Node* node) {
    if (nodes.size() == kMaxNodes) return std::nullopt;
    nodes.push_back(node);
    auto result = of(node->input(0));
    const auto right = of(node->input(1));
    if (!result || !right) return std::nullopt;
    if (node->op() == Op::add) {
      result->insert(result->end(), right->begin(), right->end());
    } else if (node->op() == Op::mul) {
      result = times(*result, *right);
    } else if (const auto divisor = scalar_of(node->input(1))) {
      result = times(*result, {{.coefficient = 1 / *divisor}});
    } else {
      return std::nullopt;
    }
    return result->size() <= kMaxTerms ? result : std::nullopt;
  }
};

struct Activation {
  Op op = Op::silu;
  Attributes attributes;
  Polynomial argument;
  Polynomial result;
};

std::optional<Activation> activation_with(const Node* gate) {
  constexpr double kCubicWeight = 0.044715;
  const auto gelu_result = [] { return Polynomial{{0.5, 1, 0}, {0.5, 1, 1}}; };
  switch (gate->op()) {
    case Op::erf: return Activation{Op::gelu, GeluAttrs{}, {{1 / std::numbers::sqrt2, 1}}, gelu_result()};
    case Op::tanh: {
      const double slope = std::sqrt(2 / std::numbers::pi);
      return Activation{Op::gelu,
                        GeluAttrs{.tanh_approximation = true},
                        {{slope, 1}, {slope * kCubicWeight, 3}},
                        gelu_result()};
    }
    case Op::sigmoid: return Activation{Op::silu, {}, {{1, 1}}, {{1, 1, 1}}};
    case Op::clamp: {
      // Both clamp(x / 6 + 1 / 2, 0, 1) and clamp(x + 3, 0, 6) / 6 are in use.
      const double high = gate->attrs<ClampAttrs>().high;
      if (gate->attrs<ClampAttrs>().low != 0 || high <= 0 || !std::isfinite(high)) return std::nullopt;
      return Activation{Op::hard_swish, {}, {{high / 6, 1}, {high / 2, 0}}, {{1 / high, 1, 1}}};
    }
    default: return std::nullopt;
  }
}

bool fuse_at_gate(Graph& graph, const Node* gate) {
  const auto activation = activation_with(gate);
  if (!activation) return false;
  const DType dtype = gate->output()->dtype();
  Expansion before;
  const auto argument = before.of(gate->input(0));
  if (!argument || !has_close_terms(*argument, activation->argument, dtype)) return false;

  Node* last = gate->output()->only_user();
  for (int step = 0; step < kMaxStepsBehindGate && is_arithmetic(last);
       ++step, last = last->output()->only_user()) {
    Expansion whole = before;
    whole.gate = gate->output();
    const auto result = whole.of(last);
    if (!result || !has_close_terms(*result, activation->result, dtype) ||
        last->output()->rank() != whole.x->rank()) {
      continue;
    }
    Builder builder(graph, last, gate->origin);
    for (const Node* node : whole.nodes) builder.absorb(node);
    replace(graph, last, builder.add(activation->op, {whole.x}, activation->attributes));
    return true;
  }
  return false;
}

}  // namespace

bool fuse_activations(Graph& graph) {
  return edit_nodes(graph, [&](Node* node) { return fuse_at_gate(graph, node); });
}

}  // namespace sprat::passes
