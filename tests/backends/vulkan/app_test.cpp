// Life on an application's device: its buffers, its end, and failures.
#include <thread>

#include "backends/vulkan/fixture.h"
#include "base/signal.h"

namespace sprat::testing {
namespace {

TEST(AppsBuffers, AreReadAndWrittenInPlace) {
  App app;
  const auto device = app.lend();
  std::vector<float> contents(128, -1);
  std::ranges::copy(std::array{2, 3, 4}, contents.begin());
  const uint64_t buffer = app.make_buffer(contents);
  OnGpu model(*device, kSquaring);
  run_on_device(model.session, device->wrap(buffer, 0, 12), device->wrap(buffer, 256, 12));
  std::ranges::copy(std::array{4, 9, 16}, contents.begin() + 64);
  EXPECT_EQ(app.contents(buffer), contents);
  EXPECT_EQ(model.last().uploads + model.last().downloads, 0);

  EXPECT_THAT(error_of([&] { device->wrap(buffer, 4, 12); }), HasSubstr("offset is 4"));
  EXPECT_THAT(error_of([&] { device->wrap(buffer, 0, 0); }), StartsWith("invalid_argument"));
  EXPECT_THAT(error_of([&] { device->wrap(0, 0, 12); }), HasSubstr("null"));
}

TEST(AppsDevice, NeedsAllItsHandles) {
  App app;
  const auto error_with = [&](const auto& change) {
    vulkan::Handles handles = app.handles();
    change(handles);
    return error_of([&] { vulkan::adopt_backend(handles, {}); });
  };
  EXPECT_THAT(error_with([](auto& handles) { handles.queue = nullptr; }), HasSubstr("all four are required"));
  EXPECT_THAT(error_with([](auto& handles) { handles.lock_queue = {}; }), HasSubstr("or neither"));
  EXPECT_THAT(error_with([](auto& handles) { handles.queue_family = 99; }), HasSubstr("queue family 99"));
}

TEST(AppsDevice, OnceRetiredHoldsNothingOfOursAndCallsFailCleanly) {
  App app;
  const auto device = app.lend();
  OnGpu model(*device, small_network());
  model.run();
  const SharedMemory value = uploaded(*device, {1});
  const auto run = device->begin_run();
  run->enqueue(dispatch_of(shader_of("x"), value));

  device->retire();
  EXPECT_EQ(app.live_objects(), 0);
  app.watch = [](std::string_view function) { ADD_FAILURE() << function << " after the end"; };
  const auto retired = AllOf(StartsWith("device_failed"), HasSubstr("retired"));
  EXPECT_THAT(error_of([&] { model.run(); }), retired);
  EXPECT_THAT(error_of([&] { model.run({5}); }), retired);
  EXPECT_THAT(error_of([&] { downloaded(value); }), retired);
  EXPECT_THAT(error_of([&] { run->end(); }), retired);
  EXPECT_THAT(error_of([&] { OnGpu(*device, kSquaring); }), retired);
  device->retire();
}

TEST(AppsDevice, MayBeRetiredWhileThreadsRun) {
  App app;
  const auto device = app.lend();
  OnGpu model(*device, small_network());
  const Tensors inputs = random_inputs(model.graph, {3});
  const Tensors expected = model.run();
  std::atomic<int> runs = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      runtime::Session session(model.program, one_thread());
      EXPECT_THAT(error_of([&] {
                    for (;; ++runs) EXPECT_TRUE(identical(session.run(inputs), expected));
                  }),
                  HasSubstr("retired"));
      runs = 100;
    });
  }
  while (runs < 100) std::this_thread::yield();
  device->retire();
  EXPECT_EQ(app.live_objects(), 0);
}

TEST(AppsDevice, ItsUsersGoInAnyOrder) {
  App app;
  std::array<size_t, 4> order = {0, 1, 2, 3};
  do {
    std::shared_ptr<const backend::Backend> device = app.lend();
    auto program = compiler::compile(ir::parse(kSquaring), {&device, 1}, one_thread());
    auto session = std::make_shared<runtime::Session>(program, one_thread());
    SharedMemory value = run_on_device(*session, uploaded(vulkan::as_vulkan(*device), {3}));
    std::array<std::shared_ptr<const void>, 4> users = {std::move(device), std::move(program),
                                                        std::move(session), std::move(value)};
    for (const size_t user : order) users.at(user).reset();
    EXPECT_EQ(app.live_objects(), 0);
  } while (std::ranges::next_permutation(order).found);
}

TEST(Values, OfAnotherDeviceAreForeign) {
  const auto device = validated_vulkan();
  const SharedMemory foreign = uploaded(*validated_vulkan("vulkan:workers=2"), {1});
  OnGpu model(*device, kSquaring);
  const auto refused = AllOf(StartsWith("invalid_handle"), HasSubstr("foreign"));
  EXPECT_THAT(error_of([&] { run_on_device(model.session, foreign); }), refused);
  EXPECT_THAT(error_of([&] { run_on_device(model.session, uploaded(*device, {1}), foreign); }), refused);
  EXPECT_THAT(error_of([&] { device->dispatch(dispatch_of(shader_of("x"), foreign)); }), refused);
}

struct Failure {
  const char* function;
  VkResult result;
  const char* code;
};

TEST(Failures, OfEachCallInTurnGiveAnErrorAndLeakNothing) {
  constexpr VkResult kNoMemory = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  std::vector<Failure> failures = {
      {"CreateComputePipelines", VK_ERROR_INITIALIZATION_FAILED, "device_failed"},
      {"MapMemory", VK_ERROR_MEMORY_MAP_FAILED, "device_failed"}};
  for (const char* function :
       {"AllocateMemory", "CreateBuffer", "BindBufferMemory", "CreateShaderModule", "CreatePipelineCache",
        "CreatePipelineLayout", "CreateDescriptorSetLayout", "CreateDescriptorPool", "AllocateDescriptorSets",
        "CreateCommandPool", "AllocateCommandBuffers", "BeginCommandBuffer", "EndCommandBuffer",
        "CreateFence", "ResetFences", "QueueSubmit"}) {
    failures.push_back({function, kNoMemory, "out_of_memory"});
  }
  App app;
  for (const auto& [function, result, code] : failures) {
    int errors = 0;
    for (int skipped = 0;; ++skipped) {
      SCOPED_TRACE(cat(function, ' ', skipped));
      std::unique_ptr<vulkan::Backend> device;
      std::optional<OnGpu> model;
      app.fail_call(function, skipped, result);
      const std::string error = error_of([&] {
        device = app.lend("vulkan:staging");
        model.emplace(*device, R"(graph (%x: float32[3,4]) {
          %w = constant float32[4,5] random(1)  %y = matmul(%x, %w)  return %y })");
        EXPECT_TRUE(model->is_right());
      });
      if (!app.has_failed()) break;
      // A lack of memory may be got over, by freeing what is idle.
      if (error != "no error" || result != kNoMemory) {
        EXPECT_THAT(error, StartsWith(code));
        ++errors;
      }
      EXPECT_TRUE(!model || model->is_right()) << "the session is as good as before";
      model.reset();
      device.reset();
      EXPECT_EQ(app.live_objects(), 0);
    }
    EXPECT_GT(errors, 0) << function;
  }
}

TEST(Failures, AfterALostDeviceNothingMoreIsSubmitted) {
  for (const char* function : {"QueueSubmit", "WaitForFences"}) {
    App app;
    const std::vector<std::shared_ptr<const backend::Backend>> backends = {app.lend("vulkan:max_work=1000"),
                                                                           reference::make_backend()};
    const ir::Graph graph = ir::parse(small_network());
    runtime::Session session(compiler::compile(graph.clone(), backends, one_thread(),
                                               {.wishes = {{.keep_small_parts = true}, {}, backends}}),
                             one_thread());
    app.fail_call(function, 1, VK_ERROR_DEVICE_LOST);
    for (int run = 0; run < 2; ++run) {
      EXPECT_THAT(error_of([&] { session.run(random_inputs(graph, {300})); }),
                  AllOf(StartsWith("device_failed"), HasSubstr("lost")));
      EXPECT_EQ(app.calls("QueueSubmit"), std::string_view(function) == "QueueSubmit" ? 1 : 3);
    }
  }
}

TEST(Failures, ACancelStopsTheSubmissionsAndTheSessionGoesOn) {
  for (const std::string_view moment :
       {"AllocateMemory", "CreateComputePipelines", "CmdDispatch", "QueueSubmit"}) {
    App app;
    Signal signal;
    app.watch = [&](std::string_view function) {
      if (function == moment) signal.abort();
    };
    const auto device = app.lend("vulkan:max_work=100000");
    OnGpu model(*device, small_network());
    {
      const Signal::Claim claim(&signal);
      const SignalScope scope(claim);
      EXPECT_THAT(error_of([&] { model.run({300}); }), StartsWith("aborted")) << moment;
    }
    EXPECT_EQ(app.calls("QueueSubmit"), moment == "QueueSubmit" ? 1 : 0);
    EXPECT_TRUE(model.is_right({300}));
    EXPECT_GT(model.last().submissions, 2);
  }
}

}  // namespace
}  // namespace sprat::testing
