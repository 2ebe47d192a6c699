// Which passes over memory the CPU back end makes for a graph. The shared suite checks their results.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernel_sets.h"
#include "backends/graph_text.h"
#include "compiler/compile.h"
#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::cpu {
namespace {

using ::testing::ElementsAre;

std::unique_ptr<const backend::Context> compile(std::string_view text) {
  static const std::unique_ptr<backend::Backend> backend = make_backend();
  std::vector<ir::Graph> graphs;
  graphs.push_back(ir::parse(text));
  ThreadPool pool(1);
  return backend->compile(std::move(graphs), pool, backend::Precision::fp32);
}

std::vector<std::string> kernels_of(std::string_view text) {
  std::vector<std::string> kernels;
  for (const backend::StepInfo& step : compile(text)->part(0).bind({}, 1)->steps())
    kernels.push_back(step.kernel);
  return kernels;
}

std::string conv_3x3(int64_t side, int64_t channels, int64_t filters) {
  testing::GraphText graph;
  return graph.finish(
      {graph.node("conv strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] channels_last=true",
                  {graph.input({1, side, side, channels}), graph.constant({filters, channels, 3, 3})})});
}

TEST(CpuSteps, AProductTakesItsBiasActivationAndResidual) {
  EXPECT_THAT(kernels_of(R"(graph (%x: float32[5,8], %r: float32[5,4]) {
    %w = constant float32[8,4] random(1)
    %b = constant float32[1,4] random(2)
    %m = matmul(%x, %w)
    %s = add(%m, %b)
    %g = gelu(%s)
    %y = add(%r, %g)
    return %y })"),
              ElementsAre("matmul"));
}

TEST(CpuSteps, AProductThatIsAlsoAnOutputKeepsItsValue) {
  EXPECT_THAT(kernels_of(R"(graph (%x: float32[5,8]) {
    %w = constant float32[8,4] random(1)
    %m = matmul(%x, %w)
    %y = clamp(%m) low=0
    return %m, %y })"),
              ElementsAre("matmul", "clamp"));
}

TEST(CpuSteps, ALargeMobileBlockNeverHoldsItsWidePicture) {
  constexpr std::string_view kBlock = R"(graph (%x: float32[1,56,56,8]) {
    %w = constant float32[96,8,1,1] random(1)
    %d = constant float32[96,1,3,3] random(2)
    %wide = conv(%x, %w) strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] channels_last=true
    %active = hard_swish(%wide)
    %y = conv(%active, %d) groups=96 strides=[2,2] dilations=[1,1] before=[1,1] after=[1,1] channels_last=true
    return %y })";
  EXPECT_THAT(kernels_of(kBlock), ElementsAre("conv+depthwise"));
  EXPECT_LT(compile(kBlock)->part(0).bind({}, 1)->workspace_bytes(), 4 * 56 * 96 * sizeof(float));
}

TEST(CpuSteps, OnlyALongSequenceTakesWinogradsWay) {
  const auto convolution = [](int64_t length) {
    testing::GraphText g;
    return g.finish({g.node("conv strides=[1] dilations=[5] before=[0] after=[0] channels_last=true",
                            {g.input({1, length, 25}), g.constant({20, 25, 7})})});
  };
  EXPECT_THAT(kernels_of(convolution(500)), ElementsAre("winograd_line"));
  EXPECT_THAT(kernels_of(convolution(100)), ElementsAre("conv"));
}

TEST(CpuSteps, APlanIsReboundOnlyWhileItsCallsKeepTheirForm) {
  const auto context = compile(R"(graph (%x: float32[1,16], %past: float32[s0,16]) {
    %w = constant float32[16,16] random(1)
    %q = matmul(%x, %w)  %t = tanh(%x)  %k = matmul(%t, %w)
    %keys = concat(%past, %k) axis=0
    %a = attention(%q, %keys, %keys)
    %h = matmul(%a, %w)  %n = softmax(%h) axis=1  %y = matmul(%n, %w)
    return %y, %keys })");
  const auto with_past = [](int64_t rows) {
    ir::Bindings sizes;
    sizes.set({0}, rows);
    return sizes;
  };
  const auto bound = context->part(0).bind(with_past(3), 1);
  ASSERT_TRUE(bound->rebind(with_past(700)));
  EXPECT_EQ(bound->workspace_bytes(), context->part(0).bind(with_past(700), 1)->workspace_bytes());
  EXPECT_FALSE(bound->rebind(with_past(0)));
}

TEST(CpuSteps, AChainIsOnePassButABroadcastOperandIsComputedOnce) {
  EXPECT_THAT(kernels_of(R"(graph (%x: float32[64,8], %r: float32[1,8]) {
    %e = exp(%r)
    %a = add(%x, %e)
    %t = tanh(%a)
    %y = mul(%a, %t)
    return %y })"),
              ElementsAre("exp", "add+tanh+mul"));
}

TEST(CpuSteps, SplittingAndMergingHeadsCopiesNothing) {
  EXPECT_THAT(kernels_of(R"(graph (%x: float32[2,10,96]) {
    %h = reshape(%x) shape=[2,10,12,8]
    %t = transpose(%h) perm=[0,2,1,3]
    %q = slice(%t) starts=[0,0,0,0] sizes=[2,4,10,8] steps=[1,1,1,1]
    %k = slice(%t) starts=[0,4,0,0] sizes=[2,4,10,8] steps=[1,1,1,1]
    %v = slice(%t) starts=[0,8,0,0] sizes=[2,4,10,8] steps=[1,1,1,1]
    %a = attention(%q, %k, %v)
    %m = transpose(%a) perm=[0,2,1,3]
    %y = reshape(%m) shape=[2,10,32]
    return %y })"),
              ElementsAre("attention"));
}

TEST(CpuSteps, AnInstanceNormAndAChainFollowTheOrderOfTheirInput) {
  EXPECT_THAT(kernels_of(R"(graph (%x: float32[1,50,32], %gain: float32[1,32,1]) {
    %t = transpose(%x) perm=[0,2,1]
    %n = normalize(%t, %gain) axes=[2]
    %s = sin(%n)
    %y = transpose(%s) perm=[0,2,1]
    return %y })"),
              ElementsAre("normalize", "mul+sin"));
}

TEST(CpuSteps, HalfPrecisionStaysOffThePlainLoops) {
  constexpr auto kLayer = R"(graph (%x: float16[7,33]) {
    %w = constant float16[33,19] random(1)
    %m = matmul(%x, %w)
    %g = gelu(%m)
    %y = softmax(%g) axis=1
    return %y })";
  ThreadPool pool(1);
  const auto backend = make_backend();
  const auto program = compiler::compile(ir::parse(kLayer), *backend, pool);
  for (const backend::StepInfo& step : program->parts()[0].part->bind({}, 1)->steps()) {
    EXPECT_FALSE(step.reference) << step.kernel;
  }
  const std::vector<ir::Tensor> inputs = testing::random_inputs(ir::parse(kLayer));
  EXPECT_TRUE(testing::close(runtime::Session(program, pool).run(inputs),
                             testing::interpret(ir::parse(kLayer), inputs), 1e-2));
}

TEST(CpuSteps, CopiesOfADequantizeRunOnce) {
  EXPECT_THAT(kernels_of(R"(graph (%i: int8[8], %s: float32[], %z: int8[]) {
    %a = dequantize(%i, %s, %z)  %t = tanh(%a)  %b = dequantize(%i, %s, %z)  %sum = add(%t, %b)
    %y = quantize(%sum, %s, %z)  return %y })"),
              ElementsAre("dequantize+tanh+add+quantize"));
}

TEST(CpuSteps, DequantizedWeightsSuitTheDepthwiseKernel) {
  EXPECT_THAT(kernels_of(R"(graph (%x: float32[1,9,20], %s: float32[], %z: int8[]) {
    %w = constant int8[20,1,3] random(1)  %d = dequantize(%w, %s, %z)
    %y = conv(%x, %d) strides=[1] dilations=[1] before=[1] after=[1] groups=20 channels_last=true
    return %y })"),
              ::testing::Contains("depthwise"));
}

TEST(CpuSteps, AttentionsMemoryGrowsLinearly) {
  const auto context = compile("graph (%x: float32[1,s0,64]) { %y = attention(%x, %x, %x)  return %y }");
  const auto workspace = [&](int64_t length) {
    ir::Bindings sizes;
    sizes.set({0}, length);
    return context->part(0).bind(sizes, 2)->workspace_bytes();
  };
  EXPECT_LE(workspace(10'000), 10 * workspace(1'000));
}

TEST(CpuSteps, WinogradIsChosenWhereItRepaysItsTransformsAndWeights) {
  EXPECT_THAT(kernels_of(conv_3x3(40, 48, 48)), ElementsAre("winograd4"));
  EXPECT_THAT(kernels_of(conv_3x3(6, 200, 200)), ElementsAre("winograd2"));
  EXPECT_THAT(kernels_of(conv_3x3(40, 3, 16)), ElementsAre("pad", "copy", "conv"));
  EXPECT_THAT(kernels_of(conv_3x3(2, 200, 200)), ElementsAre("pad", "copy", "conv"));
}

TEST(CpuSteps, WinogradKeepsAnInfinityOrNaNWithinItsWindows) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const auto& [side, channels, kernel] :
       {std::tuple(12, 40, "winograd4"), std::tuple(6, 150, "winograd2")}) {
    const std::string text = conv_3x3(side, channels, channels - 5);
    ASSERT_THAT(kernels_of(text), ElementsAre(kernel));
    const ir::Tensor random = testing::random_inputs(ir::parse(text))[0];
    std::vector<float> values(random.elements<float>().begin(), random.elements<float>().end());
    values[3] = kInfinity;
    values[(2 * side + 4) * channels + 17] = -kInfinity;
    values.back() = std::nanf("");
    const std::vector<ir::Tensor> inputs = {ir::Tensor::of(random.shape(), values)};
    const std::vector<ir::Tensor> expected = testing::interpret(ir::parse(text), inputs);
    for (const KernelSet* kernels : testing::kernel_sets()) {
      ThreadPool pool(1);
      const auto backend = make_backend(*kernels);
      runtime::Session session(compiler::compile(ir::parse(text), *backend, pool), pool);
      EXPECT_TRUE(testing::close(session.run(inputs), expected)) << kernels->name << " " << kernel;
    }
  }
}

}  // namespace
}  // namespace sprat::cpu
