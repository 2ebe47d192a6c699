#include "onnx/region.h"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace sprat::onnx {

ir::Dim SymbolTable::add(Entry entry, bool is_size) {
  const ir::Symbol symbol{.id = count(), .is_size = is_size};
  entries_.push_back(std::move(entry));
  return ir::Dim(symbol);
}

void SymbolTable::bind_to(const ir::Value* value) {
  for (const ir::Dim& size : value->shape()) {
    const std::optional<ir::Symbol> symbol = size.as_symbol();
    if (symbol && !entries_.at(symbol->id).source) entries_.at(symbol->id).source = value;
  }
}

std::vector<ir::Symbol> symbols_of(const ir::Dim& dim) {
  std::vector<ir::Symbol> symbols;
  dim.collect_symbols(symbols);
  return symbols;
}

const ir::Tensor* Region::elements_of(const ir::Value* value) const {
  const auto found = dequantized.find(value);
  return found == dequantized.end() ? value->constant() : &found->second;
}

DecidingInputs Region::inputs_behind(const ir::Value* value) const {
  const auto owner_of = [&](const ir::Value* input) {
    const Region* owner = this;
    while (owner && !owner->passed_in.contains(input)) owner = owner->outer;
    return owner;
  };
  const auto is_size_of_model_input = [&](ir::Symbol symbol) {
    const ir::Value* source = symbols()[symbol].source;
    return source && !source->producer() && !owner_of(source) &&
           std::ranges::find(source->shape(), ir::Dim(symbol)) != source->shape().end();
  };
  std::vector<std::string> names;
  std::set<std::string> sized;
  std::unordered_set<const ir::Value*> seen;
  std::vector<const ir::Value*> pending = {value};
  while (!pending.empty()) {
    const ir::Value* next = pending.back();
    pending.pop_back();
    if (!next) return {};
    if (next->constant() || !seen.insert(next).second) continue;

    if (const ir::Node* node = next->producer()) {
      pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
      std::vector<ir::Symbol> read;
      ir::collect_symbols(node->attributes(), read);
      for (const ir::Symbol symbol : read) {
        if (is_size_of_model_input(symbol)) {
          sized.insert(symbols()[symbol].source->name);
        } else {
          pending.push_back(symbols()[symbol].source);
        }
      }
      continue;
    }
    if (const Region* owner = owner_of(next)) {
      pending.push_back(owner->passed_in.at(next));
    } else {
      names.push_back(next->name);
    }
  }
  return {std::move(names), {sized.begin(), sized.end()}};
}

}  // namespace sprat::onnx
