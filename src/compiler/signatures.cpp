#include "compiler/signatures.h"

#include <map>
#include <set>

namespace sprat::compiler {
namespace {

std::string axis_name(const ir::Port& port, size_t axis) {
  return axis < port.axis_names.size() ? port.axis_names[axis] : "";
}

// Makes up names for the inputs' unnamed sizes. They differ from the model's own, because a shared name
// tells the user that two sizes are meant to be equal.
class SpareNames {
 public:
  void reserve(const ir::Port& port) { taken_.insert(port.axis_names.begin(), port.axis_names.end()); }

  std::string from(int64_t number) {
    std::string name = cat("s", number);
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

 private:
  std::set<std::string> taken_;
};

}  // namespace

runtime::Signature signature_of(const ir::Model& model) {
  SpareNames spare;
  for (const ir::Port& port : model.inputs) spare.reserve(port);
  std::map<int32_t, std::string> input_sizes;

  const auto specs_of = [&](const std::vector<ir::Port>& ports, std::span<ir::Value* const> values,
                            bool are_inputs) {
    std::vector<runtime::TensorSpec> specs;
    for (size_t i = 0; i < ports.size(); ++i) {
      std::vector<runtime::DeclaredSize> sizes;
      for (const ir::Dim& dim : values[i]->shape()) {
        if (dim.is_constant()) {
          sizes.emplace_back(dim.value());
          continue;
        }
        std::string name = axis_name(ports[i], sizes.size());
        if (const std::optional<ir::Symbol> symbol = dim.as_symbol()) {
          std::string& known = input_sizes[symbol->id];
          if (are_inputs && known.empty()) known = name.empty() ? spare.from(symbol->id) : name;
          if (name.empty()) name = known;
        }
        sizes.emplace_back(name.empty() ? "?" : name);
      }
      specs.push_back({ports[i].name, values[i]->dtype(), std::move(sizes), ports[i].form});
    }
    return specs;
  };
  std::vector<runtime::TensorSpec> inputs = specs_of(model.inputs, model.graph.inputs(), true);
  return {std::move(inputs), specs_of(model.outputs, model.graph.outputs(), false)};
}

runtime::Signature signature_of(const onnx::Undecided& model) {
  SpareNames spare;
  for (const onnx::Declaration& input : model.inputs) spare.reserve(input.port);
  int64_t unnamed = 0;

  const auto specs_of = [&](const std::vector<onnx::Declaration>& declarations, bool are_inputs) {
    std::vector<runtime::TensorSpec> specs;
    for (const auto& [port, dtype, shape] : declarations) {
      specs.push_back({port.name, dtype, std::nullopt, port.form});
      if (!shape) continue;
      std::vector<runtime::DeclaredSize>& sizes = specs.back().shape.emplace();
      for (const int64_t size : *shape) {
        if (size >= 0) {
          sizes.emplace_back(size);
        } else if (std::string name = axis_name(port, sizes.size()); !name.empty()) {
          sizes.emplace_back(std::move(name));
        } else {
          sizes.emplace_back(are_inputs ? spare.from(unnamed++) : "?");
        }
      }
    }
    return specs;
  };
  return {specs_of(model.inputs, true), specs_of(model.outputs, false)};
}

}  // namespace sprat::compiler
