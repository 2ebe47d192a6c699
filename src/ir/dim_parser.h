// Reads sizes in the text form, as DimWriter writes them.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "ir/dim.h"
#include "ir/scanner.h"

namespace sprat::ir {

class DimParser {
 public:
  explicit DimParser(Scanner& scanner) : in_(scanner) {}

  /// Any number of `let d0 = ...`, whose names later sizes may use.
  void parse_definitions();
  Dim parse() { return parse_sum(0); }

 private:
  Dim parse_sum(int depth);
  Dim parse_factor(int depth);
  Dim parse_named_factor(int depth);

  Scanner& in_;
  std::unordered_map<int32_t, Symbol> symbols_;
  std::unordered_map<std::string_view, Dim> named_dims_;
};

}  // namespace sprat::ir
