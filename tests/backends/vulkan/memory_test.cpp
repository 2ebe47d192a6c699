// The pool, the cap, the cache of weights, and tensors beyond a device's limits.
#include "backends/vulkan/fixture.h"

namespace sprat::testing {
namespace {

constexpr int64_t kKiB = 1024;

TEST(Pool, ReusesTheBestFitThatWastesAtMostHalf) {
  App app;
  const auto device = app.lend();
  const auto is_new = [&](int64_t bytes, SharedMemory& value) {
    const int64_t before = app.calls("AllocateMemory");
    value = device->space().allocate(bytes);
    return app.calls("AllocateMemory") > before;
  };
  std::array<SharedMemory, 4> held;
  for (size_t i = 0; const int64_t size : {4, 64, 96}) EXPECT_TRUE(is_new(size * kKiB, held.at(i++)));
  held = {};
  EXPECT_TRUE(is_new(31 * kKiB, held[0]));
  EXPECT_FALSE(is_new(50 * kKiB, held[1]));
  EXPECT_FALSE(is_new(90 * kKiB, held[2])) << "the smaller one served before";
  EXPECT_FALSE(is_new(1, held[3])) << "4 KiB may be wasted";
}

TEST(Pool, AtTheCapIdleBuffersGoFirstAndThenComesAnError) {
  App app;
  const auto device = app.lend(cat("vulkan:memory_cap=", 1024 * kKiB));
  device->space().allocate(300 * kKiB);
  EXPECT_EQ(app.live_allocations(), 1);
  SharedMemory large = device->space().allocate(900 * kKiB);
  EXPECT_EQ(app.live_allocations(), 1);

  OnGpu model(*device, kSquaring);
  EXPECT_THAT(error_of([&] { model.run({50'000}); }),
              ::testing::AllOf(StartsWith("out_of_memory"), HasSubstr("vulkan:memory_cap=")));
  large.reset();
  EXPECT_TRUE(model.is_right({50'000}));
}

TEST(Pool, WeightsDoNotCountTowardTheCap) {
  const auto device = validated_vulkan(cat("vulkan:staging:memory_cap=", 64 * kKiB));
  EXPECT_TRUE(OnGpu(*device, R"(graph (%x: float32[1,256]) {
    %w = constant float32[256,256] random(1)  %y = matmul(%x, %w)  return %y })")
                  .is_right());
}

TEST(Weights, IdleOnesStayUpToALimitAndLiveOnesAlways) {
  App app;
  const auto device = app.lend(cat("vulkan:weight_cache=", 10 * kKiB));  // One network's, but not two.
  const auto uploads_for = [&](int seed) {
    OnGpu model(*device, small_network(seed));
    EXPECT_TRUE(model.is_right());
    return model.last().weight_uploads;
  };
  OnGpu live(*device, small_network(7));
  live.run();
  EXPECT_EQ(uploads_for(1), 2);
  EXPECT_EQ(uploads_for(1), 0);
  EXPECT_EQ(uploads_for(2), 2);
  EXPECT_EQ(uploads_for(1), 2);
  live.program->trim();
  EXPECT_EQ(uploads_for(1), 2);
  EXPECT_EQ(uploads_for(7), 0);
}

TEST(Weights, AnUploadThatWasNeverSubmittedIsDropped) {
  App app;
  const auto device = app.lend("vulkan:staging");
  OnGpu model(*device, small_network());
  app.fail_call("QueueSubmit", 0, VK_ERROR_OUT_OF_DEVICE_MEMORY);
  EXPECT_THAT(error_of([&] { model.run(); }), StartsWith("out_of_memory"));
  EXPECT_TRUE(model.is_right());
  EXPECT_EQ(model.last().weight_uploads, 2);
}

TEST(Precision, Fp16HalvesTheWeightsAndStaysClose) {
  const auto device = validated_vulkan("vulkan:weight_cache=0");
  OnGpu full(*device, small_network());
  OnGpu half(*device, small_network(), {.precision = backend::Precision::fp16});
  EXPECT_FALSE(identical(half.run(), full.run()));
  EXPECT_LT(half.last().weight_upload_bytes, full.last().weight_upload_bytes * 6 / 10);
  EXPECT_TRUE(half.is_right({3}, 1e-2));
}

constexpr std::array<std::string_view, 12> kLargeGraphs = {
    "graph (%a: float32[70,900], %b: float32[900]) { %r = reshape(%b) shape=[1,900] %y = add(%a, %r) return "
    "%y }",
    "graph (%a: float32[300,210]) { %y = transpose(%a) perm=[1,0] return %y }",
    "graph (%a: float32[300,210]) { %y = softmax(%a) axis=1 return %y }",
    "graph (%a: float32[300,210]) { %y = reduce(%a) axes=[0] return %y }",
    "graph (%a: float32[70001]) { %y = reduce(%a) kind=max axes=[0] return %y }",
    "graph (%a: float32[200,150], %b: float32[150,170]) { %y = matmul(%a, %b) return %y }",
    "graph (%a: float32[9,150]) { %w = constant float32[150,300] random(1) %y = matmul(%a, %w) return %y }",
    R"(graph (%x: float32[1,8,50,50]) { %w = constant float32[12,8,3,3] random(1)
       %y = conv(%x, %w) strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] return %y })",
    R"(graph (%x: float32[1,8,50,50]) { %w = constant float32[8,1,3,3] random(1)
       %y = conv(%x, %w) groups=8 strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] return %y })",
    R"(graph (%x: float32[1,8,50,50]) {
       %y = pool(%x) window=[3,3] strides=[2,2] dilations=[1,1] before=[1,1] after=[1,1] return %y })",
    R"(graph (%t: float32[3000,16]) { %i = constant int64[4] {2999, 0, -1500, 7} %y = gather(%t, %i) return %y })",
    "graph (%a: float32[20000], %b: float32[30001]) { %y = concat(%a, %b) return %y }"};

TEST(Limits, TensorsBeyondTheStorageRangeOrTheGroupCountWork) {
  for (const char* configuration : {"vulkan:max_range=32768", "vulkan:max_groups=32"}) {
    const auto device = validated_vulkan(configuration);
    for (const std::string_view text : kLargeGraphs) {
      std::string outcome =
          error_of([&] { EXPECT_TRUE(OnGpu(*device, text).is_right()) << configuration << text; });
      EXPECT_EQ(outcome, "no error") << configuration << text;
    }
  }
}

}  // namespace
}  // namespace sprat::testing
