// Graphs in the text form, run wholly on a Vulkan device.
#pragma once

#include <gmock/gmock.h>

#include "backends/reference/reference_backend.h"
#include "backends/vulkan/app.h"
#include "compiler/compile.h"
#include "glsl/shader_tools.h"
#include "harness/errors.h"
#include "harness/interpret.h"
#include "harness/literals.h"
#include "harness/tensors.h"
#include "runtime/session.h"

namespace sprat::testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using vulkan::SharedMemory;
using Tensors = std::vector<ir::Tensor>;

/// Weights, a dynamic batch, and several kernels that each wait for the last.
inline std::string small_network(int seed = 1) {
  return cat(R"(graph (%x: float32[s0,24]) {
    %w = constant float32[24,40] random()",
             seed, R"()  %v = constant float32[40,12] random(99)
    %a = matmul(%x, %w)  %b = tanh(%a)  %c = matmul(%b, %v)  %y = softmax(%c) axis=1  return %y })");
}

inline ThreadPool& one_thread() {
  static ThreadPool pool(1);
  return pool;
}

struct OnGpu {
  OnGpu(const backend::Backend& device, std::string_view text, const compiler::CompileOptions& options = {})
      : graph(ir::parse(text)),
        program(compiler::compile(graph.clone(), device, one_thread(), options)),
        session(program, one_thread()) {}

  Tensors run(const ir::Ints& sizes = {3}) { return session.run(random_inputs(graph, sizes)); }
  ::testing::AssertionResult is_right(const ir::Ints& sizes = {3}, double tolerance = 1e-5) {
    return close(run(sizes), interpret(graph, random_inputs(graph, sizes)), tolerance);
  }
  const backend::Statistics& last() const { return session.statistics(); }

  ir::Graph graph;
  std::shared_ptr<const runtime::Program> program;
  runtime::Session session;
};

inline SharedMemory uploaded(const vulkan::Backend& device, const std::vector<float>& elements) {
  const std::span bytes = std::as_bytes(std::span(elements));
  SharedMemory value = device.space().allocate(std::ssize(bytes));
  value->upload(bytes.data(), std::ssize(bytes));
  return value;
}

inline std::vector<float> downloaded(const SharedMemory& value) {
  std::vector<float> elements(value->bytes() / sizeof(float));
  value->download(reinterpret_cast<std::byte*>(elements.data()), value->bytes());
  return elements;
}

/// Runs a graph of one float32 vector to another, both on the device. With no `output`, it makes one.
inline SharedMemory run_on_device(runtime::Session& session, const SharedMemory& input,
                                  SharedMemory output = nullptr) {
  struct Sink final : runtime::OutputSink {
    std::byte* provide(size_t, DType, std::span<const int64_t>, int64_t) override { return nullptr; }
    bool wants_on_device(size_t /*output*/) const override { return true; }
    SharedMemory provide_on_device(size_t, DType, std::span<const int64_t>, int64_t bytes,
                                   const backend::MemorySpace& space) override {
      return value ? value : value = space.allocate(bytes);
    }
    SharedMemory value;
  } sink;
  sink.value = std::move(output);
  const ir::Ints shape = {input->bytes() / 4};
  const host::ConstArray array = {DType::f32, shape, nullptr};
  session.run({&array, 1}, sink, nullptr, {&input, 1});
  return sink.value;
}

inline constexpr std::string_view kSquaring = "graph (%x: float32[s0]) { %y = mul(%x, %x) return %y }";

/// A user's shader that sets each float of its output to `formula` of x.
inline std::string shader_of(std::string_view formula) {
  return cat(R"(#version 450
    layout(binding = 0) readonly buffer In { float xs[]; };
    layout(binding = 1) writeonly buffer Out { float ys[]; };
    layout(push_constant) uniform Pushed { float pushed; };
    void main() { float x = xs[gl_WorkGroupID.x]; ys[gl_WorkGroupID.x] = )",
             formula, "; }");
}

inline vulkan::UserDispatch dispatch_of(std::string_view shader, const SharedMemory& input) {
  return {.shader = shader,
          .tools = glsl::shader_tools(),
          .inputs = {&input, 1},
          .output_bytes = input->bytes(),
          .groups = {input->bytes() / 4, 1, 1}};
}

}  // namespace sprat::testing
