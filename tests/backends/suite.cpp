#include "backends/suite.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "backends/in_halves.h"
#include "backends/reference/reference_backend.h"
#include "backends/reloading.h"
#include "base/arithmetic.h"
#include "compiler/compile.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;
using Tensors = std::vector<ir::Tensor>;

ThreadPool& pool_of(int threads) {
  static std::map<int, ThreadPool> pools;
  return pools.try_emplace(threads, threads).first->second;
}

std::vector<float> floats_of(const ir::Tensor& tensor) {
  const std::span<const float> elements = tensor.elements<float>();
  return {elements.begin(), elements.end()};
}

/// Starts each output as NaN, so that an element which is never written shows.
class SpoiltOutputs final : public runtime::OutputSink {
 public:
  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    Memory memory(bytes);
    std::byte* data = memory.data();
    std::memset(data, 0xff, bytes);
    tensors_.emplace(output, ir::Tensor(dtype, {shape.begin(), shape.end()}, std::move(memory)));
    return data;
  }

  Tensors in_order() const {
    Tensors tensors;
    for (const auto& entry : tensors_) tensors.push_back(entry.second);
    return tensors;
  }

 private:
  std::map<size_t, ir::Tensor> tensors_;
};

struct Run {
  Tensors inputs;
  /// The same with NaN for every float: what a run on these leaves behind spoils any later read of it.
  Tensors spoilers;
  Tensors expected;
};

struct Prepared {
  ir::Graph graph;
  std::vector<Run> runs;
};

Prepared prepare(const Case& test) {
  static const std::unique_ptr<backend::Backend> oracle = reference::make_backend();
  Prepared prepared{ir::parse(test.text), {}};
  runtime::Session session(
      compiler::compile(prepared.graph.clone(), *oracle, pool_of(1), {.optimize = false}), pool_of(1));
  for (const ir::Ints& sizes : test.runs) {
    Run run{.inputs = random_inputs(prepared.graph, sizes, prepared.runs.size())};
    if (test.scale != 1) {
      std::vector<float> scaled = floats_of(run.inputs[0]);
      for (float& element : scaled) element *= test.scale;
      run.inputs[0] = ir::Tensor::of(run.inputs[0].shape(), scaled);
    }
    std::copy(test.inputs.begin(), test.inputs.end(), run.inputs.begin());
    for (const ir::Tensor& input : run.inputs) {
      run.spoilers.push_back(input.dtype() == DType::f32 ? repeating(input.shape(), {NAN}) : input);
    }
    run.expected = session.run(run.inputs);
    prepared.runs.push_back(std::move(run));
  }
  return prepared;
}

/// A test runs on one back end after another, so the reference need work out its `index`th case only once.
const Prepared& prepared_for(const Case& test, int index) {
  static std::string current_test;
  static std::map<int, Prepared> cases;
  const std::string_view name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string_view without_backend = name.substr(0, name.find('/'));
  if (std::exchange(current_test, without_backend) != without_backend) cases.clear();
  if (!cases.contains(index)) cases.emplace(index, prepare(test));
  return cases.at(index);
}

AssertionResult each_close(const ir::Tensor& actual, const ir::Tensor& expected, const Case& test) {
  if (actual.type() != expected.type() || expected.dtype() != DType::f32) return identical(actual, expected);
  // Below the normal range floats lose their relative precision.
  const double least = test.match == Match::each_or_one ? test.tolerance
                       : test.tolerance > 0             ? std::numeric_limits<float>::min()
                                                        : 0;
  const float* got = actual.elements<float>().data();
  const float* wanted = expected.elements<float>().data();
  for (int64_t i = 0, count = expected.size(); i < count; ++i) {
    const double a = got[i];
    const double e = wanted[i];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (std::isfinite(e) && std::abs(a - e) <= std::max(test.tolerance * std::abs(e), least)) continue;
    return AssertionFailure() << cat("element ", i, ": expected ", wanted[i], ", got ", got[i]);
  }
  return AssertionSuccess();
}

AssertionResult matches(const Tensors& actual, const Tensors& expected, const Case& test) {
  if (actual == expected) return AssertionSuccess();
  if (test.match == Match::bits || actual.size() != expected.size()) return identical(actual, expected);
  if (test.match == Match::largest) return close(actual, expected, test.tolerance);
  for (size_t i = 0; i < actual.size(); ++i) {
    if (AssertionResult result = each_close(actual[i], expected[i], test); !result)
      return result << " in tensor " << i;
  }
  return AssertionSuccess();
}

AssertionResult uses_kernels(const runtime::Profile& profile) {
  for (const runtime::StepRecord& step : profile.steps()) {
    if (step.info.reference) return AssertionFailure() << cat(step.info.origin, " runs on the plain loops");
  }
  return AssertionSuccess();
}

AssertionResult agrees(const backend::Backend& backend, const Case& test, const Prepared& prepared) {
  const auto plain = compile_for(backend, prepared.graph.clone(), pool_of(1), false);
  const auto optimized = compile_for(backend, prepared.graph.clone(), pool_of(2));
  runtime::Session one_thread(plain, pool_of(1));
  runtime::Session after_passes(optimized, pool_of(2));
  const bool is_gpu = backend.name() == "vulkan";
  std::vector<runtime::Session> several;
  for (int threads = 2; threads <= 3 && !is_gpu; ++threads) several.emplace_back(plain, pool_of(threads));
  several.emplace_back(reloaded(*plain, backend), pool_of(5));
  std::optional<runtime::Session> rewritten_and_loaded;
  if (test.reloads_rewritten) rewritten_and_loaded.emplace(reloaded(*optimized, backend), pool_of(1));

  for (size_t i = 0; i < prepared.runs.size(); ++i) {
    const Run& run = prepared.runs[i];
    const std::string where = test.runs[i].empty() ? "" : cat(", with the sizes ", join(test.runs[i]));
    runtime::Profile profile;
    one_thread.run(run.spoilers);
    const Tensors results = run_on(one_thread, run.inputs, &profile);
    if (AssertionResult result = matches(results, run.expected, test); !result) return result << where;
    for (runtime::Session& session : several) {
      const Tensors again = run_on(session, run.inputs);
      if (again == results) continue;
      if (AssertionResult result = identical(again, results); !result) {
        return result << ", on more threads than one" << (&session == &several.back() ? " after a load" : "")
                      << where;
      }
    }
    const Tensors rewritten = run_on(after_passes, run.inputs, &profile);
    if (rewritten_and_loaded) {
      AssertionResult result = identical(run_on(*rewritten_and_loaded, run.inputs), rewritten);
      if (!result) return result << ", after the passes and a load" << where;
    }
    if (rewritten != results) {
      AssertionResult result = matches(rewritten, run.expected, test);
      if (!result) return result << ", after the passes" << where;
    }
    if (AssertionResult result = uses_kernels(profile);
        !result && !test.may_use_plain_loops && !(is_gpu && test.may_leave_gpu))
      return result << where;
  }
  return AssertionSuccess();
}

}  // namespace

Tensors run_on(runtime::Session& session, const Tensors& inputs, runtime::Profile* profile) {
  std::vector<host::ConstArray> arrays;
  for (const ir::Tensor& input : inputs)
    arrays.push_back({input.dtype(), input.shape(), input.bytes().data()});
  SpoiltOutputs outputs;
  session.run(arrays, outputs, profile);
  return outputs.in_order();
}

std::shared_ptr<const runtime::Program> compile_for(const backend::Backend& backend, ir::Graph graph,
                                                    ThreadPool& pool, bool optimize) {
  std::vector<std::shared_ptr<const backend::Backend>> backends = {{std::shared_ptr<void>(), &backend}};
  if (backend.name() == "vulkan" || backend.name() == "qnn") backends.push_back(reference::make_backend());
  return compiler::compile(std::move(graph), backends, pool,
                           {.optimize = optimize, .wishes = {{.keep_small_parts = true}, {}, backends}});
}

void EveryBackend::check(const Case& test) {
  constexpr int kMaxFailures = 3;  // One fault tends to fail hundreds of cases.
  if (failures_ >= kMaxFailures) return;
  AssertionResult result = AssertionSuccess();
  try {
    const int index = cases_++;
    if (!GetParam().is_npu) {
      result = agrees(*GetParam().make(), test, prepared_for(test, index));
    } else if (!test.needs_fp32) {
      static const auto npu = GetParam().make();
      result = agrees_in_halves(*npu, test);
    }
  } catch (const std::exception& error) {
    result = AssertionFailure() << error.what();
  }
  if (result) return;
  ++failures_;
  ADD_FAILURE() << result.message() << '\n' << test.text;
}

std::string EveryBackend::run_error(const std::string& text, const std::vector<ir::Tensor>& inputs) {
  const auto backend = GetParam().make();
  try {
    runtime::Session(compile_for(*backend, ir::parse(text), pool_of(2)), pool_of(2)).run(inputs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_input) throw;
    return error.what();
  }
  return "no error";
}

ir::Tensor repeating(ir::Ints shape, const std::vector<float>& values) {
  const int64_t count = product(shape);
  Memory memory(count * size_of(DType::f32));
  auto* elements = reinterpret_cast<float*>(memory.data());
  const float* cycle = values.data();
  for (int64_t i = 0, period = std::ssize(values); i < count; ++i) elements[i] = cycle[i % period];
  return {DType::f32, std::move(shape), std::move(memory)};
}

ir::Tensor sprinkled(ir::Ints shape, int64_t period, const std::vector<float>& values) {
  std::vector<float> elements = floats_of(random_tensor(DType::f32, shape, period));
  for (size_t i = period - 1, next = 0; i < elements.size(); i += period)
    elements[i] = values[next++ % values.size()];
  return ir::Tensor::of(std::move(shape), elements);
}

INSTANTIATE_TEST_SUITE_P(, EveryBackend, ::testing::ValuesIn(backends_under_test()),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace sprat::testing
