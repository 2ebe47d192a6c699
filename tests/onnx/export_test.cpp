// The graphs that no import gives. tests/python/test_optimize_graphs.py has ONNX Runtime judge the others.
#include "onnx/export/export.h"

#include <gtest/gtest.h>

#include "harness/interpret.h"
#include "harness/random_graph.h"
#include "harness/temporary_folder.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "onnx/import.h"

namespace sprat::onnx {
namespace {

using namespace sprat::testing;

ir::Graph written_and_read(const ir::Graph& graph, int64_t opset) {
  ir::Model model{.graph = graph.clone()};
  for (size_t i = 0; i < graph.inputs().size(); ++i) model.inputs.push_back({cat("input", i)});
  for (size_t i = 0; i < graph.outputs().size(); ++i) model.outputs.push_back({cat("output", i)});
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/model.onnx";
  export_model(model, {.opset = opset}, {.path = path});
  ir::verify(model.graph);
  return std::get<ir::Model>(import_model({map_file(path), path})).graph;
}

TEST(Export, RandomGraphsComeBackTheSame) {
  constexpr int64_t kOpsets[] = {13, 17, 21, 23};
  for (uint64_t seed = 0; seed < random_graph_count(200); ++seed) {
    const ir::Graph graph = random_graph(seed);
    const std::vector<ir::Tensor> inputs = random_graph_inputs(graph, seed);
    SCOPED_TRACE(cat("seed ", seed, "\n", ir::print(graph, {.max_elements = 8})));
    const ir::Graph read = written_and_read(graph, kOpsets[seed % std::size(kOpsets)]);
    ASSERT_TRUE(agree(interpret(read, inputs), interpret(graph, inputs)));
  }
}

TEST(Export, WhatOnnxLacksIsSpelledOut) {
  for (const std::string_view text : {
           R"(graph (%x: float32[1,s0,9,4]) {
                %w = constant float32[6,2,3,3] random(1)
                %c = conv(%x, %w) strides=[2,1] dilations=[1,2] before=[s0,0] after=[0,1] groups=2 channels_last=true
                %p = pool(%c) kind=max window=[2,3] strides=[1,2] dilations=[1,1] before=[0,1] after=[1,0] channels_last=true
                return %p
              })",
           R"(graph (%q: float32[2,s0,4], %k: float32[2,3,4], %mask: float32[1,s0,3]) {
                %a = attention(%q, %k, %k, %mask) scale=0.125 zero_nan_weights=true
                %n = normalize(%a) axes=[1] epsilon=1e-5 rms=true
                %g = gelu(%n) tanh_approximation=true
                %h = hard_swish(%g)
                %apart = fence(%h) side=1
                %y = silu(%apart)
                return %y
              })",
           R"(graph (%x: float32[2,3,4], %z: float32[2,s0,4]) {
                %scale = constant float32[2,1,4] {0.1, 0.2, 0.003, 0.4, 0.05, 0.6, 0.007, 0.8}
                %zero = constant int8[1,1,4] {0, 1, -1, 100}
                %q = quantize(%x, %scale, %zero)
                %d = dequantize(%q, %scale, %zero)
                %other = quantize(%z, %scale, %zero)
                return %q, %d, %other
              })",
           R"(graph (%x: float32[s0,4], %y: float32[s0,4], %w: int8[3,4]) {
                %scale = dynamic_scale(%x)
                %zero = dynamic_zero_point(%x)
                %q = quantize(%y, %scale, %zero)
                %w_zero = constant int8[3,1] {0, 1, -1}
                %sums = integer_matmul(%q, %w, %zero, %w_zero) transpose_b=true
                return %sums
              })",
       }) {
    const ir::Graph graph = ir::parse(text);
    for (const int64_t opset : {13, 21}) {
      const ir::Graph read = written_and_read(graph, opset);
      for (const int64_t size : {4, 7}) {
        const std::vector<ir::Tensor> inputs = random_inputs(graph, {size});
        EXPECT_TRUE(close(interpret(read, inputs), interpret(graph, inputs))) << text;
      }
    }
  }
}

}  // namespace
}  // namespace sprat::onnx
