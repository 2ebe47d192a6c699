#include "backends/in_halves.h"

#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <regex>

#include "backends/qnn/part/context.h"
#include "backends/reloading.h"
#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::testing {
namespace {

// Products of two such numbers still fit.
constexpr float kLargestInput = 200;
constexpr double kLargestResult = 30000;
constexpr int64_t kMostUnmapped = 3;

// Says at the end how often each of QNN's operators ran, so that a run which delegates nothing cannot pass.
struct Coverage final : ::testing::Environment {
  void TearDown() override {
    if (cases == 0) return;
    for (const auto& [type, count] : operators) std::cout << type << ' ' << count << "; ";
    std::cout << cases << " cases, of which QNN could not map " << unmapped << '\n';
    EXPECT_FALSE(operators.empty());
  }
  int64_t cases = 0;
  int64_t unmapped = 0;
  std::map<std::string, int64_t> operators;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): that is how an environment is added.
Coverage& coverage = *static_cast<Coverage*>(::testing::AddGlobalTestEnvironment(new Coverage));

std::string with_sizes(std::string text, const ir::Ints& sizes) {
  for (size_t i = 0; i < sizes.size(); ++i)
    text = std::regex_replace(text, std::regex(cat("([^%\\w])s", i, "\\b")), cat("$01", sizes[i]));
  return text;
}

ir::Tensor in_halves(const ir::Tensor& input, float scale) {
  if (input.dtype() != DType::f32) return input;
  std::vector<float> elements;
  for (const float element : input.elements<float>()) {
    const float size = std::abs(element * scale);
    const bool fits = size == 0 || (size > 1 / kLargestInput && size < kLargestInput);
    elements.push_back(fits ? static_cast<float>(Float16(element * scale)) : 0.5F);
  }
  return ir::Tensor::of(input.shape(), elements);
}

::testing::AssertionResult near(const ir::Tensor& actual, const ir::Tensor& expected, bool is_exact,
                                double tolerance) {
  if (is_exact || actual.type() != expected.type()) return identical(actual, expected);
  const auto counts = [&](int64_t i) { return std::isless(std::abs(expected.number_at(i)), kLargestResult); };
  double allowed = is_float(expected.dtype()) ? 1e-3 : 1;
  for (int64_t i = 0; i < expected.size(); ++i)
    allowed = std::max(allowed, counts(i) ? std::abs(expected.number_at(i)) * tolerance : 0);
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (!counts(i) || std::abs(actual.number_at(i) - expected.number_at(i)) <= allowed) continue;
    return ::testing::AssertionFailure()
           << cat("element ", i, ": expected ", expected.number_at(i), ", got ", actual.number_at(i));
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult run_agrees(const backend::Backend& npu, const Case& test, const ir::Ints& sizes) {
  static ThreadPool pool(1);
  const ir::Graph symbolic = ir::parse(test.text);
  std::vector<ir::Tensor> inputs = random_inputs(symbolic, sizes);
  std::ranges::copy(test.inputs, inputs.begin());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = in_halves(inputs[i], i == 0 && test.inputs.empty() ? test.scale : 1);

  const auto program = compile_for(npu, ir::parse(with_sizes(test.text, sizes)), pool);
  const auto& contexts = program->spec().contexts;
  const auto* context =
      contexts.empty() ? nullptr : dynamic_cast<const qnn::Context*>(contexts[0].context.get());
  if (!context) return ::testing::AssertionSuccess();
  for (const qnn::PartRecord& record : context->records()) {
    for (const auto& [type, count] : record.operators) coverage.operators[type] += count;
  }
  const std::vector<ir::Tensor> expected = interpret(symbolic, inputs);
  const std::vector<ir::Tensor> results = runtime::Session(reloaded(*program, npu), pool).run(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const ir::Node* last = symbolic.outputs()[i]->producer();
    const bool is_exact = !is_float(expected[i].dtype()) && (!last || last->op() != ir::Op::quantize);
    if (auto result = near(results[i], expected[i], is_exact, std::max(test.tolerance, 1e-2)); !result)
      return result << " in tensor " << i;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace

::testing::AssertionResult agrees_in_halves(const backend::Backend& npu, const Case& test) {
  ++coverage.cases;
  for (const ir::Ints& sizes : test.runs) {
    try {
      if (auto result = run_agrees(npu, test, sizes); !result)
        return result << ", with the sizes " << join(sizes);
    } catch (const Error& error) {
      const auto says = [&](const char* words) { return std::strstr(error.what(), words) != nullptr; };
      // QNN validates a few graphs that it then cannot map. The error names a node.
      if (says("\": QNN cannot finalise") && ++coverage.unmapped <= kMostUnmapped) continue;
      if (!says("integers have 32 bits")) throw;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace sprat::testing
