#include "diagnose/running.h"

#include <deque>

#include "runtime/new_tensors.h"

namespace sprat::diagnose {

Tensors run_once(compiler::MethodSource method, const compiler::LoadOptions& options, const Tensors& known,
                 std::vector<Kernel>* kernels) {
  const compiler::Model model({std::move(method)}, options);
  compiler::Method& main = model.method(model.method_names()[0]);
  std::deque<ir::Tensor> aligned;
  std::vector<runtime::Feed> feeds;
  std::map<std::string, ir::Ints> shapes;
  for (const runtime::TensorSpec& input : main.signature().inputs()) {
    const auto found = known.find(input.name);
    if (found == known.end()) continue;  // The run says that it is missing.
    const ir::Tensor& tensor = aligned.emplace_back(found->second.aligned());
    feeds.push_back({input.name, {tensor.dtype(), tensor.shape(), tensor.bytes().data()}});
    shapes[input.name] = tensor.shape();
  }
  runtime::NewTensors sink;
  main.run(feeds, sink);
  if (kernels) {
    for (const runtime::StepRecord& step : main.describe(shapes).survey.steps)
      kernels->push_back({step.backend, step.info.kernel});
  }

  Tensors results;
  const std::vector<runtime::TensorSpec>& outputs = main.signature().outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].form.empty()) results.emplace(outputs[i].name, sink.tensors.at(i));
  }
  return results;
}

compiler::LoadOptions reference_options(const compiler::LoadOptions& real) {
  return {
      .settings = {.threads = 1, .seed = real.settings.seed}, .backends = {"reference"}, .optimize = false};
}

}  // namespace sprat::diagnose
