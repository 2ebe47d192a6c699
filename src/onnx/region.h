// A graph under construction, with what the importer knows about its values.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"
#include "onnx/size_tracker.h"

namespace sprat::onnx {

/// The symbols of one model.
class SymbolTable {
 public:
  struct Entry {
    /// What the model calls it, if anything.
    std::string name;
    /// The value whose shape or elements bind it.
    const ir::Value* source = nullptr;
  };

  ir::Dim add(Entry entry, bool is_size = true);
  /// Sets the source of the symbols in the value's shape that have none yet.
  void bind_to(const ir::Value* value);

  const Entry& operator[](ir::Symbol symbol) const { return entries_.at(symbol.id); }
  /// Also the id of the next one.
  int32_t count() const { return static_cast<int32_t>(entries_.size()); }

 private:
  std::vector<Entry> entries_;
};

std::vector<ir::Symbol> symbols_of(const ir::Dim& dim);

/// Some converters give every unknown size the same name, which then says nothing.
inline bool is_placeholder(std::string_view name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

/// What the regions of one model share.
struct Ledger {
  SymbolTable symbols;
  /// The elements of all the constants that folding has made.
  int64_t folded_elements = 0;
};

/// Names of the model's inputs.
struct DecidingInputs {
  std::vector<std::string> by_value;
  std::vector<std::string> by_shape;
};

/// The model's main graph, or the body of a branch or a loop.
struct Region {
  Region(Ledger& ledger, const Region* outer)
      : ledger(ledger), outer(outer), tracker(outer ? &outer->tracker : nullptr) {}

  SymbolTable& symbols() const { return ledger.symbols; }

  /// Those of a constant, or of a value in `dequantized`; else null.
  const ir::Tensor* elements_of(const ir::Value* value) const;

  /// What fixes `value` once it is known. Empty if it changes within a run, or depends on no input.
  DecidingInputs inputs_behind(const ir::Value* value) const;

  Ledger& ledger;
  const Region* outer;
  ir::Graph graph;
  SizeTracker tracker;
  /// For each input of a body, the outer value that it stands for; null for one that a loop carries.
  std::unordered_map<const ir::Value*, const ir::Value*> passed_in;
  /// The elements of the small values that would be constants, if a dequantise were folded.
  std::unordered_map<const ir::Value*, ir::Tensor> dequantized;
};

}  // namespace sprat::onnx
