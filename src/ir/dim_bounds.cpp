// What can be proved about Dims without running.
#include <algorithm>

#include "base/error.h"
#include "ir/dim_expression.h"

namespace sprat::ir {
namespace {

/// Saturating is sound, because evaluation throws wherever a value would pass these limits.
int64_t saturate(WideInt value) {
  return static_cast<int64_t>(std::clamp<WideInt>(value, INT64_MIN, INT64_MAX));
}

struct WideBounds {
  WideInt low;
  WideInt high;
  Bounds saturated() const { return {saturate(low), saturate(high)}; }
};

WideBounds times(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax(
      {WideInt{a.low} * b.low, WideInt{a.low} * b.high, WideInt{a.high} * b.low, WideInt{a.high} * b.high});
  return {low, high};
}

/// Of the exact value, which in a proof need not fit 64 bits.
WideBounds wide_bounds(const Dim& dim) {
  constexpr WideInt kUnbounded = WideInt{1} << 110;  // Leaves room to add up all the terms.
  WideBounds sum{DimAlgebra::offset(dim), DimAlgebra::offset(dim)};
  bool has_low = true;
  bool has_high = true;
  for (const Term& term : DimAlgebra::terms(dim)) {
    Bounds product{1, 1};
    for (const AtomRef& factor : term.factors) product = times(product, factor->bounds).saturated();
    const WideBounds scaled = times(product, {term.coefficient, term.coefficient});
    has_low = has_low && scaled.low > -kUnbounded && scaled.low < kUnbounded;
    has_high = has_high && scaled.high > -kUnbounded && scaled.high < kUnbounded;
    if (has_low) sum.low += scaled.low;
    if (has_high) sum.high += scaled.high;
  }
  return {has_low ? sum.low : -kUnbounded, has_high ? sum.high : kUnbounded};
}

Bounds quotient_bounds(Bounds a, Bounds b) {
  if (b.low < 0) return {};
  const WideInt least = std::max<int64_t>(b.low, 1);
  const WideInt most = std::max<int64_t>(b.high, 1);
  return {saturate(floor_quotient(a.low, a.low < 0 ? least : most)),
          saturate(floor_quotient(a.high, a.high < 0 ? most : least))};
}

/// Shows that a polynomial is not negative by replacing its atoms, outermost first, with what bounds them.
class Prover {
 public:
  bool not_negative(const Dim& dim) {
    const WideBounds bounds = wide_bounds(dim);
    if (bounds.low >= 0) return true;
    if (bounds.high < 0 || --steps_left_ < 0) return false;

    const std::span<const Term> terms = DimAlgebra::terms(dim);
    for (auto term = terms.rbegin(); term != terms.rend() && term->factors.size() == 1; ++term) {
      const Atom& atom = *term->factors[0];
      const bool divides_by_constant = atom.kind == AtomKind::floor_div && atom.operands[1].is_constant();
      const bool picks_an_operand =
          atom.kind == AtomKind::min || atom.kind == AtomKind::max || atom.kind == AtomKind::broadcast;
      if (!divides_by_constant && !picks_an_operand) continue;
      const Dim rest = dim - DimAlgebra::sum({*term}, 0);
      return divides_by_constant ? with_quotient(rest, term->coefficient, atom)
                                 : with_choice(rest, term->coefficient, atom);
    }
    return false;
  }

 private:
  /// k * (x / k) lies between x - (k - 1) and x, and an integer above -1 is not negative.
  bool with_quotient(const Dim& rest, int64_t coefficient, const Atom& atom) {
    const Dim& x = atom.operands[0];
    const int64_t k = atom.operands[1].value();
    return not_negative(rest * k + (coefficient > 0 ? x - (k - 1) : x) * coefficient + (k - 1));
  }

  bool with_choice(const Dim& rest, int64_t coefficient, const Atom& atom) {
    const auto holds = [&](const Dim& operand) { return not_negative(rest + operand * coefficient); };
    const bool one_suffices = atom.kind == (coefficient > 0 ? AtomKind::max : AtomKind::min);
    return one_suffices ? std::any_of(atom.operands.begin(), atom.operands.end(), holds)
                        : std::all_of(atom.operands.begin(), atom.operands.end(), holds);
  }

  int steps_left_ = 24;  // Enough for a slice's clamped start and end; the search could be exponential.
};

}  // namespace

Bounds bounds_of(const Dim& dim) { return wide_bounds(dim).saturated(); }

Bounds derive_bounds(const Atom& atom) {
  if (atom.kind == AtomKind::symbol) return atom.symbol.is_size ? Bounds{0, INT64_MAX} : Bounds{};
  Bounds a = bounds_of(atom.operands[0]);
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    const Bounds b = bounds_of(atom.operands[i]);
    switch (atom.kind) {
      case AtomKind::floor_div: a = quotient_bounds(a, b); break;
      case AtomKind::floor_mod: a = {b.low < 0 ? b.low + 1 : 0, b.high > 0 ? b.high - 1 : 0}; break;
      case AtomKind::min: a = {std::min(a.low, b.low), std::min(a.high, b.high)}; break;
      case AtomKind::max: a = {std::max(a.low, b.low), std::max(a.high, b.high)}; break;
      default: a = {std::min(a.low, b.low), std::max(a.high, b.high)};
    }
  }
  return a;
}

bool provably_at_most(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() <= b.value();
  if (a == b || bounds_of(a).high <= bounds_of(b).low) return true;
  try {
    return Prover().not_negative(b - a);
  } catch (const Error&) {
    return false;  // The proof overflowed, which says nothing about the sizes.
  }
}

}  // namespace sprat::ir
