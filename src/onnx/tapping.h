// Gives a model further inputs and outputs at its intermediate values.
#pragma once

#include <map>
#include <string_view>

#include "ir/symbol_scope.h"
#include "onnx/import.h"

namespace sprat::onnx {

class Tapping {
 public:
  /// All three outlive it. The graph is that of the model, with its own inputs added.
  Tapping(const Taps& taps, ir::Graph& graph, ir::Model& model);

  /// See ModelContext::tap.
  ir::Value* pass(std::string_view name, ir::Value* value);
  /// What a node gave under that name, where `read` is what later nodes read.
  ir::Value* computed(std::string_view name, ir::Value* read) const;
  /// Throws invalid_argument for a name that no node has given.
  void add_outputs();

 private:
  struct Tap {
    bool is_overridden = false;
    ir::Value* computed = nullptr;
  };

  const Taps& taps_;
  ir::Graph& graph_;
  ir::Model& model_;
  ir::SymbolScope known_at_start_;
  std::map<std::string_view, Tap> by_name_;
};

}  // namespace sprat::onnx
