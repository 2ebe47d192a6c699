// A signal ends compiles and runs, however large their operators are.
#include "backends/cpu/cpu_backend.h"
#include "base/signal.h"
#include "compiler/model.h"
#include "harness/interpret.h"
#include "runtime/fixture.h"

namespace sprat::testing {
namespace {

using ::testing::StartsWith;

template <class Work>
std::string error_under(Signal& signal, const Work& work) {
  return error_of([&] {
    const Signal::Claim claim(&signal);
    const SignalScope scope(claim);
    work();
  });
}

TEST(Cancel, NothingRunsOnceTheSignalIsDue) {
  Spied model("graph (%x: float32[s0]) {\n %y = neg(%x)\n return %y }");
  Signal signal;
  signal.abort();
  EXPECT_THAT(error_under(signal, [&] { model.session.run(literals({"float32[1] {2}"})); }),
              StartsWith("aborted"));
  EXPECT_EQ(model.backend.seen.binds, 0);
  EXPECT_TRUE(model.gives({"float32[1] {2}"}, {"float32[1] {-2}"}));
}

TEST(Cancel, ATimeoutEndsAnEmptyEndlessLoop) {
  Spied model(R"(graph (%most: int64[], %x: int32[]) {
    %yes = constant bool[] {1}
    %y = loop(%most, %yes, %x) shapes=[[]] carried=1 graph (%i: int64[], %v: int32[]) {
      %on = constant bool[] {1}
      return %on, %v
    }
    return %y
  })");
  Signal signal;
  signal.set_timeout(std::chrono::milliseconds(5));
  const Tensors endless = literals({"int64[] {9223372036854775807}", "int32[] {7}"});
  EXPECT_THAT(error_under(signal, [&] { model.session.run(endless); }), StartsWith("timed_out"));
  model.session.trim();
  EXPECT_TRUE(model.gives({"int64[] {3}", "int32[] {7}"}, {"int32[] {7}"}));
}

TEST(Cancel, ACompileEndsAfterWhicheverPassItIsAbortedIn) {
  const ir::Graph graph = ir::parse(
      "graph (%x: float32[2]) {\n %c = constant float32[2] {1, 2}\n %e = exp(%c)\n %y = add(%x, %e)\n return "
      "%y }");
  ThreadPool pool(1);
  for (int last = 1;; ++last) {
    const SpyBackend backend;
    Signal signal;
    int passes = 0;
    const compiler::CompileOptions options = {.after_pass = [&](std::string_view, const ir::Graph&) {
      if (++passes == last) signal.abort();
    }};
    const std::string error =
        error_under(signal, [&] { compiler::compile(graph.clone(), backend, pool, options); });
    if (passes < last) {
      EXPECT_GT(passes, 0) << error;
      break;
    }
    EXPECT_THAT(error, StartsWith("aborted"));
    EXPECT_EQ(passes, last);
    EXPECT_EQ(backend.seen.compiles, 0);
  }
}

TEST(Cancel, ALoadThatTimesOutAnywhereSaysSo) {
  const std::string path = SPRAT_ROOT "/fuzz/seeds/onnx/encoder";
  const auto load = [&] {
    const compiler::Model model(onnx::Source{map_file(path), path}, {.settings = {.threads = 1}});
  };
  Signal signal;
  int timeouts = 0;
  for (std::chrono::nanoseconds timeout(1);;
       timeout += timeout / 8 + std::chrono::microseconds(1), ++timeouts) {
    signal.set_timeout(timeout);
    const std::string error = error_under(signal, load);
    if (error == "no error") break;
    ASSERT_THAT(error, StartsWith("timed_out"));
  }
  EXPECT_GT(timeouts, 0);
}

ir::Graph graph_of(std::string_view inputs, std::string_view body) {
  return ir::parse(cat("graph (", inputs, ") {\n", body, "\nreturn %y }"));
}

Tensors zeros_for(const ir::Graph& graph) {
  Tensors tensors;
  for (const ir::Value* input : graph.inputs()) {
    const ir::Ints shape = ir::to_ints(input->shape());
    const std::vector<std::byte> zeros(ir::element_count(input->shape()).value() * size_of(input->dtype()));
    tensors.push_back(ir::Tensor::copy_of(input->dtype(), shape, zeros));
  }
  return tensors;
}

struct LongCase {
  std::string_view inputs;
  std::string_view body;
};

TEST(Cancel, EachPlainLoopHearsTheSignal) {
  constexpr LongCase kCases[] = {
      {"%x: float32[50000]", "%y = exp(%x)"},
      {"%x: float32[50000]", "%y = reduce(%x) axes=[0]"},
      {"%x: float32[50000]", "%y = arg_reduce(%x) axis=0"},
      {"%x: float32[50000]", "%y = cumsum(%x) axis=0"},
      {"%x: float32[1]", "%y = broadcast(%x) shape=[50000]"},
      {"%x: float32[500000]", "%y = reshape(%x) shape=[2,250000]"},
      {"%x: float32[25000,2]", "%y = transpose(%x) perm=[1,0]"},
      {"%x: float32[2], %f: float32[]", "%y = pad(%x, %f) before=[50000] after=[0] mode=edge"},
      {"%x: float32[2], %i: int32[50000]", "%y = gather(%x, %i)"},
      {"%x: float32[2], %i: int32[50000]", "%y = gather_elements(%x, %i)"},
      {"%x: float32[2], %i: int32[50000,1]", "%y = gather_nd(%x, %i)"},
      {"%x: float32[2], %i: int32[50000,1], %u: float32[50000]", "%y = scatter_nd(%x, %i, %u)"},
      {"%a: float32[2,9000], %b: float32[9000,2]", "%y = matmul(%a, %b)"},
      {"%x: float32[1,1,300], %w: float32[1,1,150]",
       "%y = conv(%x, %w) strides=[1] dilations=[1] before=[0] after=[0]"},
      {"%x: float32[1,1,300]", "%y = pool(%x) window=[150] strides=[1] dilations=[1] before=[0] after=[0]"},
  };
  Signal signal;
  signal.abort();
  for (const auto& [inputs, body] : kCases) {
    const ir::Graph graph = graph_of(inputs, body);
    const ir::Node& node = *graph.nodes().back();
    const Tensors tensors = zeros_for(graph);
    std::vector<host::ConstArray> arrays;
    for (const ir::Tensor& tensor : tensors) arrays.push_back(view_of(tensor));
    const ir::Ints shape = ir::to_ints(node.output()->shape());
    const Memory result(ir::element_count(node.output()->shape()).value() * sizeof(int64_t));
    const host::Array output = {node.output()->dtype(), shape, result.data()};
    EXPECT_THAT(error_under(signal, [&] { host::evaluate(node.op(), node.attributes(), arrays, output); }),
                StartsWith("aborted"))
        << body;
  }
}

// The real kernels, of which the first call aborts the signal. They count the work that they are given from
// then on, in multiply-adds or elements.
struct Tripwire {
  static inline Signal signal;
  static inline std::atomic<int64_t> work;

  static void trip(int64_t amount) {
    signal.abort();
    work += amount;
  }

  static cpu::KernelSet kernels() {
    cpu::KernelSet set = cpu::best_kernels();
    set.multiply = [](const cpu::ProductBlock& block) {
      trip(block.rows * block.columns * (block.segments * block.depth + kWorkOfAStore));
      cpu::best_kernels().multiply(block);
    };
    set.dot = [](const cpu::ProductBlock& block) {
      trip(block.rows * block.columns * block.depth * kWorkOfAStore);
      cpu::best_kernels().dot(block);
    };
    set.depthwise = [](const cpu::DepthwiseRow& row) {
      trip(row.output_width * row.channels * kWorkOfAStore);
      cpu::best_kernels().depthwise(row);
    };
    set.fold_columns = [](const cpu::FoldColumns& job) {
      trip(job.columns * job.counts[0] * job.counts[1] * job.counts[2] * kWorkOfAStore);
      cpu::best_kernels().fold_columns(job);
    };
    set.transpose = [](const void* from, int64_t from_stride, int64_t rows, int64_t columns, void* to,
                       int64_t to_stride) {
      trip(rows * columns * kWorkOfAStore);
      cpu::best_kernels().transpose(from, from_stride, rows, columns, to, to_stride);
    };
    set.map.tanh = [](const cpu::MapBlock& block) {
      trip(block.rows * block.columns * kWorkOfAStore);
      cpu::best_kernels().map.tanh(block);
    };
    return set;
  }

  static constexpr int64_t kWorkOfAStore = 32;
};

TEST(Cancel, EachThreadDoesLittleAfterAnAbortAndTheSessionStillWorks) {
  // About a millisecond. Each case has several times as much.
  constexpr int64_t kMostWork = 20'000'000;
  constexpr LongCase kCases[] = {
      {"%a: float32[512,512], %b: float32[512,512]", "%y = matmul(%a, %b)"},
      {"%a: float32[200,20000], %b: float32[20000,16]", "%y = matmul(%a, %b)"},
      {"%a: float32[200,1], %b: float32[1,12000]", "%y = matmul(%a, %b)"},
      {"%a: float32[1,16], %b: float32[200000,16]", "%y = matmul(%a, %b) transpose_b=true"},
      {"%a: float32[1,150000], %b: float32[16,150000]", "%y = matmul(%a, %b) transpose_b=true"},
      {"%x: float32[1,64,64,64]",
       "%w = constant float32[64,64,3,3] random(1)\n%y = conv(%x, %w) strides=[1,1] dilations=[1,1] "
       "before=[1,1] after=[1,1] channels_last=true"},
      {"%x: float32[1,150000,16]",
       "%w = constant float32[16,1,3] random(1)\n%y = conv(%x, %w) strides=[1] dilations=[1] before=[1] "
       "after=[1] groups=16 channels_last=true"},
      {"%x: float32[1,20000,16]",
       "%y = pool(%x) window=[8] strides=[1] dilations=[1] before=[0] after=[0] channels_last=true"},
      {"%q: float32[1,5,16], %k: float32[1,150000,16]", "%y = attention(%q, %k, %k)"},
      {"%x: float32[2400000]", "%y = tanh(%x)"},
      {"%x: float32[1500,1600]", "%y = transpose(%x) perm=[1,0]"},
  };
  const cpu::KernelSet kernels = Tripwire::kernels();
  const std::unique_ptr<backend::Backend> backend = cpu::make_backend(kernels);
  for (const auto& [declarations, body] : kCases) {
    const ir::Graph graph = graph_of(declarations, body);
    const Tensors inputs = zeros_for(graph);
    for (const int threads : {1, 2}) {
      SCOPED_TRACE(cat(declarations, " ", body, " on ", threads));
      ThreadPool pool(threads);
      runtime::Session session(compiler::compile(graph.clone(), *backend, pool, {.optimize = false}), pool);
      Tripwire::signal.reset();
      Tripwire::work = 0;
      EXPECT_THAT(error_under(Tripwire::signal, [&] { session.run(inputs); }), StartsWith("aborted"));
      EXPECT_LE(Tripwire::work, threads * kMostWork);
      if (threads > 1) continue;
      session.run(inputs);
      EXPECT_GT(Tripwire::work, 2 * kMostWork);
    }
  }
}

TEST(Cancel, KernelsLeaveALongRowUndone) {
  constexpr int64_t kLength = 1 << 18;
  constexpr float kUntouched = 7;
  const std::vector<float> ones(kLength, 1);
  std::vector<float> scratch(1 << 16);
  Signal signal;
  signal.abort();
  const Signal::Claim claim(&signal);
  for (const cpu::KernelSet* kernels : cpu::runnable_kernels()) {
    const TaskScope scope(&signal);
    std::vector<float> y(kLength, kUntouched);
    kernels->softmax(ones.data(), y.data(), 1, kLength, false);
    kernels->normalize({.input = ones.data(), .output = y.data(), .rows = 1, .length = kLength});
    kernels->fold_columns({.input = ones.data(),
                           .counts = {1, 1, kLength},
                           .strides = {0, 0, 1},
                           .output = &y.back(),
                           .columns = 1});
    kernels->attend({.queries = 1,
                     .keys = kLength,
                     .depth = 1,
                     .value_depth = 1,
                     .q = ones.data(),
                     .k = ones.data(),
                     .v = ones.data(),
                     .output = &y.back(),
                     .scratch = scratch.data()});
    EXPECT_EQ(y.back(), kUntouched) << kernels->name;
    // Were it to finish, it would divide this sum of ones by their count.
    float sums[cpu::kPanel] = {};
    kernels->attend_rows({.queries = 1,
                          .keys = kLength,
                          .depth = 1,
                          .value_depth = cpu::kPanel,
                          .q = ones.data(),
                          .k = ones.data(),
                          .v = ones.data(),
                          .output = sums,
                          .scratch = scratch.data()});
    EXPECT_EQ(sums[0], cpu::kKeysBetweenPolls) << kernels->name;
    kernels->fold_rows(cpu::Fold::sum, ones.data(), 1, kLength, 1, y.data());
    EXPECT_LT(y[0], kLength) << kernels->name;
  }
}

// Sizes just above those at which work is cut for a signal's sake.
TEST(Cancel, WorkThatIsCutForTheSignalIsStillRight) {
  constexpr LongCase kCases[] = {
      {"%a: float32[1,17000], %b: float32[17000,19]", "%p = matmul(%a, %b)\n%y = clamp(%p) low=0"},
      {"%a: float32[3,9000], %b: float32[5,9000]", "%y = matmul(%a, %b) transpose_b=true"},
      {"%x: float32[1,10,8200]",
       "%w = constant float32[3,8200,2] random(1)\n%b = constant float32[3] random(2)\n%c = conv(%x, %w, %b) "
       "strides=[1] dilations=[2] before=[0] after=[0] channels_last=true\n%y = clamp(%c) low=0"},
      {"%x: float32[1,40001,16], %r: float32[1,20001,16]",
       "%w = constant float32[16,1,3] random(1)\n%c = conv(%x, %w) strides=[2] dilations=[1] before=[1] "
       "after=[1] groups=16 channels_last=true\n%y = add(%c, %r)"},
      {"%q: float32[2,3,5], %k: float32[2,2100,5], %v: float32[2,2100,6]", "%y = attention(%q, %k, %v)"},
      {"%q: float32[1,1,2], %k: float32[1,33000,2]", "%y = attention(%q, %k, %k)"},
      {"%x: float32[1,131101]", "%y = softmax(%x) axis=1"},
      {"%x: float32[1,131101], %s: float32[1,131101]", "%y = normalize(%x, %s) axes=[1] epsilon=1e-5"},
      {"%x: float32[2,131101]", "%y = reduce(%x) axes=[1]"},
      {"%x: float32[2100,67]", "%y = reduce(%x) axes=[0]"},
      {"%x: float32[2,260000]", "%i = constant int32[1] {1}\n%y = gather(%x, %i)"},
  };
  ThreadPool pool(2);
  Signal signal;
  const std::unique_ptr<backend::Backend> backend = cpu::make_backend();
  for (const auto& [declarations, body] : kCases) {
    const ir::Graph graph = graph_of(declarations, body);
    const Tensors inputs = random_inputs(graph);
    runtime::Session session(compiler::compile(graph.clone(), *backend, pool, {.optimize = false}), pool);
    Tensors outputs;
    EXPECT_EQ(error_under(signal, [&] { outputs = session.run(inputs); }), "no error");
    EXPECT_TRUE(close(outputs, interpret(graph, inputs), 1e-4)) << body;
  }
}

}  // namespace
}  // namespace sprat::testing
