#include "ir/dim.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "ir/dim_expression.h"
#include "ir/hash.h"

namespace sprat::ir {
namespace {

int64_t narrow(WideInt value) {
  if (value < INT64_MIN || value > INT64_MAX) {
    fail(ErrorCode::invalid_input, "a size overflows 64 bits; use smaller inputs");
  }
  return static_cast<int64_t>(value);
}

class Evaluator {
 public:
  explicit Evaluator(const Bindings& bindings) : bindings_(bindings) {}

  int64_t value_of(const Dim& dim) {
    WideInt sum = DimAlgebra::offset(dim);
    for (const Term& term : DimAlgebra::terms(dim)) {
      WideInt product = 1;
      for (const AtomRef& factor : term.factors) product = narrow(product * value_of(*factor));
      sum += narrow(product * term.coefficient);
    }
    return narrow(sum);
  }

 private:
  int64_t value_of(const Atom& atom) {
    if (!atom.large()) return compute(atom);
    if (const auto found = known_.find(&atom); found != known_.end()) return found->second;
    const int64_t value = compute(atom);
    known_.emplace(&atom, value);
    return value;
  }

  int64_t compute(const Atom& atom) {
    if (atom.kind == AtomKind::symbol) {
      const std::optional<int64_t> value = bindings_.find(atom.symbol);
      if (!value) internal_error(cat("symbol ", atom.symbol.id, " was read before it was bound"));
      return *value;
    }
    int64_t value = value_of(atom.operands[0]);
    for (size_t i = 1; i < atom.operands.size(); ++i)
      value = apply(atom.kind, value, value_of(atom.operands[i]));
    return value;
  }

  static int64_t apply(AtomKind kind, int64_t a, int64_t b) {
    if (kind == AtomKind::min) return std::min(a, b);
    if (kind == AtomKind::max) return std::max(a, b);
    if (kind == AtomKind::broadcast) return a == 1 ? b : a;
    if (b == 0)
      fail(ErrorCode::invalid_input, "a size is divided by zero; check the inputs for an empty axis");
    const WideInt quotient = floor_quotient(a, b);
    return narrow(kind == AtomKind::floor_div ? quotient : a - quotient * b);
  }

  const Bindings& bindings_;
  std::unordered_map<const Atom*, int64_t> known_;
};

void collect(const Dim& dim, std::vector<Symbol>& symbols, std::unordered_set<const Atom*>& seen) {
  for (const Term& term : DimAlgebra::terms(dim)) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind == AtomKind::symbol) {
        if (std::find(symbols.begin(), symbols.end(), atom->symbol) == symbols.end()) {
          symbols.push_back(atom->symbol);
        }
      } else if (!atom->large() || seen.insert(atom.get()).second) {
        for (const Dim& operand : atom->operands) collect(operand, symbols, seen);
      }
    }
  }
}

}  // namespace

void Bindings::set(Symbol symbol, int64_t value) {
  ensure(symbol.id >= 0, "a symbol has a negative id");
  const auto index = static_cast<size_t>(symbol.id);
  if (index >= values_.size()) values_.resize(index + 1);
  values_[index] = value;
}

std::optional<int64_t> Bindings::find(Symbol symbol) const {
  const auto index = static_cast<size_t>(symbol.id);
  return index < values_.size() ? values_[index] : std::nullopt;
}

Dim::Dim(Symbol symbol) : Dim(make_atom(AtomKind::symbol, {}, symbol)) {}

int64_t Dim::value() const {
  ensure(is_constant(), "a dynamic size was read as a constant");
  return constant_;
}

std::optional<Symbol> Dim::as_symbol() const {
  const Atom* atom = as_atom(*this);
  if (atom == nullptr || atom->kind != AtomKind::symbol) return std::nullopt;
  return atom->symbol;
}

void Dim::collect_symbols(std::vector<Symbol>& symbols) const {
  if (is_constant()) return;
  std::unordered_set<const Atom*> seen;
  collect(*this, symbols, seen);
}

int64_t Dim::evaluate(const Bindings& bindings) const {
  return is_constant() ? constant_ : Evaluator(bindings).value_of(*this);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.expression_ == b.expression_) return true;
  return a.expression_ && b.expression_ && a.expression_->terms == b.expression_->terms;
}

size_t Dim::hash() const { return hash_next(expression_ ? expression_->hash : 0, constant_); }

Dim element_count(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& size : shape) count = count * size;
  return count;
}

bool is_static(std::span<const Dim> shape) {
  return std::all_of(shape.begin(), shape.end(), [](const Dim& size) { return size.is_constant(); });
}

Shape to_shape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

Ints to_ints(std::span<const Dim> shape) {
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim& size : shape) sizes.push_back(size.value());
  return sizes;
}

Ints evaluate(std::span<const Dim> shape, const Bindings& bindings) {
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim& size : shape) sizes.push_back(size.evaluate(bindings));
  return sizes;
}

}  // namespace sprat::ir
