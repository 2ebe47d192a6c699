#include "ir/dim_parser.h"

#include <charconv>
#include <utility>

namespace sprat::ir {
namespace {

constexpr int kMaxBracketDepth = 128;
constexpr int32_t kMaxSymbolId = 999'999;  // Bindings is an array, indexed by id.

}  // namespace

void DimParser::parse_definitions() {
  while (in_.accept("let")) {
    const std::string_view name = in_.word("a name such as d0");
    if (name[0] != 'd' || named_dims_.contains(name))
      Scanner::refuse("a size needs a new name that starts with d");
    in_.expect('=');
    named_dims_.emplace(name, parse());
  }
}

Dim DimParser::parse_sum(int depth) {
  if (depth > kMaxBracketDepth)
    Scanner::refuse("a size nests more than ", kMaxBracketDepth, " brackets deep");
  Dim sum;
  do {
    Dim term = parse_factor(depth);
    while (in_.accept('*')) term = term * parse_factor(depth);
    sum = sum + term;
  } while (in_.accept('+') || in_.peek() == '-');
  return sum;
}

Dim DimParser::parse_factor(int depth) {
  const bool negative = in_.accept('-');
  if (const char next = in_.peek(); next >= '0' && next <= '9') {
    const auto magnitude = in_.number<uint64_t>("an integer");
    if (magnitude > uint64_t{INT64_MAX} + (negative ? 1 : 0))
      Scanner::refuse("the number does not fit 64 bits");
    return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
  }
  Dim factor;
  if (in_.accept('(')) {
    factor = parse_sum(depth + 1);
    in_.expect(')');
  } else {
    factor = parse_named_factor(depth);
  }
  return negative ? -factor : factor;
}

Dim DimParser::parse_named_factor(int depth) {
  using Function = Dim (*)(const Dim&, const Dim&);
  static constexpr std::pair<std::string_view, Function> kFunctions[] = {
      {"floor_div", floor_div}, {"ceil_div", ceil_div}, {"floor_mod", floor_mod}, {"min", min}, {"max", max},
      {"broadcast", broadcast}};
  constexpr std::string_view kWanted = "a size such as 3, s0 or min(s0,8)";
  const std::string_view word = in_.word(kWanted);
  for (const auto& [name, function] : kFunctions) {
    if (name != word) continue;
    in_.expect('(');
    Dim result = parse_sum(depth + 1);
    in_.expect(',');
    do {
      result = function(result, parse_sum(depth + 1));
    } while (in_.accept(','));
    in_.expect(')');
    return result;
  }
  if (const auto found = named_dims_.find(word); found != named_dims_.end()) return found->second;

  Symbol symbol{.is_size = word[0] == 's'};
  const auto [end, error] = std::from_chars(word.data() + 1, word.data() + word.size(), symbol.id);
  if ((word[0] != 's' && word[0] != 'i') || error != std::errc() || end != word.data() + word.size()) {
    in_.unexpected(kWanted);
  }
  if (symbol.id > kMaxSymbolId) Scanner::refuse("symbols are numbered up to ", kMaxSymbolId);
  if (symbols_.emplace(symbol.id, symbol).first->second != symbol) {
    Scanner::refuse('s', symbol.id, " and i", symbol.id, " have the same number; renumber one");
  }
  return Dim(symbol);
}

}  // namespace sprat::ir
