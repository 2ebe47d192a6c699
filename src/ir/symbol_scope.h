// Which symbols have a value at one point of a graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"

namespace sprat::ir {

class SymbolScope {
 public:
  bool defines(Symbol symbol) const { return keys_.contains(key_of(symbol)); }
  std::optional<Symbol> first_undefined(std::span<const Symbol> symbols) const;

  void define(Symbol symbol);
  /// Defines each size that is a bare symbol.
  void define_bare(std::span<const Dim> shape);
  /// Defines what `node` binds, and returns that.
  std::vector<Symbol> define_bound_by(const Node& node);

  /// A region's symbols end with it: `rewind(mark)` forgets those defined since `mark()`.
  size_t mark() const { return defined_.size(); }
  void rewind(size_t mark);

 private:
  static int64_t key_of(Symbol symbol) { return int64_t{symbol.id} * 2 + (symbol.is_size ? 1 : 0); }

  std::unordered_set<int64_t> keys_;
  std::vector<Symbol> defined_;
};

std::vector<Symbol> symbols_in(std::span<const Dim> sizes);
std::vector<Symbol> symbols_in(const Requirement& requirement);
/// Those in its attributes and its results' types, but not those in its regions.
std::vector<Symbol> symbols_in(const Node& node);

}  // namespace sprat::ir
