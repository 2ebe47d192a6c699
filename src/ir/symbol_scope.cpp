#include "ir/symbol_scope.h"

namespace sprat::ir {

std::optional<Symbol> SymbolScope::first_undefined(std::span<const Symbol> symbols) const {
  for (const Symbol symbol : symbols) {
    if (!defines(symbol)) return symbol;
  }
  return std::nullopt;
}

void SymbolScope::define(Symbol symbol) {
  if (keys_.insert(key_of(symbol)).second) defined_.push_back(symbol);
}

void SymbolScope::define_bare(std::span<const Dim> shape) {
  for (const Dim& size : shape) {
    if (const std::optional<Symbol> symbol = size.as_symbol()) define(*symbol);
  }
}

std::vector<Symbol> SymbolScope::define_bound_by(const Node& node) {
  const auto before = static_cast<ptrdiff_t>(mark());
  if (node.op() == Op::read_dims) define_bare(node.attrs<DimsAttrs>().values);
  if (const auto* control = std::get_if<ControlAttrs>(&node.attributes())) {
    for (const Shape& shape : control->shapes) define_bare(shape);
  }
  return {defined_.begin() + before, defined_.end()};
}

void SymbolScope::rewind(size_t mark) {
  for (; defined_.size() > mark; defined_.pop_back()) keys_.erase(key_of(defined_.back()));
}

std::vector<Symbol> symbols_in(std::span<const Dim> sizes) {
  std::vector<Symbol> symbols;
  for (const Dim& size : sizes) size.collect_symbols(symbols);
  return symbols;
}

std::vector<Symbol> symbols_in(const Requirement& requirement) {
  return symbols_in(Shape{requirement.left, requirement.right});
}

std::vector<Symbol> symbols_in(const Node& node) {
  std::vector<Symbol> symbols;
  collect_symbols(node.attributes(), symbols);
  for (const Value* result : node.outputs()) {
    for (const Dim& size : result->shape()) size.collect_symbols(symbols);
  }
  return symbols;
}

}  // namespace sprat::ir
