#include "diagnose/dataflow.h"

#include <algorithm>
#include <iterator>

namespace sprat::diagnose {

Dataflow::Dataflow(onnx::Source source)
    : outline_(std::move(source)), outputs_(outline_.outputs().begin(), outline_.outputs().end()) {
  const size_t count = outline_.nodes().size();
  for (size_t position = count; position-- > 0;) {
    if (std::ranges::none_of(node(position).writes, [&](const auto& name) { return is_used(name); }))
      continue;
    live_.push_back(position);
    for (const std::string& name : node(position).reads) tensors_[name].readers.push_back(position);
  }
  std::ranges::reverse(live_);
  for (auto& [name, tensor] : tensors_) std::ranges::reverse(tensor.readers);

  for (const std::string& name : outline_.inputs()) tensors_[name].dependence = Dependence::data;
  for (const size_t position : live_) {
    const onnx::OutlineNode& each = node(position);
    Dependence most = draws_random_numbers(position) ? Dependence::data : Dependence::nothing;
    for (const std::string& name : each.reads) most = std::max(most, dependence(name));
    if (each.op_type == "Shape" || each.op_type == "Size") most = std::min(most, Dependence::sizes);
    for (const std::string& name : each.writes) {
      tensors_[name].dependence = most;
      tensors_[name].writer = position;
    }
    if (most != Dependence::nothing) working_.push_back(position);
  }
}

const Dataflow::Tensor& Dataflow::facts(const std::string& tensor) const {
  static const Tensor unused;
  const auto found = tensors_.find(tensor);
  return found == tensors_.end() ? unused : found->second;
}

Dependence Dataflow::dependence(const std::string& tensor) const { return facts(tensor).dependence; }
std::optional<size_t> Dataflow::writer_of(const std::string& tensor) const { return facts(tensor).writer; }
const Nodes& Dataflow::readers_of(const std::string& tensor) const { return facts(tensor).readers; }

bool Dataflow::draws_random_numbers(size_t position) const {
  const std::string& type = node(position).op_type;
  return type.starts_with("Random") || type == "Multinomial" || type == "Bernoulli";
}

bool Dataflow::is_computed_from_data(const std::string& tensor) const {
  const std::optional<size_t> writer = writer_of(tensor);
  return writer && !draws_random_numbers(*writer) && dependence(tensor) == Dependence::data;
}

bool Dataflow::is_quantized(const std::string& tensor) const {
  const std::optional<size_t> writer = writer_of(tensor);
  if (!writer) return false;
  const std::string& type = node(*writer).op_type;
  return type == "QuantizeLinear" || type == "QGemm" || type.starts_with("QLinear");
}

bool Dataflow::is_within_quantized_layer(const std::string& tensor) const {
  const std::optional<size_t> writer = writer_of(tensor);
  if (!writer || is_output(tensor)) return false;
  return node(*writer).op_type == "DequantizeLinear" ||
         std::ranges::all_of(readers_of(tensor),
                             [&](size_t reader) { return node(reader).op_type == "QuantizeLinear"; });
}

onnx::Excerpt Dataflow::exposing_all() const {
  onnx::Excerpt excerpt = {.nodes = live_};
  for (const std::string& name : outline_.inputs()) excerpt.inputs[name];
  for (const std::string& name : outputs_) excerpt.outputs[name];
  for (const size_t position : working_) {
    for (const std::string& name : node(position).writes) {
      if (is_used(name)) excerpt.outputs[name];
    }
  }
  return excerpt;
}

onnx::Excerpt Dataflow::cut(const Nodes& nodes, const std::set<std::string>& outputs,
                            const std::set<std::string>& fed, const Tensors& known) const {
  onnx::Excerpt excerpt;
  std::set<size_t> taken;
  std::vector<size_t> waiting;
  const auto compute = [&](const std::string& name) {
    const std::optional<size_t> writer = writer_of(name);
    if (writer && taken.insert(*writer).second) waiting.push_back(*writer);
  };
  const auto is_chosen = [&](const std::string& name) {
    const std::optional<size_t> writer = writer_of(name);
    return writer && std::ranges::binary_search(nodes, *writer);
  };
  std::ranges::for_each(outputs, compute);
  std::set<std::string> read;
  while (!waiting.empty()) {
    const size_t position = waiting.back();
    waiting.pop_back();
    for (const std::string& name : node(position).reads) {
      read.insert(name);
      const bool can_be_fed = known.contains(name) && dependence(name) != Dependence::nothing;
      if (!can_be_fed || (is_chosen(name) && !fed.contains(name))) compute(name);
    }
  }
  for (const std::string& name : read) {
    const std::optional<size_t> writer = writer_of(name);
    const bool is_computed = writer && taken.contains(*writer);
    if (dependence(name) == Dependence::nothing || (is_computed && !fed.contains(name))) continue;
    // A size stays known to the compiler, as it was in the whole model.
    if (dependence(name) == Dependence::sizes) {
      excerpt.constants.emplace(name, known.at(name));
    } else {
      excerpt.inputs.emplace(name, known.at(name).type());
    }
  }
  for (const std::string& name : outputs)
    excerpt.outputs.emplace(excerpt.inputs.contains(name) ? onnx::computed_name(name) : name,
                            known.at(name).type());
  excerpt.nodes.assign(taken.begin(), taken.end());
  return excerpt;
}

}  // namespace sprat::diagnose
