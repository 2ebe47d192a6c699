// The share of one core's multiply-add limit that the CPU kernels reach. The limit is measured again beside
// each run, so that the processor's changing clock cancels out, and each run meets its weights cold.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "base/text.h"
#include "ir/text.h"

namespace sprat {
namespace {

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Memory filled(int64_t floats) {
  Memory memory(floats * static_cast<int64_t>(sizeof(float)));
  auto* values = reinterpret_cast<float*>(memory.data());
  for (int64_t i = 0; i < floats; ++i) values[i] = static_cast<float>(i % 251 - 125) / 256;
  return memory;
}

int64_t floats_in(const ir::Value* value) { return ir::element_count(value->shape()).value(); }

// A graph of one input and one output, compiled often enough that its weights pass any cache.
void measure(benchmark::State& state, const std::string& text, int64_t weights) {
  constexpr int64_t kColdFloats = 32 << 20;
  constexpr int64_t kMostCopies = 64;
  constexpr int64_t kSpinRounds = 200'000;
  const ir::Graph graph = ir::parse(text);
  const Memory input = filled(floats_in(graph.inputs()[0]));
  const Memory output = filled(floats_in(graph.outputs()[0]));
  ThreadPool pool(1);
  const std::unique_ptr<backend::Backend> backend = cpu::make_backend();
  std::vector<std::unique_ptr<const backend::Context>> contexts;
  std::vector<std::unique_ptr<backend::BoundPart>> copies;
  while (std::ssize(copies) < std::min(kMostCopies, weights > 0 ? kColdFloats / weights + 1 : 1)) {
    std::vector<ir::Graph> graphs;
    graphs.push_back(graph.clone());
    contexts.push_back(backend->compile(std::move(graphs), pool, backend::Precision::fp32));
    copies.push_back(contexts.back()->part(0).bind({}, 1));
  }
  const Memory workspace = filled(copies[0]->workspace_bytes() / 4);
  double flops = 0;
  for (const backend::StepInfo& step : copies[0]->steps()) flops += static_cast<double>(step.flops);

  const std::byte* inputs[] = {input.data()};
  std::byte* outputs[] = {output.data()};
  std::vector<double> shares;
  while (state.KeepRunning()) {
    int64_t operations = 0;
    const double spin_seconds = seconds_of([&] { operations = cpu::best_kernels().spin(kSpinRounds); });
    const double seconds = seconds_of([&] {
      copies[shares.size() % copies.size()]->run({inputs, outputs, workspace.data(), &pool});
    });
    state.SetIterationTime(seconds);
    shares.push_back(flops / seconds / (static_cast<double>(operations) / spin_seconds));
  }
  std::sort(shares.begin(), shares.end());
  state.counters["percent_of_limit"] = 100 * shares[shares.size() / 2];
}

void add(const std::string& name, const std::string& text, int64_t weights) {
  benchmark::RegisterBenchmark(name.c_str(), measure, text, weights)
      ->UseManualTime()
      ->Iterations(101)
      ->Unit(benchmark::kMicrosecond);
}

void add_product(int64_t rows, int64_t depth, int64_t columns, const std::string& activation = "") {
  add(cat("product/", rows, "x", depth, "x", columns, activation.empty() ? "" : "/", activation),
      cat("graph (%x: float32[", rows, ",", depth, "]) {\n%w = constant float32[", depth, ",", columns,
          "] random(1)\n%y = matmul(%x, %w)\n",
          activation.empty() ? "return %y }" : cat("%z = ", activation, "(%y)\nreturn %z }")),
      depth * columns);
}

void add_conv(int64_t side, int64_t channels, int64_t filters, int64_t window, int64_t stride,
              int64_t groups = 1) {
  const std::string margin = cat("[", window / 2, ",", window / 2, "]");
  add(cat(groups > 1 ? "grouped/" : "conv/", side, "px/", channels, "to", filters, "/", window, "x", window,
          "/stride", stride),
      cat("graph (%x: float32[1,", side, ",", side, ",", channels, "]) {\n%w = constant float32[", filters,
          ",", channels / groups, ",", window, ",", window, "] random(1)\n%y = conv(%x, %w) strides=[",
          stride, ",", stride, "] dilations=[1,1] before=", margin, " after=", margin, " groups=", groups,
          " channels_last=true\nreturn %y }"),
      filters * channels / groups * window * window);
}

void add_attention(int64_t heads, int64_t length, int64_t depth) {
  add(cat("attention/", heads, "x", length, "x", depth),
      cat("graph (%x: float32[", heads, ",", length, ",", depth,
          "]) {\n%y = attention(%x, %x, %x)\nreturn %y }"),
      0);
}

void add_all() {
  add_product(197, 768, 3072);
  add_product(197, 3072, 768);
  add_product(128, 768, 768);
  add_product(128, 384, 1536);
  add_product(1500, 1536, 384);
  add_product(1024, 1024, 1024);
  add_product(49, 2048, 512);
  add_product(3136, 64, 256);
  add_product(3136, 96, 384, "gelu");
  add_product(3136, 24, 144, "silu");
  add_product(12544, 16, 96);
  add_product(12544, 32, 16);
  add_conv(224, 3, 64, 7, 2);
  add_conv(224, 3, 32, 3, 2);
  add_conv(56, 64, 64, 3, 1);
  add_conv(28, 128, 128, 3, 1);
  add_conv(14, 256, 256, 3, 1);
  add_conv(7, 512, 512, 3, 1);
  add_conv(28, 256, 256, 3, 2);
  add_conv(56, 128, 128, 3, 1, 32);
  add_conv(28, 256, 256, 3, 1, 32);
  add_conv(112, 96, 96, 3, 2, 96);
  add_conv(56, 144, 144, 3, 1, 144);
  add_conv(14, 576, 576, 3, 1, 576);
  add_conv(14, 672, 672, 5, 1, 672);
  add_conv(14, 384, 384, 7, 1, 384);
  add_attention(12, 197, 64);
  add_attention(12, 128, 32);
  add_attention(6, 1500, 64);
  add_attention(192, 49, 32);
}

}  // namespace
}  // namespace sprat

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("instruction set", sprat::cpu::best_kernels().name);
  sprat::add_all();
  benchmark::RunSpecifiedBenchmarks();
}
