// Small graphs of QNN's operators, and running them.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "backends/qnn/device/npu.h"
#include "harness/errors.h"
#include "harness/tensors.h"

namespace sprat::testing {

using NamedTensors = std::map<std::string, ir::Tensor>;

inline qnn::Options qnn_options(std::string_view text) {
  backend::Configuration configuration(text);
  qnn::Options options = qnn::Options::from(configuration);
  configuration.check_all_taken();
  return options;
}

inline std::unique_ptr<const qnn::Npu> open_npu(std::string_view text = "qnn") {
  return qnn::Npu::open(qnn_options(text));
}

/// y = x times the transpose of `weight`, with `rows` rows.
inline qnn::GraphSpec product_spec(const std::string& name, int64_t rows, const ir::Tensor& weight) {
  const DType dtype = weight.dtype();
  return {name,
          {{"x", qnn::Role::input, dtype, {rows, weight.shape()[1]}},
           {"w", qnn::Role::constant, dtype, weight.shape(), {}, weight},
           {"y", qnn::Role::output, dtype, {rows, weight.shape()[0]}}},
          {{"product", "FullyConnected", {0, 1}, {2}, {}, "MatMul \"dense\""}}};
}

/// Binds by name.
inline NamedTensors run_by_name(const qnn::NpuGraph& graph, const NamedTensors& given,
                                double* seconds = nullptr) {
  std::vector<const std::byte*> inputs;
  for (const qnn::Port& port : graph.inputs()) inputs.push_back(given.at(port.name).bytes().data());
  NamedTensors results;
  std::vector<std::byte*> outputs;
  for (const qnn::Port& port : graph.outputs()) {
    int64_t bytes = size_of(port.dtype);
    for (const int64_t size : port.shape) bytes *= size;
    Memory memory(bytes);
    outputs.push_back(memory.data());
    results.emplace(port.name, ir::Tensor(port.dtype, port.shape, std::move(memory)));
  }
  graph.execute(inputs, outputs, seconds);
  return results;
}

}  // namespace sprat::testing
