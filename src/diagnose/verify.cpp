#include "diagnose/verify.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/signal.h"
#include "devices/named_backends.h"
#include "diagnose/layers.h"
#include "diagnose/remedy.h"
#include "diagnose/truth.h"

namespace sprat::diagnose {
namespace {

using compiler::LoadOptions;

// Each is several times the largest error of the benchmark models in that arithmetic.
constexpr double kFp32Tolerance = 1e-3;
constexpr double kFp16Tolerance = 3e-2;
constexpr double kBf16Tolerance = 1e-1;
constexpr double kByteProductTolerance = 3e-1;
// Roundings that go the other way make noise like that of the quantising itself. No useful model has more.
constexpr double kMostRoundingNoise = 0.25;

// Every back end stays open, so that trials need not open it again, and can stand in for it.
LoadOptions with_devices(LoadOptions options) {
  options.devices = devices::backends_named(options.backends, options.devices);
  options.backends.clear();
  for (const auto& device : options.devices) options.backends.emplace_back(device->name());
  options.settings.seed = options.settings.seed.value_or(0);
  options.cache_folder.clear();
  return options;
}

bool uses_halves(const LoadOptions& options) {
  return compiler::any_holds_halves(options.devices, options.precision);
}

double default_tolerance(const LoadOptions& options, const compiler::NarrowArithmetic& model) {
  if (model.has_byte_products) return kByteProductTolerance;
  if (options.precision == backend::Precision::bf16) return kBf16Tolerance;
  return uses_halves(options) || model.has_halves ? kFp16Tolerance : kFp32Tolerance;
}

void check_expected(const Tensors& expected, const Dataflow& flow, const Tensors& truth) {
  if (expected.empty() || std::ranges::any_of(flow.outline().outputs(),
                                              [&](const auto& name) { return expected.contains(name); }))
    return;
  std::vector<std::string> names;
  for (const std::string& name : flow.outline().outputs()) {
    if (truth.contains(name)) names.push_back(in_quotes(name));
  }
  fail(ErrorCode::invalid_argument, "none of the expected values, such as ",
       in_quotes(expected.begin()->first), ", is that of an output; the outputs are ", join(names, ", "));
}

bool has_new_non_finite(const std::vector<TensorDifference>& outputs) {
  return std::ranges::any_of(outputs,
                             [](const auto& output) { return !std::isfinite(output.difference.actual); });
}

bool is_like_quantizing(const std::vector<TensorDifference>& outputs) {
  return std::ranges::all_of(
      outputs, [](const auto& output) { return output.difference.noise <= kMostRoundingNoise; });
}

std::optional<ir::SourceNode> first_quantize(const Trials& trials) {
  for (const size_t node : trials.candidates()) {
    if (trials.decisions().of(node) == Decision::quantize) return source_of(trials.flow(), node);
  }
  return std::nullopt;
}

class Verification {
 public:
  Verification(const compiler::MethodSource& method, LoadOptions real, Trials& trials,
               const VerifyOptions& options)
      : method_(method), real_(std::move(real)), trials_(trials), flow_(trials.flow()), options_(options) {}

  std::vector<TensorDifference> judge_outputs(const Tensors& results) const {
    std::vector<TensorDifference> outputs;
    for (const std::string& name : flow_.outline().outputs()) {
      if (results.contains(name) && (options_.expected.empty() || options_.expected.contains(name)))
        outputs.push_back({name, trials_.judge(name, results.at(name))});
    }
    return outputs;
  }

  bool all_agree(const std::vector<TensorDifference>& outputs) const {
    return std::ranges::none_of(outputs,
                                [&](const auto& output) { return trials_.is_fault(output.difference); });
  }

  /// For outputs that differ.
  void explain(Verdict& verdict) {
    verdict.cause = Cause::unknown;
    if (trials_.is_sound(real_)) {
      const std::optional<size_t> tipped =
          has_new_non_finite(verdict.outputs) ? std::nullopt : first_tipped(real_);
      if (tipped) {
        verdict.tipped = source_of(flow_, *tipped);
        if (could_come_of(*tipped, verdict.outputs)) verdict.cause = Cause::rounding;
        return;
      }
      // Cutting the model at its decisions hides the fault.
      trials_.set_resynchronizing(false);
    }
    survey(verdict);
    options_.on_stage("narrowing down the fault");
    if (std::optional<Blame> blame = find_blame(trials_, real_, verdict.layers))
      record(std::move(*blame), verdict);
  }

  void survey(Verdict& verdict) const {
    options_.on_stage("measuring each layer");
    LayerSurvey found = survey_layers(trials_, real_);
    verdict.layers = std::move(found.layers);
    if (!verdict.first_non_finite) verdict.first_non_finite = std::move(found.first_non_finite);
  }

 private:
  // The first node that draws random numbers, or whose decision goes the other way.
  std::optional<size_t> first_tipped(const LoadOptions& options) const {
    const std::map<std::string, Difference> differences =
        trials_.watch(trials_.decisions().results(), {}, options);
    for (const size_t node : flow_.working_nodes()) {
      const std::vector<std::string>& results = flow_.node(node).writes;
      const auto differs = [&](const std::string& name) {
        const auto found = differences.find(name);
        // A float beside the decision, such as a scale, differs in its last bits anyway.
        const bool is_decision = results.size() == 1 ||
                                 (found != differences.end() && !is_float(trials_.truth().at(name).dtype()));
        return found != differences.end() && is_decision && found->second.count > 0;
      };
      if (flow_.draws_random_numbers(node) || std::ranges::any_of(results, differs)) return node;
    }
    return std::nullopt;
  }

  bool could_come_of(size_t tipped, const std::vector<TensorDifference>& outputs) const {
    const bool can_leap = std::ranges::any_of(flow_.working_nodes(), [&](size_t node) {
      return node >= tipped &&
             (flow_.draws_random_numbers(node) || trials_.decisions().of(node) == Decision::leap);
    });
    return can_leap || is_like_quantizing(outputs);
  }

  bool agrees_with(const LoadOptions& options) const {
    std::vector<TensorDifference> outputs;
    try {
      outputs = judge_outputs(run_once(method_, options, trials_.truth()));
    } catch (const Error&) {
      check_signal();
      return false;
    }
    if (all_agree(outputs)) return true;
    const std::optional<size_t> tipped = has_new_non_finite(outputs) ? std::nullopt : first_tipped(options);
    return tipped && could_come_of(*tipped, outputs) && trials_.is_sound(options);
  }

  void record(Blame blame, Verdict& verdict) const {
    verdict.cause = blame.cause;
    if (!blame.fault.backend.empty() && (blame.cause != Cause::kernel || uses_halves(real_))) {
      options_.on_stage("trying nodes in fp32");
      verdict.remedy = find_remedy(trials_, real_, blame, verdict.layers,
                                   [&](const LoadOptions& options) { return agrees_with(options); });
    }
    const auto& [tensor, difference] = blame.fault.shown;
    if (const std::optional<size_t> writer = flow_.writer_of(tensor);
        writer && !verdict.first_non_finite && !std::isfinite(difference.actual))
      verdict.first_non_finite = {source_of(flow_, *writer), tensor, std::isnan(difference.actual)};
    if (options_.wants_model) {
      const onnx::Excerpt excerpt = trials_.excerpt(blame.nodes);
      blame.fault.model = flow_.outline().file(excerpt);
      for (const auto& [name, type] : excerpt.inputs)
        blame.fault.inputs.emplace(name, trials_.truth().at(name));
    }
    verdict.fault = std::move(blame.fault);
  }

  const compiler::MethodSource& method_;
  LoadOptions real_;
  Trials& trials_;
  const Dataflow& flow_;
  const VerifyOptions& options_;
};

}  // namespace

std::string_view to_string(Cause cause) {
  constexpr std::array kNames = {"none",      "rounding",    "pass",    "kernel", "overflow",
                                 "precision", "sensitivity", "meaning", "unknown"};
  return kNames.at(static_cast<size_t>(cause));
}

Verdict verify(const compiler::MethodSource& method, const LoadOptions& configuration, const Tensors& inputs,
               const VerifyOptions& options) {
  const LoadOptions real = with_devices(configuration);
  // First, since it refuses a bad model or input in the usual words.
  const Tensors results = run_once(method, real, inputs);
  const Dataflow flow(method.source);
  options.on_stage("running the reference");
  Truth truth = compute_truth(flow, real, inputs);
  check_expected(options.expected, flow, truth.tensors);

  Verdict verdict = {.tolerance = options.tolerance.value_or(default_tolerance(real, truth.arithmetic))};
  const TrialSetup setup = {method.shapes, verdict.tolerance,
                            uses_halves(real) || real.precision != backend::Precision::fp32};
  const Tensors reference = truth.tensors;
  bool expects_all = options.is_from_peer;
  for (auto& [name, tensor] : truth.tensors) {
    if (inputs.contains(name)) continue;
    const auto found = options.expected.find(name);
    expects_all &= found != options.expected.end() && found->second.dtype() == tensor.dtype();
    if (found != options.expected.end()) tensor = found->second;
  }

  Trials trials(flow, truth.tensors, setup);
  Verification verification(method, real, trials, options);
  verdict.outputs = verification.judge_outputs(results);
  verdict.first_non_finite = first_expected_non_finite(trials);
  if (!verification.all_agree(verdict.outputs)) {
    // With values from two sources, a piece between them would be blamed for their difference.
    if (expects_all || verification.all_agree(verification.judge_outputs(reference))) {
      if (!expects_all) truth.tensors = reference;
      verification.explain(verdict);
    } else {
      verdict.cause = Cause::meaning;
      if (is_like_quantizing(verdict.outputs)) verdict.tipped = first_quantize(trials);
    }
  }
  if (options.wants_layers && verdict.layers.empty()) {
    if (!expects_all) truth.tensors = reference;
    verification.survey(verdict);
  }
  return verdict;
}

std::string with_all_exposed(const onnx::Source& source) {
  const Dataflow flow(source);
  return flow.outline().file(flow.exposing_all());
}

}  // namespace sprat::diagnose
