// Sizes that may be known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sprat::ir {

/// An integer that is known only at run time. Each dynamic axis of each input has its own, whatever the
/// model calls it, because a shared name does not prove that two sizes are equal.
struct Symbol {
  int32_t id = 0;
  /// A size is never negative; an integer read from a tensor may be.
  bool is_size = true;
  bool operator==(const Symbol&) const = default;
};

/// The values of the symbols in one run.
class Bindings {
 public:
  void set(Symbol symbol, int64_t value);
  std::optional<int64_t> find(Symbol symbol) const;

 private:
  std::vector<std::optional<int64_t>> values_;
};

/// How deeply divisions, minima and the like may nest in one Dim; deeper throws `unsupported`.
inline constexpr int kMaxDimDepth = 1000;

/// An integer expression over symbols, kept in a canonical form. Cheap to copy; a constant allocates
/// nothing. Arithmetic that overflows throws.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // Implicit, so that shapes read as lists of numbers.
  explicit Dim(Symbol symbol);

  bool is_constant() const { return expression_ == nullptr; }
  /// The value of a constant.
  int64_t value() const;
  /// The symbol, if the expression is nothing more.
  std::optional<Symbol> as_symbol() const;
  /// Appends the symbols that it reads and that `symbols` does not hold yet.
  void collect_symbols(std::vector<Symbol>& symbols) const;

  /// Every symbol that it reads must be bound. Dividing by zero throws invalid_input.
  int64_t evaluate(const Bindings& bindings) const;

  /// True only if the two are equal in every run. False proves nothing, unless both are constants.
  friend bool operator==(const Dim& a, const Dim& b);
  size_t hash() const;

 private:
  struct Expression;
  friend struct DimAlgebra;

  int64_t constant_ = 0;  // Added to the expression, if there is one.
  std::shared_ptr<const Expression> expression_;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
/// Common factors cancel: (6*s0*s1) / (2*s0) is 3*s1.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
/// Has the sign of `b`.
Dim floor_mod(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The size that two sizes broadcast to: the one that is not 1. It does not check that they can. Nested
/// calls form a set, so broadcast(broadcast(a, b), a) == broadcast(a, b), and a constant above 1 wins.
Dim broadcast(const Dim& a, const Dim& b);

/// True only if `a <= b` in every run.
bool provably_at_most(const Dim& a, const Dim& b);

/// Such as "2*s0+1", with `i` for `s` if the symbol is not a size. The text form parses it, unless it runs
/// to thousands of characters and is cut short with "...".
std::string to_string(const Dim& dim);

using Shape = std::vector<Dim>;
/// A shape in one run, or a list of axes or steps.
using Ints = std::vector<int64_t>;

/// Well above what models use, and small enough for loops to keep an index on the stack.
inline constexpr int kMaxRank = 12;

Dim element_count(std::span<const Dim> shape);
bool is_static(std::span<const Dim> shape);
Shape to_shape(std::span<const int64_t> sizes);
/// For a static shape.
Ints to_ints(std::span<const Dim> shape);
Ints evaluate(std::span<const Dim> shape, const Bindings& bindings);

}  // namespace sprat::ir
