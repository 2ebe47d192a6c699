#include "backends/vulkan/fixture.h"

namespace sprat::testing {
namespace {

std::string spirv_text(const std::string& glsl) {
  const std::vector<uint32_t> words = glsl::shader_tools()->compile_glsl(glsl);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

TEST(UserShaders, GoTogetherInOneSubmission) {
  const auto device = validated_vulkan();
  const auto run = device->begin_run();
  const std::string shader = shader_of("x + pushed");
  SharedMemory value = uploaded(*device, {10, 20});
  for (const float step : {1.F, 2.F, 3.F}) {
    vulkan::UserDispatch dispatch = dispatch_of(shader, value);
    dispatch.push_constants = std::as_bytes(std::span(&step, 1));
    value = run->enqueue(dispatch);
  }
  run->keep(value);
  EXPECT_EQ(run->statistics().submissions, 0);
  run->end();
  EXPECT_EQ(run->statistics().submissions, 1);
  EXPECT_EQ(run->statistics().dispatches, 3);
  EXPECT_THAT(downloaded(value), ElementsAre(16, 26));
}

TEST(UserShaders, SpirvNeedsNoCompiler) {
  const auto device = validated_vulkan();
  const SharedMemory x = uploaded(*device, {3});
  const std::string glsl = shader_of("-x");
  const std::string spirv = spirv_text(glsl);
  vulkan::UserDispatch dispatch = dispatch_of(spirv, x);
  dispatch.tools = nullptr;
  EXPECT_THAT(downloaded(device->dispatch(dispatch)), ElementsAre(-3));
  dispatch.shader = glsl;
  EXPECT_THAT(error_of([&] { device->dispatch(dispatch); }), StartsWith("unsupported"));
}

TEST(UserShaders, FeedAModelAndExpireWithTheirRun) {
  const auto device = validated_vulkan();
  OnGpu model(*device, kSquaring);
  const auto run = device->begin_run();
  const SharedMemory x = uploaded(*device, {1, 2});
  const SharedMemory value = run->enqueue(dispatch_of(shader_of("x + 1"), x));
  EXPECT_THAT(downloaded(run_on_device(model.session, value)), ElementsAre(4, 9));
  EXPECT_THAT(error_of([&] { run->keep(x); }), HasSubstr("foreign"));
  run->end();

  const auto expired = AllOf(StartsWith("invalid_handle"), HasSubstr("expired"));
  EXPECT_THAT(error_of([&] { downloaded(value); }), expired);
  EXPECT_THAT(error_of([&] { run_on_device(model.session, value); }), expired);
  EXPECT_THAT(error_of([&] { device->dispatch(dispatch_of(shader_of("x"), value)); }), expired);
  EXPECT_THAT(error_of([&] { run->enqueue(dispatch_of(shader_of("x"), x)); }), HasSubstr("outside a run"));
}

TEST(UserShaders, ComputeTakesAndGivesBytesOfAnyLength) {
  constexpr std::string_view kInverting = R"(#version 450
    layout(binding = 0) readonly buffer In { uint xs[]; };
    layout(binding = 1) writeonly buffer Out { uint ys[]; };
    void main() { ys[gl_WorkGroupID.x] = ~xs[gl_WorkGroupID.x]; })";
  for (const char* configuration : {"vulkan", "vulkan:staging"}) {
    const auto device = validated_vulkan(configuration);
    for (const int64_t length : {1, 2, 3, 4, 5, 1021}) {
      const std::vector input(length, std::byte{0x0f});
      std::vector output(length + 1, std::byte{1});
      device->compute({.shader = kInverting,
                       .tools = glsl::shader_tools(),
                       .output_bytes = length,
                       .groups = {(length + 3) / 4, 1, 1}},
                      std::array{std::span(input)}, output.data());
      EXPECT_EQ(std::ranges::count(output, std::byte{0xf0}), length);
      EXPECT_EQ(output.back(), std::byte{1});
    }
  }
}

TEST(UserShaders, ACompileErrorCarriesTheLogAndSubmitsNothing) {
  App app;
  const auto device = app.lend();
  const SharedMemory x = uploaded(*device, {1});
  const auto run = device->begin_run();
  const SharedMemory good = run->enqueue(dispatch_of(shader_of("x"), x));
  run->keep(good);
  run->enqueue(dispatch_of(shader_of("misspelt"), x));
  EXPECT_THAT(error_of([&] { run->end(); }),
              AllOf(StartsWith("invalid_argument"), HasSubstr(":5: 'misspelt' : undeclared identifier")));
  EXPECT_EQ(run->statistics().submissions, 0);
  EXPECT_THAT(error_of([&] { downloaded(good); }), HasSubstr("expired"));
}

TEST(UserShaders, BadRequestsAreRefused) {
  const auto device = validated_vulkan("vulkan:minimum_limits");
  const SharedMemory x = uploaded(*device, {1});
  const std::string shader = shader_of("x");
  const auto refuses = [&](const auto& change, const char* words) {
    vulkan::UserDispatch dispatch = dispatch_of(shader, x);
    change(dispatch);
    EXPECT_THAT(error_of([&] { device->dispatch(dispatch); }),
                AllOf(StartsWith("invalid_argument"), HasSubstr(words)));
  };
  const std::vector four(4, x);
  const std::array<std::byte, 129> pushed{};
  const std::string cut = spirv_text(shader).substr(0, 400);
  refuses([](auto& dispatch) { dispatch.output_bytes = 0; }, "the output is empty");
  refuses([](auto& dispatch) { dispatch.groups[1] = 0; }, "the work size is empty");
  refuses([](auto& dispatch) { dispatch.groups[2] = 65536; }, "too many groups");
  refuses([&](auto& dispatch) { dispatch.inputs = four; }, "too many bindings");
  refuses([](auto& dispatch) { dispatch.inputs = {}; }, "a buffer at binding 1");
  refuses([&](auto& dispatch) { dispatch.push_constants = pushed; }, "at most 128");
  refuses([](auto& dispatch) { dispatch.shader = ""; }, "0 bytes");
  refuses([&](auto& dispatch) { dispatch.shader = cut; }, "does not compile");
  refuses(
      [](auto& dispatch) { dispatch.shader = "#version 450\nlayout(local_size_x = 256) in; void main() {}"; },
      "workgroup is 256");
}

}  // namespace
}  // namespace sprat::testing
