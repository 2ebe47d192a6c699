#include "onnx/tapping.h"

#include <set>

namespace sprat::onnx {

Tapping::Tapping(const Taps& taps, ir::Graph& graph, ir::Model& model)
    : taps_(taps), graph_(graph), model_(model) {
  for (const ir::Value* input : graph.inputs()) known_at_start_.define_bare(input->shape());
  for (const std::string& name : taps.exposed) by_name_[name];
  for (const std::string& name : taps.overridden) by_name_[name].is_overridden = true;
}

ir::Value* Tapping::pass(std::string_view name, ir::Value* value) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return value;
  found->second.computed = value;
  if (!found->second.is_overridden) return value;
  if (known_at_start_.first_undefined(ir::symbols_in(value->shape()))) {
    fail(ErrorCode::unsupported, in_quotes(name),
         " cannot be overridden, since its size depends on the data");
  }
  model_.inputs.push_back({std::string(name), std::vector<std::string>(value->rank())});
  return graph_.add_input(value->type(), std::string(name));
}

ir::Value* Tapping::computed(std::string_view name, ir::Value* read) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() && found->second.computed ? found->second.computed : read;
}

void Tapping::add_outputs() {
  for (const auto& [name, tap] : by_name_) {
    if (tap.computed) continue;
    fail(ErrorCode::invalid_argument, "no node of the main graph gives a tensor ", in_quotes(name), " to ",
         tap.is_overridden ? "override" : "expose", "; use the name of a node's output");
  }
  std::set<std::string> present;
  for (const ir::Port& output : model_.outputs) present.insert(output.name);
  for (const std::string& name : taps_.exposed) {
    if (!present.insert(name).second) continue;
    ir::Value* value = by_name_.at(name).computed;
    graph_.add_output(value);
    model_.outputs.push_back({name, std::vector<std::string>(value->rank())});
  }
}

}  // namespace sprat::onnx
