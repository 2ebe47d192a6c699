// The device layer on Qualcomm's real libraries. Each run goes through a saved binary.
#include <thread>

#include "backends/qnn/emulator.h"
#include "backends/qnn/specs.h"
#include "base/signal.h"

namespace sprat::testing {
namespace {

using qnn::Role;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using QnnDevice = OnEmulator;

ir::Tensor plain_product(const ir::Tensor& x, const ir::Tensor& weight) {
  const int64_t rows = x.shape()[0], depth = x.shape()[1], columns = weight.shape()[0];
  std::vector<double> sums(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      sums[i] += x.number_at(i / columns * depth + k) * weight.number_at(i % columns * depth + k);
    }
  }
  if (x.dtype() == DType::f32)
    return ir::Tensor::of({rows, columns}, std::vector<float>(sums.begin(), sums.end()));
  return ir::Tensor::of({rows, columns}, std::vector<Float16>(sums.begin(), sums.end()));
}

::testing::AssertionResult multiplies(const qnn::NpuGraph& graph, const ir::Tensor& weight,
                                      uint64_t seed = 1) {
  const ir::Tensor x = random_tensor(weight.dtype(), graph.inputs()[0].shape, seed);
  return close(run_by_name(graph, {{"x", x}}).at("y"), plain_product(x, weight), 4e-3);
}

ir::Tensor small_weight(DType dtype = DType::f16) { return random_tensor(dtype, {8, 16}, 2); }

std::vector<std::byte> small_binary(const qnn::Npu& npu) {
  return npu.compile(std::array{product_spec("g", 3, small_weight())});
}

TEST_F(QnnDevice, IsTheTestedRelease) { EXPECT_EQ(open_npu()->version(), "2.51.0"); }

TEST_F(QnnDevice, MultipliesHalvesAndFloats) {
  const auto npu = open_npu();
  for (const DType dtype : {DType::f16, DType::f32}) {
    const qnn::GraphSpec spec = product_spec("g", 3, small_weight(dtype));
    EXPECT_EQ(npu->refusal(spec, spec.ops[0]), std::nullopt);
    const std::vector binary = npu->compile({&spec, 1});
    const auto context = npu->load(binary, false);
    EXPECT_EQ(context->graph("other"), nullptr);
    EXPECT_EQ(context->graph("g")->outputs()[0].dtype, dtype);
    EXPECT_TRUE(multiplies(*context->graph("g"), small_weight(dtype)));
  }
}

TEST_F(QnnDevice, MultipliesIntegersWithAScaleForEachChannel) {
  qnn::GraphSpec spec = product_spec("g", 1, ir::Tensor::of<int8_t>({2, 4}, {1, 2, 3, 4, -4, -3, -2, -1}));
  spec.tensors[0].dtype = spec.tensors[2].dtype = DType::u8;
  spec.tensors[0].quantization = {{0.5F}, {10}};
  spec.tensors[1].quantization = {{1.0F, 2.0F}, {0, 0}, 0};
  spec.tensors[2].quantization = {{1.0F}, {100}};
  const auto npu = open_npu();
  const std::vector binary = npu->compile({&spec, 1});
  const auto context = npu->load(binary, false);
  const qnn::NpuGraph& graph = *context->graph("g");
  EXPECT_EQ(graph.inputs()[0].quantization, spec.tensors[0].quantization);
  // x is 1, 2, 3, -1, so y is 10 and 2 * -15.
  EXPECT_TRUE(identical(run_by_name(graph, {{"x", ir::Tensor::of<uint8_t>({1, 4}, {12, 14, 16, 8})}}).at("y"),
                        ir::Tensor::of<uint8_t>({1, 2}, {110, 70})));
}

TEST_F(QnnDevice, TakesActivationsOfSixteenBits) {
  const qnn::GraphSpec spec = {"g",
                               {{"x", Role::input, DType::u16, {2}, qnn::Quantization{{0.5F}, {30000}}},
                                {"y", Role::output, DType::u16, {2}, qnn::Quantization{{1.0F}, {1000}}}},
                               {{"twice", "ElementWiseAdd", {0, 0}, {1}}}};
  const auto npu = open_npu();
  const std::vector binary = npu->compile({&spec, 1});
  const NamedTensors results = run_by_name(*npu->load(binary, false)->graph("g"),
                                           {{"x", ir::Tensor::of<uint16_t>({2}, {29500, 34000})}});
  EXPECT_TRUE(identical(results.at("y"), ir::Tensor::of<uint16_t>({2}, {500, 5000})));
}

TEST_F(QnnDevice, TakesParametersAndBindsPortsByName) {
  const qnn::GraphSpec spec = {
      "g",
      {{"b", Role::input, DType::f32, {2, 3}},
       {"a", Role::input, DType::f32, {2, 3}},
       {"less", Role::inner, DType::f32, {2, 3}},
       {"turned", Role::output, DType::f32, {3, 2}},
       {"clamped", Role::output, DType::f32, {2, 3}},
       {"sums", Role::output, DType::f32, {2, 1}}},
      {{"subtract", "ElementWiseSubtract", {1, 0}, {2}},
       {"turn", "Transpose", {2}, {3}, {{"perm", ir::Tensor::of<uint32_t>({2}, {1, 0})}}},
       {"clamp", "ReluMinMax", {2}, {4}, {{"min_value", 1.5F}, {"max_value", 4.0F}}},
       {"sum", "ReduceSum", {2}, {5}, {{"axes", ir::Tensor::of<uint32_t>({1}, {1})}, {"keep_dims", true}}}}};
  const auto npu = open_npu();
  for (const qnn::OpSpec& op : spec.ops) EXPECT_EQ(npu->refusal(spec, op), std::nullopt);
  const std::vector binary = npu->compile({&spec, 1});
  const NamedTensors results = run_by_name(*npu->load(binary, false)->graph("g"),
                                           {{"a", ir::Tensor::of<float>({2, 3}, {2, 3, 4, 5, 6, 7})},
                                            {"b", ir::Tensor::of<float>({2, 3}, {1, 1, 1, 1, 1, 1})}});
  EXPECT_TRUE(close(results.at("turned"), ir::Tensor::of<float>({3, 2}, {1, 4, 2, 5, 3, 6}), 1e-3));
  EXPECT_TRUE(close(results.at("clamped"), ir::Tensor::of<float>({2, 3}, {1.5, 2, 3, 4, 4, 4}), 1e-3));
  EXPECT_TRUE(close(results.at("sums"), ir::Tensor::of<float>({2, 1}, {6, 15}), 1e-3));
}

TEST_F(QnnDevice, RefusesWithTheValidatorsReason) {
  const auto npu = open_npu();
  const ir::Ints shape = {2, 2, 2, 2, 2, 2};
  qnn::GraphSpec spec = {"g",
                         {{"x", Role::input, DType::f16, shape}, {"y", Role::output, DType::f16, shape}},
                         {{"op", "Tanh", {0}, {1}, {}, "Tanh \"act\""}}};
  EXPECT_THAT(npu->refusal(spec, spec.ops[0]).value_or("taken"), ::testing::EndsWith("has incorrect Rank 6"));
  EXPECT_THAT(error_of([&] {
                npu->compile({&spec, 1});
              }),
              StartsWith("unsupported: Tanh \"act\": QNN refuses its Tanh: "));
  spec.tensors[0].dtype = DType::bf16;
  EXPECT_EQ(npu->refusal(spec, spec.ops[0]), "QNN has no bfloat16");
  spec.tensors[0].shape = {0};
  EXPECT_THAT(npu->refusal(spec, spec.ops[0]).value_or("taken"), HasSubstr("empty"));
}

TEST_F(QnnDevice, HoldsSeveralGraphsInOneContextAndRunsThemFromSeveralThreads) {
  const ir::Tensor other = random_tensor(DType::f16, {4, 32}, 3);
  const auto npu = open_npu();
  const std::vector binary =
      npu->compile(std::array{product_spec("first", 3, small_weight()), product_spec("second", 5, other)});
  const auto context = npu->load(binary, false);
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed] {
      for (int run = 0; run < 5; ++run) {
        EXPECT_TRUE(multiplies(*context->graph("first"), small_weight(), seed));
        EXPECT_TRUE(multiplies(*context->graph("second"), other, seed));
      }
    });
  }
}

TEST_F(QnnDevice, SharedWeightsAreStoredOnce) {
  const ir::Tensor weight = random_tensor(DType::f16, {512, 1024}, 4);
  const std::array specs = {product_spec("one", 1, weight), product_spec("four", 4, weight)};
  const size_t bytes = weight.bytes().size();
  EXPECT_GT(open_npu()->compile(specs).size(), 2 * bytes);
  const auto npu = open_npu("qnn:share_weights");
  const std::vector shared = npu->compile(specs);
  EXPECT_LT(shared.size(), bytes * 3 / 2);
  EXPECT_THAT(error_of([&] { npu->load(shared, false); }),
              AllOf(StartsWith("other_device"), HasSubstr("without share_weights")));
}

TEST_F(QnnDevice, CompilesForEverySocWhileOthersAreOpen) {
  std::vector<std::unique_ptr<const qnn::Npu>> npus;
  for (const qnn::Soc& soc : qnn::known_socs()) npus.push_back(open_npu(cat("qnn:soc=", soc.name)));
  const qnn::Quantization step = {{1.0F}, {0}};
  const qnn::GraphSpec spec = {
      "g",
      {{"x", Role::input, DType::u8, {4}, step}, {"y", Role::output, DType::u8, {4}, step}},
      {{"twice", "ElementWiseAdd", {0, 0}, {1}}}};
  for (const auto& npu : npus) {
    const std::vector binary = npu->compile({&spec, 1});
    // A load checks the SoC that QNN wrote into the binary.
    const auto context = npu->load(binary, false);
    EXPECT_TRUE(identical(
        run_by_name(*context->graph("g"), {{"x", ir::Tensor::of<uint8_t>({4}, {1, 2, 3, 4})}}).at("y"),
        ir::Tensor::of<uint8_t>({4}, {2, 4, 6, 8})));
  }
}

TEST_F(QnnDevice, ValidatesAndCompilesForItsOwnSocWhicheverWasOpenedLast) {
  const qnn::GraphSpec spec = product_spec("g", 3, small_weight());
  const auto with_halves = open_npu();
  const auto without = open_npu("qnn:soc=SXR1230P");
  const std::jthread other([&] {
    for (int round = 0; round < 20; ++round) {
      EXPECT_EQ(without->refusal(spec, spec.ops[0]), "The SocModel doesn't support FP16");
    }
  });
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(with_halves->refusal(spec, spec.ops[0]), std::nullopt);
    const std::vector binary = with_halves->compile({&spec, 1});
    EXPECT_TRUE(multiplies(*with_halves->load(binary, false)->graph("g"), small_weight()));
  }
}

TEST_F(QnnDevice, CompilesAndLoadsOnSeveralThreads) {
  const auto npu = open_npu();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&] {
      for (int round = 0; round < 4; ++round) {
        const std::vector binary = small_binary(*npu);
        EXPECT_TRUE(multiplies(*npu->load(binary, false)->graph("g"), small_weight()));
      }
    });
  }
}

TEST_F(QnnDevice, ABinaryOfAnotherSocHasItsOwnStatus) {
  const std::vector binary = small_binary(*open_npu("qnn:soc=SM8750"));
  EXPECT_EQ(error_of([&] { open_npu()->load(binary, false); }),
            "other_device: the binary was compiled for SM8750, not SM8650; compile the model again with "
            "qnn:soc=SM8650");
}

TEST_F(QnnDevice, ADamagedBinaryHasItsOwnStatus) {
  const auto npu = open_npu();
  const std::vector binary = small_binary(*npu);
  const std::vector noise(binary.size(), std::byte{0x5A});
  for (const std::span<const std::byte> damaged :
       {std::span(noise), std::span(binary).first(0), std::span(binary).first(40),
        std::span(binary).first(binary.size() / 2)}) {
    EXPECT_THAT(error_of([&] { npu->load(damaged, false); }), StartsWith("damaged_binary: "))
        << damaged.size();
  }
  EXPECT_TRUE(multiplies(*npu->load(binary, false)->graph("g"), small_weight()));
}

TEST_F(QnnDevice, LoadsAfterAnUnloadWithOneBackendAndDeviceEachTime) {
  const std::vector binary = small_binary(*open_npu());
  const qnn::HandleCounts before = qnn::handle_counts();
  for (int round = 1; round <= 3; ++round) {
    {
      const auto npu = open_npu();
      for (const bool in_place : {false, true, false}) {
        EXPECT_TRUE(multiplies(*npu->load(binary, in_place)->graph("g"), small_weight()));
      }
      EXPECT_EQ(qnn::handle_counts().devices_freed, before.devices_freed + round - 1);
    }
    const qnn::HandleCounts now = qnn::handle_counts();
    EXPECT_EQ(now.backends_created, before.backends_created + round);
    EXPECT_EQ(now.backends_freed, before.backends_freed + round);
    EXPECT_EQ(now.devices_created, before.devices_created + round);
    EXPECT_EQ(now.devices_freed, before.devices_freed + round);
  }
}

TEST_F(QnnDevice, OutlivesAnotherThatIsClosed) {
  auto first = open_npu();
  const auto second = open_npu("qnn:priority=low");
  const std::vector binary = small_binary(*first);
  const auto context = second->load(binary, false);
  first.reset();
  EXPECT_TRUE(multiplies(*context->graph("g"), small_weight()));
  qnn::GraphSpec spec = product_spec("g", 3, small_weight());
  spec.tensors[0].dtype = DType::i32;
  EXPECT_THAT(second->refusal(spec, spec.ops[0]).value_or("taken"), HasSubstr("INT_32"));
}

TEST_F(QnnDevice, TakesItsOptions) {
  const auto npu = open_npu("qnn:performance=burst:vtcm=2:priority=high");
  const std::vector binary = small_binary(*npu);
  EXPECT_TRUE(multiplies(*npu->load(binary, false)->graph("g"), small_weight()));
}

TEST_F(QnnDevice, CutsWorkIntoMorePiecesWithLessVtcm) {
  const std::array specs = {product_spec("g", 1024, random_tensor(DType::f16, {2048, 1024}, 4))};
  EXPECT_GT(open_npu("qnn:vtcm=1")->compile(specs).size(), open_npu("qnn:vtcm=8")->compile(specs).size());
}

TEST_F(QnnDevice, GivesTheTimeOfARun) {
  const auto npu = open_npu();
  const std::vector binary = small_binary(*npu);
  double seconds = -1;
  run_by_name(*npu->load(binary, false)->graph("g"), {{"x", random_tensor(DType::f16, {3, 16}, 1)}},
              &seconds);
  EXPECT_GT(seconds, 0);
}

TEST_F(QnnDevice, HonoursASignal) {
  const auto npu = open_npu();
  Signal signal;
  const Signal::Claim claim(&signal);
  const SignalScope scope(claim);
  const std::vector binary = small_binary(*npu);
  const auto context = npu->load(binary, false);
  EXPECT_TRUE(multiplies(*context->graph("g"), small_weight()));
  signal.abort();
  EXPECT_THAT(error_of([&] { small_binary(*npu); }), StartsWith("aborted"));
  EXPECT_THAT(error_of([&] { npu->load(binary, false); }), StartsWith("aborted"));
  EXPECT_THAT(error_of([&] { static_cast<void>(multiplies(*context->graph("g"), small_weight())); }),
              StartsWith("aborted"));
}

}  // namespace
}  // namespace sprat::testing
