// Compiling and running graphs in the text form.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "compiler/compile.h"
#include "harness/errors.h"
#include "harness/literals.h"
#include "harness/tensors.h"
#include "runtime/session.h"
#include "runtime/spy_backend.h"

namespace sprat::testing {

using Tensors = std::vector<ir::Tensor>;

inline Tensors literals(std::initializer_list<std::string> texts) {
  Tensors tensors;
  for (const std::string& text : texts) tensors.push_back(literal(text));
  return tensors;
}

inline host::ConstArray view_of(const ir::Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.bytes().data()};
}

/// Keeps the outputs' memory from run to run, as an application that must not allocate would.
class KeptOutputs final : public runtime::OutputSink {
 public:
  explicit KeptOutputs(size_t count) : outputs_(count) {}

  std::byte* provide(size_t index, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    Output& output = outputs_.at(index);
    if (bytes > output.memory.size()) output.memory = Memory(bytes);
    output.dtype = dtype;
    output.shape.assign(shape.begin(), shape.end());
    output.bytes = bytes;
    return output.memory.data();
  }

  std::byte* address(size_t index) const { return outputs_.at(index).memory.data(); }

  Tensors tensors() const {
    Tensors copies;
    for (const auto& [dtype, shape, bytes, memory] : outputs_) {
      copies.push_back(ir::Tensor::copy_of(dtype, shape, {memory.data(), bytes}));
    }
    return copies;
  }

 private:
  struct Output {
    DType dtype = DType::f32;
    ir::Ints shape;
    size_t bytes = 0;
    Memory memory;
  };
  std::vector<Output> outputs_;
};

/// A graph as it stands, with no passes, on a back end that records its calls.
struct Spied {
  explicit Spied(std::string_view text)
      : program(compiler::compile(ir::parse(text), backend, pool, {.optimize = false})),
        session(program, pool) {}

  ::testing::AssertionResult gives(std::initializer_list<std::string> inputs,
                                   std::initializer_list<std::string> outputs) {
    return identical(session.run(literals(inputs)), literals(outputs));
  }

  std::string error_for(std::initializer_list<std::string> inputs) {
    return error_of([&] { session.run(literals(inputs)); });
  }

  SpyBackend backend;
  ThreadPool pool{1};
  std::shared_ptr<const runtime::Program> program;
  runtime::Session session;
};

}  // namespace sprat::testing
