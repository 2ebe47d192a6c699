// The inside of a Dim: a polynomial whose variables are atoms. Only for the files that implement or
// translate Dim.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/dim.h"

namespace sprat::ir {

__extension__ using WideInt = __int128;

/// Holds in every run whose sizes do not overflow.
struct Bounds {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

/// A `group` is a polynomial that is too large to multiply out.
enum class AtomKind : uint8_t { symbol, floor_div, floor_mod, min, max, broadcast, group };

/// Interned, so equal atoms have one address, and comparing never walks what two expressions share.
struct Atom {
  AtomKind kind = AtomKind::symbol;
  Symbol symbol;
  std::vector<Dim> operands;
  size_t hash = 0;
  int depth = 0;
  /// Has so many parts, counting a shared one each time it is read, that a walk should remember it.
  bool large() const { return tree_size >= kLargeTree; }
  static constexpr int kLargeTree = 48;
  int tree_size = 1;
  Bounds bounds;
};
using AtomRef = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 0;
  /// Ascending; a power repeats its atom.
  std::vector<AtomRef> factors;
  bool operator==(const Term&) const = default;
};

struct Dim::Expression {
  /// Highest degree first. None is constant or zero, and no two have the same factors.
  std::vector<Term> terms;
  size_t hash = 0;
};

struct DimAlgebra {
  static int64_t offset(const Dim& dim) { return dim.constant_; }
  static std::span<const Term> terms(const Dim& dim);
  static Dim with_offset(Dim dim, int64_t offset);
  /// The sum of `offset` and of `terms`, which may be in any order.
  static Dim sum(std::vector<Term> terms, int64_t offset);
};

/// Does not simplify.
Dim make_atom(AtomKind kind, std::vector<Dim> operands, Symbol symbol = {});
/// The atom, if `dim` is one atom and nothing more.
const Atom* as_atom(const Dim& dim);

/// A total order that depends only on structure, so that results do not depend on what was built before.
int compare(const Atom& a, const Atom& b);
int compare(const Dim& a, const Dim& b);

Bounds bounds_of(const Dim& dim);
/// From the bounds of its operands.
Bounds derive_bounds(const Atom& atom);

/// For a divisor other than 0. Wide, so that INT64_MIN / -1 is no special case.
constexpr WideInt floor_quotient(WideInt a, WideInt b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace sprat::ir
