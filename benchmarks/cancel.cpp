// How long a run goes on after it is aborted, in the middle of one large operator.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "base/signal.h"
#include "compiler/compile.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int kAborts = 15;
// An abort comes within this time of the start, or within a shorter run's own time.
constexpr Milliseconds kLatestAbort{40};

struct Case {
  const char* name;
  const char* inputs;
  std::string body;
};

std::string conv(const char* weight, const char* rest) {
  return cat("%w = constant float32[", weight, "] random(1)\n%y = conv(%x, %w) channels_last=true ", rest);
}

std::vector<Case> all_cases() {
  const std::string matmul = "%y = matmul(%a, %b)";
  const auto by_weights = [&](const char* shape) {
    return cat("%b = constant float32[", shape, "] random(1)\n", matmul);
  };
  return {
      {"product, square", "%a: float32[4096,4096]", by_weights("4096,4096")},
      {"product, deep", "%a: float32[128,262144]", by_weights("262144,64")},
      {"product, wide", "%a: float32[256,4]", by_weights("4,262144")},
      {"product, one row", "%a: float32[1,1048576]", by_weights("1048576,64")},
      {"product of two inputs", "%a: float32[8,2097152], %b: float32[2097152,16]", matmul},
      {"convolution, direct", "%x: float32[1,256,256,256]",
       conv("256,256,5,5", "strides=[1,1] dilations=[1,1] before=[2,2] after=[2,2]")},
      {"convolution, Winograd", "%x: float32[1,128,128,1024]",
       conv("1024,1024,3,3", "strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1]")},
      {"depthwise, one row", "%x: float32[1,262144,128]",
       conv("128,1,31", "strides=[1] dilations=[1] before=[15] after=[15] groups=128")},
      {"pool, one row", "%x: float32[1,262144,128]",
       "%y = pool(%x) channels_last=true window=[64] strides=[1] dilations=[1] before=[0] after=[0]"},
      {"attention, 512K keys", "%q: float32[1,256,64], %k: float32[1,524288,64]",
       "%y = attention(%q, %k, %k)"},
      {"elementwise chain", "%x: float32[67108864]", "%t = tanh(%x)\n%e = erf(%t)\n%y = mul(%e, %x)"},
      {"transpose", "%x: float32[8192,8192]", "%y = transpose(%x) perm=[1,0]"},
      {"sum of one row", "%x: float32[134217728]", "%y = reduce(%x) axes=[0]"},
      {"sum down columns", "%x: float32[4194304,32]", "%y = reduce(%x) axes=[0]"},
      {"softmax of one row", "%x: float32[67108864]", "%y = softmax(%x) axis=0"},
      {"plain loop: cumsum", "%x: float32[67108864]", "%y = cumsum(%x) axis=0"},
  };
}

// Like an application that keeps its buffer, so that freeing it is no part of the time.
class KeptOutput final : public runtime::OutputSink {
 public:
  std::byte* provide(size_t, DType, std::span<const int64_t>, int64_t bytes) override {
    if (bytes > memory_.size()) memory_ = Memory(bytes);
    return memory_.data();
  }

 private:
  Memory memory_;
};

ir::Tensor filled(const ir::Value& input) {
  const int64_t count = ir::element_count(input.shape()).value();
  Memory memory(count * size_of(DType::f32));
  std::fill_n(reinterpret_cast<float*>(memory.data()), count, 0.25F);
  return {DType::f32, ir::to_ints(input.shape()), std::move(memory)};
}

class Trials {
 public:
  Trials(const std::shared_ptr<const runtime::Program>& program, const std::vector<ir::Tensor>& inputs,
         int threads)
      : pool_(threads), session_(program, pool_) {
    for (const ir::Tensor& input : inputs)
      inputs_.push_back({input.dtype(), input.shape(), input.bytes().data()});
  }

  /// Sorted. The first runs touch their pages for the first time, as a real first run does.
  std::vector<Milliseconds> latencies(std::mt19937& random) {
    std::vector<Milliseconds> found;
    for (Milliseconds latest = kLatestAbort; found.size() < kAborts;) {
      const Milliseconds delay = latest * std::uniform_real_distribution<>()(random);
      if (const std::optional<Milliseconds> latency = abort_after(delay)) {
        found.push_back(*latency);
      } else {
        latest = delay;
      }
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  // Nothing if the run ended first.
  std::optional<Milliseconds> abort_after(Milliseconds delay) {
    Signal signal;
    const Signal::Claim claim(&signal);
    const SignalScope scope(claim);
    Clock::time_point aborted;
    std::jthread aborter([&] {
      std::this_thread::sleep_for(delay);
      aborted = Clock::now();
      signal.abort();
    });
    try {
      session_.run(inputs_, output_);
      return std::nullopt;
    } catch (const Error& error) {
      const Clock::time_point ended = Clock::now();
      if (error.code() != ErrorCode::aborted) throw;
      aborter.join();
      return ended - aborted;
    }
  }

  ThreadPool pool_;
  runtime::Session session_;
  std::vector<host::ConstArray> inputs_;
  KeptOutput output_;
};

void measure_all() {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same moments each time.
  ThreadPool pool(0);
  const std::unique_ptr<backend::Backend> backend = cpu::make_backend();
  std::printf("Milliseconds from abort to return, median and worst of %d, on %s\n%-24s %17s %17s\n", kAborts,
              cpu::best_kernels().name, "", "1 thread", "2 threads");
  for (const Case& test : all_cases()) {
    ir::Graph graph = ir::parse(cat("graph (", test.inputs, ") {\n", test.body, "\nreturn %y }"));
    std::vector<ir::Tensor> inputs;
    for (const ir::Value* input : graph.inputs()) inputs.push_back(filled(*input));
    const auto program = compiler::compile(std::move(graph), *backend, pool, {.optimize = false});
    std::printf("%-24s", test.name);
    for (const int threads : {1, 2}) {
      const std::vector<Milliseconds> latencies = Trials(program, inputs, threads).latencies(random);
      std::printf(" %8.2f %8.2f", latencies[kAborts / 2].count(), latencies.back().count());
    }
    std::printf("\n");
  }
}

}  // namespace
}  // namespace sprat

int main() {
  try {
    sprat::measure_all();
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
