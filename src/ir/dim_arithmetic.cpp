// Arithmetic on Dims, which keeps them canonical.
#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>

#include "base/arithmetic.h"
#include "ir/dim_expression.h"

namespace sprat::ir {
namespace {

// Past these, a part stays in brackets. That loses proofs, but keeps the cost of each step bounded.
constexpr size_t kMaxTerms = 128;
constexpr size_t kMaxDegree = 24;
constexpr size_t kMaxSetSize = 16;

using Factors = std::vector<AtomRef>;

bool precedes(const AtomRef& a, const AtomRef& b) { return compare(*a, *b) < 0; }

/// With the constant last, as a term of no factors.
std::vector<Term> all_terms(const Dim& dim) {
  const std::span<const Term> variable = DimAlgebra::terms(dim);
  std::vector<Term> terms(variable.begin(), variable.end());
  if (DimAlgebra::offset(dim) != 0) terms.push_back({DimAlgebra::offset(dim), {}});
  return terms;
}

Dim group(const Dim& dim) { return as_atom(dim) ? dim : make_atom(AtomKind::group, {dim}); }

Factors without(const Factors& all, const Factors& some) {
  Factors rest;
  std::set_difference(all.begin(), all.end(), some.begin(), some.end(), std::back_inserter(rest), precedes);
  return rest;
}

/// For `a > 0`. Unlike std::gcd, it takes INT64_MIN.
int64_t common_divisor(int64_t a, int64_t b) { return std::gcd(a, b % a); }

int64_t fold_quotient(int64_t a, int64_t b) {
  return b == -1 ? checked_multiply(a, -1) : static_cast<int64_t>(floor_quotient(a, b));
}

int64_t fold_remainder(int64_t a, int64_t b) { return static_cast<int64_t>(a - floor_quotient(a, b) * b); }

void refuse_zero(const Dim& divisor) {
  if (divisor == 0) fail(ErrorCode::invalid_model, "a size is divided by zero");
}

/// Long division of polynomials, if it leaves nothing over.
std::optional<Dim> exact_quotient(Dim rest, const Dim& divisor) {
  const Term& lead = DimAlgebra::terms(divisor)[0];
  Dim quotient;
  for (size_t step = 0; step < kMaxTerms && !rest.is_constant(); ++step) {
    const Term& first = DimAlgebra::terms(rest)[0];
    Factors factors = without(first.factors, lead.factors);
    if (factors.size() + lead.factors.size() != first.factors.size() ||
        fold_remainder(first.coefficient, lead.coefficient) != 0) {
      return std::nullopt;
    }
    const Dim part =
        DimAlgebra::sum({Term{fold_quotient(first.coefficient, lead.coefficient), std::move(factors)}}, 0);
    quotient = quotient + part;
    rest = rest - part * divisor;
  }
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

/// The largest term that divides every term of both.
Term common_factor(const Dim& a, const Dim& b) {
  Term common = DimAlgebra::terms(b)[0];
  common.coefficient = common.coefficient == INT64_MIN ? 1 : std::abs(common.coefficient);
  for (const Dim* side : {&a, &b}) {
    for (const Term& term : all_terms(*side)) {
      common.coefficient = common_divisor(common.coefficient, term.coefficient);
      common.factors = without(common.factors, without(common.factors, term.factors));
    }
  }
  return common;
}

Dim cancel(const Dim& dim, const Term& factor) {
  std::vector<Term> terms = all_terms(dim);
  for (Term& term : terms) {
    term = {term.coefficient / factor.coefficient, without(term.factors, factor.factors)};
  }
  return DimAlgebra::sum(std::move(terms), 0);
}

/// dim == divisor * multiple + rest
struct Split {
  Dim multiple;
  Dim rest;
};

Split split_multiples(const Dim& dim, int64_t divisor) {
  std::vector<Term> multiple;
  std::vector<Term> rest;
  for (const Term& term : DimAlgebra::terms(dim)) {
    if (term.coefficient % divisor == 0) {
      multiple.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
    }
  }
  const int64_t offset = DimAlgebra::offset(dim);
  return {DimAlgebra::sum(std::move(multiple), fold_quotient(offset, divisor)),
          DimAlgebra::sum(std::move(rest), fold_remainder(offset, divisor))};
}

/// For a positive divisor, and a `rest` from split_multiples.
Dim divide_rest(const Dim& rest, int64_t divisor) {
  const Bounds bounds = bounds_of(rest);
  if (fold_quotient(bounds.low, divisor) == fold_quotient(bounds.high, divisor) && bounds.high < INT64_MAX) {
    return fold_quotient(bounds.low, divisor);
  }
  const int64_t offset = DimAlgebra::offset(rest);
  const Dim variable = DimAlgebra::with_offset(rest, 0);

  int64_t common = divisor;
  for (const Term& term : DimAlgebra::terms(rest)) common = common_divisor(common, term.coefficient);
  if (common > 1) return floor_div(cancel(variable, {common, {}}) + offset / common, divisor / common);

  // (x / k + c) / d is (x + c * k) / (k * d), so a chain of strided layers stays one division.
  const Atom* inner = as_atom(variable);
  if (inner != nullptr && inner->kind == AtomKind::floor_div && inner->operands[1].is_constant()) {
    constexpr int64_t kMaxMergedDivisor = int64_t{1} << 40;  // Leaves room to add it to any real size.
    const int64_t k = inner->operands[1].value();
    if (k <= kMaxMergedDivisor / divisor) return floor_div(inner->operands[0] + offset * k, k * divisor);
  }
  return make_atom(AtomKind::floor_div, {rest, divisor});
}

/// The operands of `dim` if it is a set of that kind with room to grow, else `dim` alone.
std::vector<Dim> members_of(AtomKind kind, const Dim& dim) {
  const Atom* atom = as_atom(dim);
  if (atom != nullptr && atom->kind == kind && atom->operands.size() < kMaxSetSize) return atom->operands;
  return {dim};
}

/// The union of two sets, less each member that another one `covers`.
template <class Covers>
Dim unite(AtomKind kind, const Dim& a, const Dim& b, Covers covers) {
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;
  std::vector<Dim> members = members_of(kind, a);
  for (const Dim& added : members_of(kind, b)) {
    if (std::any_of(members.begin(), members.end(), [&](const Dim& held) { return covers(held, added); })) {
      continue;
    }
    std::erase_if(members, [&](const Dim& held) { return covers(added, held); });
    members.push_back(added);
  }
  if (members.size() == 1) return members[0];
  std::sort(members.begin(), members.end(), [](const Dim& x, const Dim& y) { return compare(x, y) < 0; });
  return make_atom(kind, std::move(members));
}

}  // namespace

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t offset = checked_add(DimAlgebra::offset(a), DimAlgebra::offset(b));
  if (a.is_constant() || b.is_constant()) return DimAlgebra::with_offset(a.is_constant() ? b : a, offset);
  std::vector<Term> terms(DimAlgebra::terms(a).begin(), DimAlgebra::terms(a).end());
  terms.insert(terms.end(), DimAlgebra::terms(b).begin(), DimAlgebra::terms(b).end());
  const Dim sum = DimAlgebra::sum(std::move(terms), 0);
  return DimAlgebra::with_offset(DimAlgebra::terms(sum).size() > kMaxTerms ? group(sum) : sum, offset);
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) {
  int64_t offset = 0;
  if (__builtin_sub_overflow(DimAlgebra::offset(a), DimAlgebra::offset(b), &offset)) {
    fail(ErrorCode::invalid_model, "a size overflows 64 bits");
  }
  return DimAlgebra::with_offset(a, offset) + -DimAlgebra::with_offset(b, 0);
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_multiply(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<Term> left = all_terms(a);
  const std::vector<Term> right = all_terms(b);
  if (!a.is_constant() && !b.is_constant() &&
      (left.size() * right.size() > kMaxTerms ||
       left[0].factors.size() + right[0].factors.size() > kMaxDegree)) {
    return group(a) * group(b);
  }
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{checked_multiply(x.coefficient, y.coefficient), {}});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors), precedes);
    }
  }
  return DimAlgebra::sum(std::move(terms), 0);
}

Dim floor_div(const Dim& a, const Dim& b) {
  refuse_zero(b);
  if (b.is_constant()) {
    if (a.is_constant()) return fold_quotient(a.value(), b.value());
    if (b.value() < 0) return floor_div(-a, -b);
    const Split split = split_multiples(a, b.value());
    return split.multiple + divide_rest(split.rest, b.value());
  }
  if (const std::optional<Dim> quotient = exact_quotient(a, b)) return *quotient;
  const Term common = common_factor(a, b);
  if (common != Term{1, {}}) return floor_div(cancel(a, common), cancel(b, common));
  return make_atom(AtomKind::floor_div, {a, b});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (!a.is_constant() && b.is_constant() && b.value() > 0) return floor_div(a - 1, b) + 1;
  return -floor_div(-a, b);
}

Dim floor_mod(const Dim& a, const Dim& b) {
  refuse_zero(b);
  if (!b.is_constant()) return exact_quotient(a, b) ? Dim(0) : make_atom(AtomKind::floor_mod, {a, b});
  if (a.is_constant()) return fold_remainder(a.value(), b.value());
  if (b.value() < 0) return -floor_mod(-a, -b);
  Dim rest = split_multiples(a, b.value()).rest;
  const Bounds bounds = bounds_of(rest);
  if (bounds.low >= 0 && bounds.high < b.value()) return rest;
  return make_atom(AtomKind::floor_mod, {rest, b});
}

Dim min(const Dim& a, const Dim& b) { return unite(AtomKind::min, a, b, provably_at_most); }

Dim max(const Dim& a, const Dim& b) {
  return unite(AtomKind::max, a, b, [](const Dim& x, const Dim& y) { return provably_at_most(y, x); });
}

Dim broadcast(const Dim& a, const Dim& b) {
  return unite(AtomKind::broadcast, a, b, [](const Dim& x, const Dim& y) {
    if (y == 1 || x == y || (x.is_constant() && x != 1)) return true;
    const Atom* set = as_atom(x);
    return set != nullptr && set->kind == AtomKind::broadcast &&
           std::find(set->operands.begin(), set->operands.end(), y) != set->operands.end();
  });
}

}  // namespace sprat::ir
