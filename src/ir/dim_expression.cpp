#include "ir/dim_expression.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/arithmetic.h"
#include "ir/hash.h"

namespace sprat::ir {
namespace {

class AtomTable {
 public:
  /// Never destroyed, since a Dim may outlive any static object.
  static AtomTable& instance() {
    static auto* const table = new AtomTable;
    return *table;
  }

  AtomRef intern(Atom atom) {
    // Made outside the lock, because freeing an atom takes it.
    AtomRef fresh(new Atom(std::move(atom)), [this](const Atom* dying) {
      forget(dying);
      delete dying;
    });
    const std::lock_guard lock(mutex_);
    for (auto [entry, end] = entries_.equal_range(fresh->hash); entry != end; ++entry) {
      const Atom& known = *entry->second.address;
      if (known.kind != fresh->kind || known.symbol != fresh->symbol || known.operands != fresh->operands) {
        continue;
      }
      if (AtomRef alive = entry->second.reference.lock()) return alive;
    }
    entries_.emplace(fresh->hash, Entry{fresh.get(), fresh});
    return fresh;
  }

 private:
  struct Entry {
    const Atom* address;
    std::weak_ptr<const Atom> reference;
  };

  void forget(const Atom* atom) {
    const std::lock_guard lock(mutex_);
    for (auto [entry, end] = entries_.equal_range(atom->hash); entry != end; ++entry) {
      if (entry->second.address == atom) {
        entries_.erase(entry);
        return;
      }
    }
  }

  std::mutex mutex_;
  std::unordered_multimap<size_t, Entry> entries_;
};

template <class T>
int order_of(const T& a, const T& b) {
  if (a == b) return 0;
  return a < b ? -1 : 1;
}

/// Graded lexicographic: multiplying both sides by one atom keeps their order, which division relies on.
int compare_factors(const Term& a, const Term& b) {
  if (const int order = order_of(b.factors.size(), a.factors.size())) return order;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = compare(*a.factors[i], *b.factors[i])) return order;
  }
  return 0;
}

}  // namespace

std::span<const Term> DimAlgebra::terms(const Dim& dim) {
  if (dim.is_constant()) return {};
  return dim.expression_->terms;
}

Dim DimAlgebra::with_offset(Dim dim, int64_t offset) {
  dim.constant_ = offset;
  return dim;
}

Dim DimAlgebra::sum(std::vector<Term> terms, int64_t offset) {
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  Dim::Expression expression;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      offset = checked_add(offset, term.coefficient);
    } else if (!expression.terms.empty() && expression.terms.back().factors == term.factors) {
      expression.terms.back().coefficient =
          checked_add(expression.terms.back().coefficient, term.coefficient);
    } else {
      expression.terms.push_back(std::move(term));
    }
  }
  std::erase_if(expression.terms, [](const Term& term) { return term.coefficient == 0; });
  for (const Term& term : expression.terms) {
    expression.hash = hash_next(expression.hash, term.coefficient);
    for (const AtomRef& factor : term.factors) expression.hash = hash_next(expression.hash, factor->hash);
  }
  Dim dim(offset);
  if (!expression.terms.empty()) dim.expression_ = std::make_shared<Dim::Expression>(std::move(expression));
  return dim;
}

Dim make_atom(AtomKind kind, std::vector<Dim> operands, Symbol symbol) {
  Atom atom{.kind = kind, .symbol = symbol, .operands = std::move(operands)};
  atom.hash = hash_next(static_cast<size_t>(kind), symbol.id);
  for (const Dim& operand : atom.operands) {
    atom.hash = hash_next(atom.hash, operand.hash());
    for (const Term& term : DimAlgebra::terms(operand)) {
      for (const AtomRef& factor : term.factors) {
        atom.depth = std::max(atom.depth, factor->depth + 1);
        atom.tree_size = std::min(Atom::kLargeTree, atom.tree_size + factor->tree_size);
      }
    }
  }
  if (atom.depth > kMaxDimDepth) {
    fail(ErrorCode::unsupported, "the arithmetic on a size nests more than ", kMaxDimDepth,
         " deep; give the model's inputs fixed sizes");
  }
  atom.bounds = derive_bounds(atom);
  return DimAlgebra::sum({Term{1, {AtomTable::instance().intern(std::move(atom))}}}, 0);
}

const Atom* as_atom(const Dim& dim) {
  const std::span<const Term> terms = DimAlgebra::terms(dim);
  const bool bare = DimAlgebra::offset(dim) == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                    terms[0].factors.size() == 1;
  return bare ? terms[0].factors[0].get() : nullptr;
}

int compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (const int order = order_of(a.depth, b.depth)) return order;
  if (const int order = order_of(a.kind, b.kind)) return order;
  if (const int order = order_of(a.symbol.id, b.symbol.id)) return order;
  if (const int order = order_of(a.symbol.is_size, b.symbol.is_size)) return order;
  if (const int order = order_of(a.operands.size(), b.operands.size())) return order;
  for (size_t i = 0; i < a.operands.size(); ++i) {
    if (const int order = compare(a.operands[i], b.operands[i])) return order;
  }
  return 0;
}

int compare(const Dim& a, const Dim& b) {
  const std::span<const Term> left = DimAlgebra::terms(a);
  const std::span<const Term> right = DimAlgebra::terms(b);
  if (const int order = order_of(right.size(), left.size())) return order;
  for (size_t i = 0; i < left.size(); ++i) {
    if (const int order = compare_factors(left[i], right[i])) return order;
    if (const int order = order_of(left[i].coefficient, right[i].coefficient)) return order;
  }
  return order_of(DimAlgebra::offset(a), DimAlgebra::offset(b));
}

}  // namespace sprat::ir
