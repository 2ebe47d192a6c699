#include "diagnose/running.h"

#include <deque>

namespace sprat::diagnose {
namespace {

class NewTensors final : public runtime::OutputSink {
 public:
  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    Memory memory(bytes);
    std::byte* elements = memory.data();
    tensors.emplace(output, ir::Tensor(dtype, {shape.begin(), shape.end()}, std::move(memory)));
    return elements;
  }

  std::map<size_t, ir::Tensor> tensors;
};

}  // namespace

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
  NewTensors sink;
  main.run(feeds, sink);
  if (kernels) {
    for (const runtime::StepRecord& step : main.describe(shapes).survey.steps)
      kernels->push_back({step.backend, step.info.kernel});
  }

  Tensors results;
  const std::vector<runtime::TensorSpec>& outputs = main.signature().outputs();
  for (auto& [position, tensor] : sink.tensors) {
    if (position < outputs.size() && outputs[position].form.empty())
      results.emplace(outputs[position].name, std::move(tensor));
  }
  return results;
}

compiler::LoadOptions reference_options(const compiler::LoadOptions& real) {
  return {
      .settings = {.threads = 1, .seed = real.settings.seed}, .backends = {"reference"}, .optimize = false};
}

}  // namespace sprat::diagnose
