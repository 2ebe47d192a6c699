// The self-test, against a back end with a planted fault.
#include "compiler/samples.h"

#include <gmock/gmock.h>

#include <cmath>

#include "backends/reference/reference_backend.h"
#include "devices/named_backends.h"
#include "format/load.h"
#include "format/save.h"
#include "harness/errors.h"
#include "onnx/model_writer.h"

namespace sprat::testing {
namespace {

using Fault = std::function<void(float* output)>;

// The reference back end, whose driver then does `fault` to each part's first output.
class BadDriver final : public backend::Backend {
 public:
  std::string_view name() const override { return "reference"; }
  backend::Limits limits() const override { return sound_->limits(); }
  std::optional<std::string> refusal(const ir::Node& node) const override { return sound_->refusal(node); }
  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision precision) const override {
    return std::make_unique<Context>(sound_->compile(std::move(parts), pool, precision), fault);
  }
  backend::LoadedContext load(const backend::LoadArguments& arguments) const override {
    backend::LoadedContext loaded = sound_->load(arguments);
    return {std::make_unique<Context>(std::move(loaded.context), fault), std::move(loaded.parts)};
  }

  Fault fault = [](float*) {};

 private:
  struct Bound final : backend::BoundPart {
    Bound(std::unique_ptr<BoundPart> part, const Fault& planted) : sound(std::move(part)), fault(planted) {}
    int64_t workspace_bytes() const override { return sound->workspace_bytes(); }
    std::vector<backend::StepInfo> steps() const override { return sound->steps(); }
    void run(const backend::RunArguments& arguments) override {
      sound->run(arguments);
      fault(reinterpret_cast<float*>(arguments.outputs[0]));
    }
    std::unique_ptr<BoundPart> sound;
    const Fault& fault;
  };
  // Of one part.
  struct Context final : backend::Context, backend::Part {
    Context(std::unique_ptr<const backend::Context> context, const Fault& planted)
        : sound(std::move(context)), fault(planted) {}
    const Part& part(size_t /*index*/) const override { return *this; }
    int64_t weight_bytes() const override { return sound->weight_bytes(); }
    backend::SavedContext save() const override { return sound->save(); }
    std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& sizes, int threads) const override {
      return std::make_unique<Bound>(sound->part(0).bind(sizes, threads), fault);
    }
    std::unique_ptr<const backend::Context> sound;
    const Fault& fault;
  };

  std::unique_ptr<backend::Backend> sound_ = reference::make_backend();
};

class PlantedDriver : public ::testing::Test {
 protected:
  // y = |x|, for x = {3, -3, 3, -3}.
  std::shared_ptr<const runtime::Program> compiled() const {
    const std::string onnx = model(input("x", kFloat, {"4"}) + node("y", "Abs", {"x"}) + output("y"));
    Memory bytes(std::ssize(onnx));
    std::memcpy(bytes.data(), onnx.data(), onnx.size());
    std::vector<compiler::MethodSource> sources(1);
    sources[0].source.storage = own(std::move(bytes));
    sources[0].sample.emplace("x", ir::Tensor::of<float>({4}, {3, -3, 3, -3}));
    const compiler::LoadOptions options = {
        .backends = {"reference"}, .devices = {driver}, .cpu_fallback = true, .self_test = true};
    return compiler::Model(sources, options).program();
  }

  std::string verdict(const runtime::Program& program, bool uses_fallback = false) {
    Memory binary;
    format::save(program, [&](int64_t bytes) { return (binary = Memory(bytes)).data(); });
    const auto loaded = format::load_memory(
        own(std::move(binary)),
        {.devices = {driver}, .open_device = devices::backend_named, .uses_fallback = uses_fallback});
    return error_of([&] { format::self_test(*loaded, pool); });
  }

  std::shared_ptr<BadDriver> driver = std::make_shared<BadDriver>();
  ThreadPool pool{1};
};

TEST_F(PlantedDriver, IsCaughtOnTheDeviceAndItsFallbackPasses) {
  const auto program = compiled();
  EXPECT_EQ(verdict(*program), "no error");
  driver->fault = [](float* y) { y[2] += 0.001F; };
  EXPECT_EQ(verdict(*program), "no error");

  driver->fault = [](float* y) { y[1] += 0.125F, y[2] += 0.5F; };
  EXPECT_THAT(
      verdict(*program),
      ::testing::StartsWith(R"(self_test_failed: the self-test failed: method "main", output "y": 2 of )"
                            "its 4 elements are wrong; the worst, at 2, is 3.5 where 3 is expected, so "
                            "off by 0.5 where 0.006 is allowed"));
  for (const float wrong : {NAN, INFINITY, 0.0F}) {
    driver->fault = [=](float* y) { y[3] = wrong; };
    EXPECT_THAT(verdict(*program), ::testing::HasSubstr("1 of its 4 elements are wrong; the worst, at 3"));
    EXPECT_EQ(verdict(*program, true), "no error");
  }
}

TEST_F(PlantedDriver, FailsTheCompileAndCannotTouchWhatIsExpected) {
  driver->fault = [](float* y) { y[0] = 7; };
  EXPECT_THAT(error_of([&] { compiled(); }),
              ::testing::AllOf(::testing::StartsWith("self_test_failed"),
                               ::testing::HasSubstr("is 7 where 3 is expected")));
}

TEST_F(PlantedDriver, LeavesDamagedSamplesAnErrorOfTheirOwn) {
  const auto program = compiled();
  const auto stored = program->spec().self_test();
  const std::span whole = stored->bytes();
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(error_of([&] { format::read_samples(whole.first(length), program->spec().methods); }),
                ::testing::StartsWith("damaged_binary"));
  }
  std::vector<format::Sample> samples = format::read_samples(whole, program->spec().methods);
  samples[0].inputs[0] = ir::Tensor::of<float>({1}, {3});
  EXPECT_THAT(
      error_of([&] { format::read_samples(format::write_samples(samples), program->spec().methods); }),
      ::testing::StartsWith("damaged_binary"));
}

}  // namespace
}  // namespace sprat::testing
