#include "ir/dim_writer.h"

#include <array>
#include <functional>

#include "base/text.h"
#include "ir/dim_expression.h"

namespace sprat::ir {
namespace {

using AtomText = std::function<std::string(const AtomRef&)>;

std::string polynomial_text(const Dim& dim, const AtomText& atom_text) {
  std::string text;
  for (const Term& term : DimAlgebra::terms(dim)) {
    if (term.coefficient > 0 && !text.empty()) text += '+';
    if (term.coefficient == -1) {
      text += '-';
    } else if (term.coefficient != 1) {
      text += cat(term.coefficient, '*');
    }
    for (size_t i = 0; i < term.factors.size(); ++i)
      text += cat(i > 0 ? "*" : "", atom_text(term.factors[i]));
  }
  const int64_t offset = DimAlgebra::offset(dim);
  if (offset > 0 && !text.empty()) text += '+';
  if (offset != 0 || text.empty()) text += cat(offset);
  return text;
}

std::string spell_out(const Atom& atom, const AtomText& atom_text) {
  if (atom.kind == AtomKind::symbol) return cat(atom.symbol.is_size ? 's' : 'i', atom.symbol.id);
  constexpr std::array<std::string_view, 7> kFunctions = {"",    "floor_div", "floor_mod", "min",
                                                          "max", "broadcast", ""};
  std::vector<std::string> operands;
  operands.reserve(atom.operands.size());
  for (const Dim& operand : atom.operands) operands.push_back(polynomial_text(operand, atom_text));
  return cat(kFunctions.at(static_cast<size_t>(atom.kind)), '(', join(operands), ')');
}

}  // namespace

std::string DimWriter::text(const Dim& dim) {
  const AtomText atom_text = [&](const AtomRef& atom) {
    if (!atom->large()) return spell_out(*atom, atom_text);
    if (const auto found = names_.find(atom); found != names_.end()) return found->second;
    const std::string definition = spell_out(*atom, atom_text);
    std::string name = cat('d', names_.size());
    definitions_ += cat("let ", name, " = ", definition, '\n');
    names_.emplace(atom, name);
    return name;
  };
  return polynomial_text(dim, atom_text);
}

std::string to_string(const Dim& dim) {
  int atoms_left = 500;  // Written out in full, shared parts can double at each level.
  const AtomText atom_text = [&](const AtomRef& atom) {
    return --atoms_left < 0 ? std::string("...") : spell_out(*atom, atom_text);
  };
  return polynomial_text(dim, atom_text);
}

}  // namespace sprat::ir
