// Precision, the self-test and the memory budget.
#include "c_api/fixture.h"

namespace sprat::testing {
namespace {

// 1 + 2^-10, which bfloat16 rounds to 1.
constexpr float kFineFactor = 1.0009765625F;

TEST(Precision, Bf16RoundsProductsButForTheNodesKeptInFp32) {
  const std::string onnx = scaling_model(kFineFactor);
  const auto factor_keeping = [&](const char* nodes) {
    const sprat_rule rule = {SPRAT_RULE_KEEP_FP32, nodes, nullptr};
    return factor_of(compiled(onnx, {.rules = &rule, .rule_count = 1, .precision = SPRAT_PRECISION_BF16}));
  };
  EXPECT_EQ(factor_of(compiled(onnx)), 2 * kFineFactor);
  EXPECT_EQ(factor_of(compiled(onnx, {.precision = SPRAT_PRECISION_BF16})), 2);
  EXPECT_EQ(factor_keeping("first"), 2);
  EXPECT_EQ(factor_keeping("la*"), 2 * kFineFactor);
  EXPECT_THROW(factor_keeping("nowhere"), Exception);
  EXPECT_THAT(sprat_error_message(), HasSubstr("options.rules[0]"));
  EXPECT_THROW(compiled(onnx, {.precision = 3}), Exception);
  EXPECT_THAT(sprat_error_message(), HasSubstr("options.precision is 3"));
}

Program tested_on_npu(bool cpu_fallback) {
  const char* npu = "reference:name=npu";
  return compiled(
      scaling_model(3),
      {.backends = &npu, .backend_count = 1, .cpu_fallback = cpu_fallback ? 1 : 0, .self_test = 1});
}

TEST(SelfTest, CatchesAWrongDeviceAndTheFallbackPasses) {
  const Saved saved(tested_on_npu(true));
  const Summary summary(saved.source());
  EXPECT_TRUE(summary.info().has_self_test);
  EXPECT_EQ(sprat_self_test(Program::load(saved.source()).get(), nullptr), SPRAT_OK);

  // Weights that only the NPU reads.
  std::memset(saved.bytes + summary.info().sections[0]->offset, 0, sizeof(float) * kWidth * kWidth / 2);
  EXPECT_TRUE(gives(SPRAT_SELF_TEST_FAILED, R"(method "main", output "y": )",
                    sprat_self_test(Program::load(saved.source()).get(), nullptr)));
  EXPECT_STREQ(sprat_status_name(SPRAT_SELF_TEST_FAILED), "self_test_failed");

  const sprat_config strict = {SPRAT_CONFIG_STRICT, 1};
  const sprat_load_options options = {
      .struct_size = sizeof options, .config = &strict, .config_count = 1, .use_fallback = 1};
  const Program spare = Program::load(saved.source(), &options);
  spare.self_test();
  EXPECT_STREQ(spare.info().needs[0]->configuration, "cpu");
  EXPECT_EQ(factor_of(spare), 6);

  sprat_program* none = nullptr;
  const Saved without(tested_on_npu(false));
  const sprat_source source = without.source();
  EXPECT_TRUE(gives(SPRAT_OTHER_DEVICE, "no CPU fallback", sprat_load(&source, &options, &none)));
}

TEST(SelfTest, AloneAsksAProviderForItsSection) {
  const Saved saved(compiled(scaling_model(3), {.self_test = 1}));
  Lender lender(saved);
  lender.meddle = [](const sprat_section& section, sprat_weights& /*weights*/) {
    EXPECT_EQ(section.is_self_test != 0, section.index == 1);
    return SPRAT_OK;
  };
  const Program program = Program::load(lender.source());
  EXPECT_EQ(factor_of(program), 6);
  EXPECT_EQ(lender.provided[1], 0);
  program.self_test();
  program.self_test();
  EXPECT_EQ(lender.provided[1], 2);
  EXPECT_EQ(lender.released[1], 2);
}

TEST(SelfTest, TakesInputsAndRefusesBadArguments) {
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "no self-test", sprat_self_test(two_methods().get(), nullptr)));
  EXPECT_EQ(sprat_self_test(nullptr, nullptr), SPRAT_INVALID_HANDLE);
  EXPECT_THROW(compiled(scaling_model(3), {.self_test = 1, .self_test_tolerance = -1}), Exception);

  constexpr int64_t kRows = 100;
  const std::string onnx = scaling_model(3);
  const std::vector<float> x(kRows * kWidth, 1);
  const sprat_input given = input_from("x", x, {kRows, kWidth});
  sprat_model model = model_in(onnx);
  model.self_test_inputs = &given;
  model.self_test_input_count = 1;
  EXPECT_THROW(Program::compile({model}), Exception);
  const sprat_compile_options options = {.struct_size = sizeof options, .self_test = 1};
  const Program program = Program::compile({model}, &options);
  const Summary summary(Saved(program).source());
  EXPECT_GT(summary.info().sections[1]->bytes, 2 * given.bytes);

  Signal signal;
  signal.abort();
  EXPECT_EQ(sprat_self_test(program.get(), signal.get()), SPRAT_ABORTED);
}

TEST(MaxMemory, FailsTheCompileThatCannotFit) {
  const std::string onnx = scaling_model(3);
  const sprat_shape shape = {"x", 2, {4096, kWidth}};
  sprat_model model = model_in(onnx);
  model.shapes = &shape;
  model.shape_count = 1;
  sprat_compile_options options = {.struct_size = sizeof options, .max_memory = 1 << 20};
  sprat_program* none = nullptr;
  EXPECT_TRUE(
      gives(SPRAT_OUT_OF_MEMORY, "but the budget is 1 MiB", sprat_compile(&model, 1, &options, &none)));
  options.max_memory = 4 << 20;
  const Program program = Program::compile({model}, &options);
  Session session(program);
  EXPECT_EQ(factor_of(session, 4096), 6);
}

}  // namespace
}  // namespace sprat::testing
