#include "diagnose/trials.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/signal.h"

namespace sprat::diagnose {
namespace {

// Off by about as much as a long sum in float32 is, up or down. Whole numbers, such as masks, are exact.
ir::Tensor jittered(const ir::Tensor& tensor) {
  if (tensor.dtype() != DType::f32) return tensor;
  constexpr float kShare = 1e-6F;
  const ir::Tensor aligned = tensor.aligned();
  std::vector<float> values(aligned.elements<float>().begin(), aligned.elements<float>().end());
  for (float& value : values) {
    const bool goes_up = std::popcount(std::bit_cast<uint32_t>(value)) % 2 == 0;
    if (value != std::round(value)) value *= goes_up ? 1 + kShare : 1 - kShare;
  }
  return ir::Tensor::of(tensor.shape(), values);
}

}  // namespace

Trials::Trials(const Dataflow& flow, const Tensors& truth, TrialSetup setup)
    : flow_(flow), truth_(truth), setup_(std::move(setup)) {
  for (const size_t position : flow.working_nodes()) {
    if (flow.draws_random_numbers(position)) continue;
    candidates_.push_back(position);
    if (!decides(position)) continue;
    const onnx::OutlineNode& node = flow.node(position);
    // Integer kernels take in the quantise, so its operand must not be cut.
    for (const std::string& name : flow.is_quantized(node.writes[0]) ? node.writes : node.reads) {
      if (is_watchable(name)) sync_points_.insert(name);
    }
  }
}

bool Trials::is_watchable(const std::string& tensor) const {
  const std::optional<size_t> writer = flow_.writer_of(tensor);
  return writer && !flow_.draws_random_numbers(*writer) && flow_.dependence(tensor) == Dependence::data &&
         truth_.contains(tensor);
}

bool Trials::decides(size_t node) const {
  const auto& [name, type, reads, writes] = flow_.node(node);
  const auto holds = [&](bool floats) {
    return [this, floats](const std::string& tensor) {
      return is_watchable(tensor) && is_float(truth_.at(tensor).dtype()) == floats;
    };
  };
  if (flow_.is_quantized(writes[0])) return is_watchable(writes[0]);
  const bool leaps = type == "Round" || type == "Floor" || type == "Ceil" || type == "Sign" ||
                     type == "Hardmax" || type == "Mod";
  // Whether a number is NaN does not hang on its last bit, and exporters ask that of every attention.
  if (type == "IsNaN" || type == "IsInf") return false;
  return std::ranges::any_of(reads, holds(true)) && (leaps || std::ranges::any_of(writes, holds(false)));
}

std::set<std::string> Trials::leaving(const Nodes& nodes) const {
  std::set<std::string> names;
  const auto is_outside = [&](size_t reader) { return !std::ranges::binary_search(nodes, reader); };
  for (const size_t node : nodes) {
    for (const std::string& name : flow_.node(node).writes) {
      if (flow_.is_output(name)
              ? truth_.contains(name)
              : is_watchable(name) && std::ranges::any_of(flow_.readers_of(name), is_outside))
        names.insert(name);
    }
  }
  return names;
}

onnx::Excerpt Trials::excerpt(const Nodes& nodes) const {
  return flow_.cut(nodes, leaving(nodes), {}, truth_);
}

std::optional<TensorDifference> Trials::fault(const Nodes& nodes, const compiler::LoadOptions& options,
                                              std::vector<Kernel>* kernels) const {
  std::set<std::string> outputs = leaving(nodes);
  std::set<std::string> fed;
  for (const size_t node : resynchronizes_ ? nodes : Nodes()) {
    for (const std::string& name : flow_.node(node).writes) {
      if (sync_points_.contains(name)) fed.insert(name);
    }
  }
  outputs.insert(fed.begin(), fed.end());
  const std::map<std::string, Difference> differences = run(nodes, outputs, fed, options, kernels);
  for (const size_t node : nodes) {
    for (const std::string& name : flow_.node(node).writes) {
      const auto found = differences.find(name);
      if (found != differences.end() && is_fault(found->second)) return TensorDifference{name, found->second};
    }
  }
  return std::nullopt;
}

double Trials::sensitivity(const Nodes& nodes, const std::string& tensor,
                           const compiler::LoadOptions& options) const {
  const onnx::Excerpt piece = flow_.cut(nodes, {tensor}, {}, truth_);
  Tensors inputs;
  for (const auto& [name, type] : piece.inputs) inputs.emplace(name, jittered(truth_.at(name)));
  const auto run_on = [&](const Tensors& known) {
    return run_once({.source = flow_.outline().view(piece)}, reference_options(options), known).at(tensor);
  };
  return compare(run_on(inputs), run_on(truth_), {.one_step = flow_.is_quantized(tensor)}).error;
}

std::map<std::string, Difference> Trials::watch(const std::set<std::string>& outputs,
                                                const std::set<std::string>& fed,
                                                const compiler::LoadOptions& options) const {
  return run(candidates_, outputs, fed, options, nullptr);
}

Difference Trials::judge(const std::string& tensor, const ir::Tensor& actual) const {
  return compare(actual, truth_.at(tensor),
                 {.one_step = flow_.is_quantized(tensor), .narrow_floats = setup_.narrow_floats});
}

std::map<std::string, Difference> Trials::run(const Nodes& nodes, const std::set<std::string>& outputs,
                                              const std::set<std::string>& fed, compiler::LoadOptions options,
                                              std::vector<Kernel>* kernels) const {
  if (outputs.empty()) return {};
  const onnx::Excerpt piece = flow_.cut(nodes, outputs, fed, truth_);
  compiler::MethodSource method = {.source = flow_.outline().view(piece), .shapes = setup_.shapes};
  std::erase_if(method.shapes, [&](const auto& entry) { return !piece.inputs.contains(entry.first); });
  options.placement.is_for_excerpt = true;
  // Or a piece would be too small for the accelerator that it is meant to try.
  options.placement.keep_small_parts |= nodes.size() < candidates_.size();

  Tensors results;
  try {
    results = run_once(std::move(method), options, truth_, kernels);
  } catch (const Error& error) {
    check_signal();
    if (error.code() == ErrorCode::out_of_memory) throw;
    return {};
  }
  std::map<std::string, Difference> differences;
  for (const std::string& name : outputs) {
    const auto found = results.find(piece.inputs.contains(name) ? onnx::computed_name(name) : name);
    if (found != results.end()) differences.emplace(name, judge(name, found->second));
  }
  return differences;
}

}  // namespace sprat::diagnose
