// Whole programs on the emulator. The suite of every back end has the operators.
#include <gmock/gmock.h>

#include "backends/qnn/emulator.h"
#include "backends/qnn/fake/fake_qnn.h"
#include "backends/qnn/part/context.h"
#include "compiler/compile.h"
#include "devices/named_backends.h"
#include "format/load.h"
#include "format/save.h"
#include "harness/errors.h"
#include "harness/interpret.h"
#include "harness/literals.h"
#include "harness/temporary_folder.h"
#include "harness/tensors.h"
#include "runtime/session.h"

namespace sprat::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using SharedProgram = std::shared_ptr<const runtime::Program>;

class NpuPrograms : public OnEmulator {
 protected:
  /// The methods are "main", "m1"...
  SharedProgram compiled(const std::vector<std::string>& texts,
                         const std::vector<std::string>& names = {"qnn"}) {
    const auto backends = devices::backends_named(names);
    const compiler::CompileOptions options = {.wishes = {{.keep_small_parts = true}, {}, backends}};
    compiler::ProgramBuilder builder(backends, options);
    for (size_t i = 0; i < texts.size(); ++i) {
      ir::Model model = {.graph = ir::parse(texts[i])};
      for (const ir::Value* input : model.graph.inputs()) model.inputs.push_back({input->name});
      for (const ir::Value* output : model.graph.outputs()) model.outputs.push_back({output->name});
      builder.add_method(i == 0 ? "main" : cat('m', i), std::move(model));
    }
    return std::move(builder).finish(pool_);
  }

  SharedProgram saved_and_loaded(const SharedProgram& program,
                                 const std::vector<std::string>& names = {"cpu"}) {
    const std::string path = folder_.path() + "/model.sprat";
    format::save(*program, path);
    return format::load_file(
        path, {.devices = devices::backends_named(names), .open_device = devices::backend_named});
  }

  std::vector<ir::Tensor> run(const SharedProgram& program, const std::vector<ir::Tensor>& inputs,
                              std::string_view method = "main") {
    return runtime::Session(program, pool_, method).run(inputs);
  }

  std::string refusal(const std::string& text) {
    return error_of([&] { compiled({text}); });
  }

  static const qnn::Context& context_of(const SharedProgram& program) {
    return dynamic_cast<const qnn::Context&>(*program->spec().contexts.at(0).context);
  }

  ThreadPool pool_{1};
  TemporaryFolder folder_;
};

// The erf is the CPU's, so it has two parts on the NPU.
std::string two_layers(int rows) {
  return cat("graph (%x: float32[", rows, R"(,256]) { %w = constant float32[256,256] random(1)
    %a = matmul(%x, %w)  %b = erf(%a)  %y = matmul(%b, %w)  return %y })");
}

TEST_F(NpuPrograms, TwoMethodsOfFourPartsMakeOneBackendAndOneDevice) {
  const auto before = qnn::handle_counts();
  {
    const SharedProgram program = compiled({two_layers(1), two_layers(3)}, {"qnn", "cpu"});
    EXPECT_EQ(context_of(program).records().size(), 4);
    const SharedProgram loaded = saved_and_loaded(program);
    for (const auto& [method, rows] : {std::pair("main", 1), {"m1", 3}}) {
      const ir::Graph graph = ir::parse(two_layers(rows));
      EXPECT_TRUE(
          close(run(loaded, random_inputs(graph), method), interpret(graph, random_inputs(graph)), 1e-2));
    }
  }
  const auto after = qnn::handle_counts();
  EXPECT_EQ(after.backends_created - before.backends_created, 1);
  EXPECT_EQ(after.devices_created - before.devices_created, 1);
  EXPECT_EQ(after.devices_freed - before.devices_freed, 1);
}

TEST_F(NpuPrograms, MethodsShareWeightsOnRequest) {
  const auto bytes = [&](const char* configuration) {
    return compiled({two_layers(1), two_layers(3)}, {configuration, "cpu"})->weight_bytes();
  };
  EXPECT_LT(bytes("qnn:share_weights"), bytes("qnn") * 6 / 10);
}

TEST_F(NpuPrograms, ABinaryIsForOneSoc) {
  const SharedProgram program = compiled({two_layers(1)}, {"qnn:soc=SM8550", "cpu"});
  EXPECT_EQ(error_of([&] { saved_and_loaded(program); }), "no error");
  EXPECT_THAT(error_of([&] { saved_and_loaded(program, {"qnn:soc=SM8750"}); }), StartsWith("other_device"));
}

TEST_F(NpuPrograms, DamageNeverReachesQnn) {
  const auto device = devices::backend_named("qnn");
  const SharedProgram program =
      compiled({"graph (%x: float32[4], %i: int64[2]) { %y = gather(%x, %i) return %y }"});
  backend::SavedContext saved = context_of(program).save();
  std::vector binary(saved.weights[0].bytes.begin(), saved.weights[0].bytes.end());
  const auto outcome = [&](std::span<const std::byte> code) {
    return error_of([&] { device->load({code, std::array{std::span<const std::byte>(binary)}}); });
  };
  EXPECT_EQ(outcome(saved.code), "no error");
  for (size_t length = 0; length < saved.code.size(); ++length)
    EXPECT_THAT(outcome(std::span(saved.code).first(length)), StartsWith("damaged_binary"));
  binary[binary.size() / 2] ^= std::byte{1};
  EXPECT_THAT(outcome(saved.code), HasSubstr("checksum"));
}

TEST_F(NpuPrograms, TheHostChecksIndicesAndNarrowing) {
  const SharedProgram lookup = compiled({R"(graph (%i: int64[1,2]) {
    %table = constant float32[3,2] {1, 2, 3, 4, 5, 6}  %y = gather(%table, %i) from Gather "embed"  return %y })"});
  EXPECT_TRUE(
      close(run(lookup, {literal("int64[1,2] {-1, 1}")})[0], literal("float32[1,2,2] {5, 6, 3, 4}"), 1e-3));
  EXPECT_THAT(error_of([&] { run(lookup, {literal("int64[1,2] {3, 0}")}); }),
              StartsWith("invalid_input: Gather \"embed\": the index 3 is out of range"));

  const SharedProgram turning =
      compiled({"graph (%x: int64[2,2]) { %y = transpose(%x) perm=[1,0] return %y }"});
  EXPECT_TRUE(identical(run(turning, {literal("int64[2,2] {1, -2147483648, 3, 2147483647}")})[0],
                        literal("int64[2,2] {1, 3, -2147483648, 2147483647}")));
  EXPECT_THAT(error_of([&] { run(turning, {literal("int64[2,2] {2147483648}")}); }),
              HasSubstr("have 32 bits"));
}

TEST_F(NpuPrograms, RefusalsSayWhy) {
  EXPECT_THAT(refusal("graph (%x: float32[s0]) { %y = abs(%x) return %y }"),
              HasSubstr("fix the model's dynamic sizes"));
  EXPECT_THAT(
      refusal("graph (%x: float32[2]) { %c = constant float32[] {70000} %y = add(%x, %c) return %y }"),
      HasSubstr("cannot hold the constant 70000"));
  for (const auto& [op, number] :
       {std::pair("div", "2147483648"), {"equal", "-3e38"}, {"equal", "inf"}, {"mul", "1e-8"}}) {
    EXPECT_THAT(refusal(cat("graph (%x: float32[2]) { %c = constant float32[] {", number, "} %y = ", op,
                            "(%x, %c) return %y }")),
                HasSubstr("cannot hold the constant"));
  }
  EXPECT_EQ(refusal("graph (%x: float32[2]) { %c = constant float32[] {-3e38} %y = mul(%x, %c) return %y }"),
            "no error");
  EXPECT_THAT(refusal("graph (%x: int64[2]) { %y = mul(%x, %x) return %y }"),
              HasSubstr("no arithmetic on integers"));
  EXPECT_THAT(refusal(R"(graph (%x: float32[2]) { %a = constant float32[] {0.5}  %b = constant float32[] {2}
    %z = constant uint8[] {3}  %q = quantize(%x, %a, %z)  %y = dequantize(%q, %b, %z)  return %y })"),
              HasSubstr("one scale and zero point"));
  EXPECT_THAT(error_of([&] { compiled({two_layers(1)}, {"qnn:soc=SXR1230P"}); }),
              HasSubstr("doesn't support FP16"));
}

TEST_F(NpuPrograms, AStaticMayHoldOneAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto hold_and_exit = [&] {
    static SharedProgram held;
    held = compiled({two_layers(1)}, {"qnn", "cpu"});
    run(held, {random_tensor(DType::f32, {1, 256}, 1)});
    std::exit(0);
  };
  EXPECT_EXIT(hold_and_exit(), ::testing::ExitedWithCode(0), "");
}

// QNN's own bytes belong to one release of it, so the golden file holds the fake library's.
TEST_F(NpuPrograms, TheGoldenBinaryStillRuns) {
  const std::string fake = cat("qnn:library=", SPRAT_FAKE_QNN_FOLDER);
  fake_qnn() = {};
  forget_fake_binaries();
  // The fake knows only the graphs that it has been shown.
  const SharedProgram fresh =
      compiled({"graph (%x: int64[1,2]) { %y = reshape(%x) shape=[2] return %y }"}, {fake});
  if (const char* folder = std::getenv("SPRAT_WRITE_BINARIES"))
    format::save(*fresh, cat(folder, "/golden-qnn.sprat"));
  const SharedProgram program = format::load_file(SPRAT_ROOT "/tests/format/golden/version1-qnn.sprat",
                                                  {.devices = devices::backends_named({fake})});
  EXPECT_TRUE(identical(run(program, {literal("int64[1,2] {7, -9}")})[0], literal("int64[2] {7, -9}")));
}

TEST_F(NpuPrograms, ProvidedWeightsGoThroughCallbacksOnRequest) {
  const std::string fake = cat("qnn:library=", SPRAT_FAKE_QNN_FOLDER);
  fake_qnn() = {};
  const SharedProgram program = compiled({"graph (%x: float32[4]) { %y = abs(%x) return %y }"}, {fake});
  const backend::SavedContext saved = context_of(program).save();
  const auto uses_callbacks = [&](const std::string& configuration, bool is_provided) {
    fake_qnn().calls.clear();
    const auto device = devices::backend_named(configuration);
    device->load(
        {.code = saved.code, .weights = std::array{saved.weights[0].bytes}, .is_provided = is_provided});
    return std::ranges::count(fake_qnn().calls, "load_context_with_callbacks") > 0;
  };
  EXPECT_TRUE(uses_callbacks(fake + ":callbacks", true));
  EXPECT_FALSE(uses_callbacks(fake + ":callbacks", false));
  EXPECT_FALSE(uses_callbacks(fake, true));
}

}  // namespace
}  // namespace sprat::testing
