#include "diagnose/truth.h"

namespace sprat::diagnose {

Truth compute_truth(const Dataflow& flow, const compiler::LoadOptions& real, const Tensors& inputs) {
  // With all fixed that its graph depends on, the model says which of its outputs are plain tensors.
  compiler::MethodSource method = {.source = flow.outline().view(flow.exposing_all())};
  for (const auto& [name, tensor] : inputs) method.shapes[name] = tensor.shape();
  Truth truth;
  for (;;) {
    const auto imported =
        onnx::import_model(method.source, {.shapes = method.shapes, .constants = method.values});
    if (const auto* model = std::get_if<ir::Model>(&imported)) {
      truth.arithmetic = compiler::narrow_arithmetic_of(model->graph);
      break;
    }
    const std::string& name = std::get<onnx::Undecided>(imported).first_needed();
    if (!inputs.contains(name) || !method.values.emplace(name, inputs.at(name)).second)
      fail(ErrorCode::unsupported, "the input ", in_quotes(name),
           " is no plain tensor, so the model cannot be verified");
  }
  truth.tensors = run_once(std::move(method), reference_options(real), inputs);
  truth.tensors.insert(inputs.begin(), inputs.end());
  return truth;
}

}  // namespace sprat::diagnose
