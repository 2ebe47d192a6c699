// How a model's inputs and outputs become the plain tensors that a graph takes and gives.
//
// A narrow number or a string is carried as its Coding says. A sequence or an optional is carried by an int64
// of its own name that counts its tensors, or is -1 for none; those are the further ports NAME[0], NAME[1]...
// An ir::Port's form is empty for a plain tensor, "item" for one of those, and else "[optional] [sequence]
// ELEMENT_TYPE".
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "onnx/scope.h"

namespace sprat::onnx {

/// `role` is "input" or "output".
void check_has_form(const ValueInfoProto& declared, std::string_view role);
std::string declared_form(const ValueInfoProto& declared);
/// The tensor of its own name that carries it.
ValueInfoProto carrier_of(ValueInfoProto declared);

class InputCarriers {
 public:
  /// Both outlive it.
  InputCarriers(std::vector<const ValueInfoProto*> declared, const KnownInputs& known);

  /// One for each declared input, then the items.
  const std::vector<const ValueInfoProto*>& tensors() const { return tensors_; }
  /// The sequences and optionals whose items are not among them yet.
  const std::vector<std::string>& counts_needed() const { return counts_needed_; }
  std::string form_of(std::string_view tensor) const;

  /// Binds each declared input that `values`, which holds the tensors by name, has a carrier for.
  void bind(Scope& scope, const std::map<std::string_view, ir::Value*>& values) const;

 private:
  void add_items(const ValueInfoProto& input, const ir::Tensor& count);

  std::vector<const ValueInfoProto*> declared_;
  std::deque<ValueInfoProto> carriers_;
  std::deque<std::string> item_names_;
  std::vector<const ValueInfoProto*> tensors_;
  std::vector<std::string> counts_needed_;
  std::map<std::string_view, int64_t> counts_;
  std::map<std::string_view, std::string> forms_;
};

struct CarriedOutput {
  ir::Value* carrier;
  std::string form;
  /// These follow all the other outputs.
  std::vector<ir::Value*> items;
};

CarriedOutput carry_output(ir::Graph& graph, const ValueInfoProto& declared, const Operand& result);

std::string item_name(std::string_view port, int64_t index);

}  // namespace sprat::onnx
