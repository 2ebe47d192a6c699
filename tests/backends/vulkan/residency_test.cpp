// What crosses to the device and back, and what is done only once.
#include <latch>

#include "backends/vulkan/device/gpu.h"
#include "backends/vulkan/fixture.h"
#include "harness/temporary_folder.h"

namespace sprat::testing {
namespace {

std::string additions(int count) {
  std::string text = "graph (%v0: float32[s0], %b: float32[s0]) {";
  for (int i = 0; i < count; ++i) text += cat(" %v", i + 1, " = add(%v", i, ", %b)");
  return cat(text, " return %v", count, " }");
}

TEST(Residency, SixteenAdditionsMakeTwoUploadsOneDownloadAndOneSubmission) {
  for (const char* configuration : {"vulkan", "vulkan:staging", "vulkan:minimum_limits"}) {
    App app;
    const auto device = app.lend(configuration);
    OnGpu model(*device, additions(16));
    EXPECT_TRUE(model.is_right({1000}));
    EXPECT_EQ(model.last().uploads, 2);
    EXPECT_EQ(model.last().upload_bytes, 8000);
    EXPECT_EQ(model.last().downloads, 1);
    EXPECT_EQ(model.last().download_bytes, 4000);
    EXPECT_EQ(model.last().submissions, 1);
    EXPECT_EQ(app.calls("QueueSubmit"), 1);
  }
}

TEST(Residency, ASecondRunOnlySubmitsTheSameRecording) {
  for (const char* configuration : {"vulkan", "vulkan:staging"}) {
    App app;
    const auto device = app.lend(configuration);
    OnGpu model(*device, small_network());
    EXPECT_TRUE(model.is_right());
    EXPECT_EQ(model.last().weight_uploads, 2);
    EXPECT_EQ(model.last().compilations, app.calls("CreateComputePipelines"));
    EXPECT_EQ(model.last().allocations, app.calls("AllocateMemory"));

    std::vector<std::string> calls;
    app.watch = [&](std::string_view function) { calls.emplace_back(function); };
    EXPECT_TRUE(model.is_right());
    EXPECT_THAT(calls, ElementsAre("ResetFences", "QueueSubmit", "WaitForFences"));
    const backend::Statistics& second = model.last();
    EXPECT_EQ(second.weight_uploads + second.compilations + second.allocations + second.recordings, 0);
    EXPECT_GT(second.reuses, 0);
    app.watch = [](std::string_view) {};
  }
}

TEST(Residency, SessionsAndSizesShareTheWeights) {
  const auto device = validated_vulkan();
  OnGpu model(*device, small_network());
  model.run();
  EXPECT_TRUE(model.is_right({70}));
  EXPECT_EQ(model.last().weight_uploads, 0);
  runtime::Session other(model.program, one_thread());
  other.run(random_inputs(model.graph, {3}));
  EXPECT_EQ(other.statistics().weight_uploads + other.statistics().compilations, 0);
}

TEST(Residency, ValuesPassFromModelToModelOnTheDevice) {
  const auto device = validated_vulkan("vulkan:staging");
  OnGpu squaring(*device, kSquaring);
  OnGpu negating(*device, "graph (%x: float32[s0]) { %y = neg(%x) return %y }");
  const SharedMemory y =
      run_on_device(negating.session, run_on_device(squaring.session, uploaded(*device, {2, 3})));
  for (const OnGpu* model : {&squaring, &negating})
    EXPECT_EQ(model->last().uploads + model->last().downloads, 0);
  EXPECT_THAT(downloaded(y), ElementsAre(-4, -9));
}

TEST(Residency, OnlyWhatACpuPartReadsComesBack) {
  const std::vector<std::shared_ptr<const backend::Backend>> backends = {validated_vulkan(),
                                                                         reference::make_backend()};
  const ir::Graph graph = ir::parse(R"(graph (%x: float32[1000]) {
    %big = tanh(%x)  %sum = reduce(%big) axes=[0]
    %wide = cast(%sum) to=float64  %root = sin(%wide)  %small = cast(%root) to=float32
    %y = mul(%big, %small)  return %y })");
  runtime::Session session(compiler::compile(graph.clone(), backends, one_thread(),
                                             {.wishes = {{.keep_small_parts = true}, {}, backends}}),
                           one_thread());
  EXPECT_TRUE(close(session.run(random_inputs(graph)), interpret(graph, random_inputs(graph)), 1e-4));
  EXPECT_EQ(session.statistics().upload_bytes, 4000 + 4);
  EXPECT_EQ(session.statistics().download_bytes, 4 + 4000);
}

TEST(Submissions, IndependentDispatchesNeedNoBarrier) {
  const auto device = validated_vulkan();
  const auto text = [](const char* second_operand) {
    return cat("graph (%a: float32[9,9]) { %x = softmax(%a) axis=1  %y = softmax(", second_operand,
               ") axis=1 logarithm=true  return %x, %y }");
  };
  OnGpu apart(*device, text("%a"));
  OnGpu chained(*device, text("%x"));
  EXPECT_TRUE(apart.is_right());
  EXPECT_TRUE(chained.is_right());
  EXPECT_EQ(apart.last().dispatches, 2);
  EXPECT_EQ(apart.last().barriers, 0);
  EXPECT_EQ(chained.last().barriers, 1);
}

TEST(Submissions, ValidationFindsAPlantedHazard) {
  App app;
  app.drops_barriers = true;
  const auto device = app.lend();
  expected_findings = 0;
  OnGpu(*device, small_network()).run();
  EXPECT_GT(expected_findings.exchange(-1), 0);
}

TEST(Submissions, EachHoldsABoundedAmountOfWork) {
  constexpr int64_t kMost = 1'000'000;
  const auto device = validated_vulkan(cat("vulkan:max_work=", kMost));
  OnGpu model(*device, "graph (%a: float32[200,200]) { %y = matmul(%a, %a) return %y }");
  EXPECT_TRUE(model.is_right());
  EXPECT_GE(model.last().submissions, 200 * 200 * 200 / kMost);
}

TEST(Submissions, AProfileHasTheDevicesTimeOfEachStep) {
  const auto device = validated_vulkan();
  OnGpu model(*device,
              "graph (%a: float32[64,64]) { %m = matmul(%a, %a) %y = softmax(%m) axis=1 return %y }");
  struct Sink final : runtime::OutputSink {
    std::byte* provide(size_t, DType, std::span<const int64_t>, int64_t bytes) override {
      return (memory = Memory(bytes)).data();
    }
    Memory memory;
  } sink;
  const ir::Tensor a = random_inputs(model.graph)[0];
  const host::ConstArray input = {a.dtype(), a.shape(), a.bytes().data()};
  runtime::Profile profile;
  model.session.run({&input, 1}, sink, &profile);
  ASSERT_EQ(profile.steps().size(), 2);
  for (const runtime::StepRecord& step : profile.steps()) EXPECT_GT(step.seconds, 0) << step.info.kernel;
}

TEST(Pipelines, EveryWorkerCountGivesTheSameBits) {
  Tensors first;
  for (int workers = 1; workers <= 8; ++workers) {
    const auto device = validated_vulkan(cat("vulkan:workers=", workers));
    OnGpu model(*device, small_network());
    const Tensors outputs = model.run();
    if (workers == 1) first = outputs;
    EXPECT_TRUE(identical(outputs, first));
    EXPECT_THAT(model.last().peak_busy_workers, ::testing::AllOf(::testing::Ge(1), ::testing::Le(workers)));
  }
  for (const char* refused : {"vulkan:workers=0", "vulkan:workers=9"})
    EXPECT_THAT(error_of([&] { vulkan_options(refused); }), StartsWith("invalid_argument"));
}

TEST(Pipelines, WorkersCompileAtOnceAndPendingRequestsOnlyOnce) {
  App app;
  std::latch both_compiling(2);
  app.watch = [&](std::string_view function) {
    if (function == "CreateComputePipelines") both_compiling.arrive_and_wait();
  };
  const auto device = app.lend("vulkan:workers=2");
  const SharedMemory x = uploaded(*device, {1});
  const auto run = device->begin_run();
  for (const char* formula : {"x + 1", "x + 1", "x + 1", "x + 2"})
    run->enqueue(dispatch_of(shader_of(formula), x));
  run->end();
  EXPECT_EQ(app.calls("CreateComputePipelines"), 2);
  EXPECT_EQ(run->statistics().cache_hits, 2);
  EXPECT_EQ(run->statistics().peak_busy_workers, 2);
}

TEST(Pipelines, TheCacheIsBounded) {
  App app;
  const auto gpu = vulkan::Gpu::adopt(app.handles(), {});
  std::vector<uint32_t> code = glsl::shader_tools()->compile_glsl(shader_of("x"));
  const auto compile = [&](int key) {
    gpu->pipelines.wait(*gpu->pipelines.request(
        {.code_key = cat(key), .spirv = [&] { return code; }, .bindings = {.storage = 2}}));
  };
  for (int key = 0; key < 1030; ++key) compile(key);
  EXPECT_EQ(app.calls("CreateComputePipelines") - app.calls("DestroyPipeline"), 1024);
  compile(6);
  EXPECT_EQ(app.calls("CreateComputePipelines"), 1030);
  compile(5);
  EXPECT_EQ(app.calls("CreateComputePipelines"), 1031);
}

TEST(Pipelines, TheDriversCachePersistsAndAStaleOneIsIgnored) {
  const TemporaryFolder folder;
  App app;
  const auto bytes_read = [&] {
    const auto device = app.lend(cat("vulkan:cache=", folder.path()));
    EXPECT_TRUE(OnGpu(*device, kSquaring).is_right());
    return app.initial_cache_bytes;
  };
  EXPECT_EQ(bytes_read(), 0);
  EXPECT_GT(bytes_read(), 0);
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path());
  std::fstream(file, std::ios::in | std::ios::out).seekp(24) << "another driver";
  EXPECT_EQ(bytes_read(), 0);
  EXPECT_GT(bytes_read(), 0);
}

}  // namespace
}  // namespace sprat::testing
