#include "diagnose/trials.h"

#include <algorithm>

#include "base/signal.h"
#include "diagnose/disturbance.h"

namespace sprat::diagnose {

Trials::Trials(const Dataflow& flow, const Tensors& truth, TrialSetup setup)
    : flow_(flow),
      truth_(truth),
      setup_(std::move(setup)),
      candidates_(flow.working_nodes()),
      decisions_(flow, truth, setup_.tolerance, setup_.narrow_floats) {
  std::erase_if(candidates_, [&](size_t node) { return flow.draws_random_numbers(node); });
}

bool Trials::is_watchable(const std::string& tensor) const {
  return flow_.is_computed_from_data(tensor) && truth_.contains(tensor);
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

std::vector<TensorDifference> Trials::try_piece(const Nodes& nodes, const compiler::LoadOptions& options,
                                                std::vector<Kernel>* kernels) const {
  std::set<std::string> outputs = leaving(nodes);
  std::set<std::string> fed;
  for (const size_t node : resynchronizes_ ? nodes : Nodes()) {
    for (const std::string& name : flow_.node(node).writes) {
      if (decisions_.is_sync_point(name)) fed.insert(name);
    }
  }
  outputs.insert(fed.begin(), fed.end());
  const std::map<std::string, Difference> differences = run(nodes, outputs, fed, options, kernels);
  std::vector<TensorDifference> ordered;
  for (const size_t node : nodes) {
    for (const std::string& name : flow_.node(node).writes) {
      if (const auto found = differences.find(name); found != differences.end())
        ordered.push_back({name, found->second});
    }
  }
  return ordered;
}

std::optional<TensorDifference> Trials::fault(const Nodes& nodes, const compiler::LoadOptions& options,
                                              std::vector<Kernel>* kernels) const {
  for (const TensorDifference& each : try_piece(nodes, options, kernels)) {
    if (is_fault(each.difference)) return each;
  }
  return std::nullopt;
}

bool Trials::is_sound(const compiler::LoadOptions& options) const {
  const std::vector<TensorDifference> all = try_piece(candidates_, options, nullptr);
  return !all.empty() &&
         std::ranges::none_of(all, [&](const auto& each) { return is_fault(each.difference); });
}

double Trials::sensitivity(const Nodes& nodes, const std::string& tensor,
                           const compiler::LoadOptions& options) const {
  const onnx::Excerpt piece = flow_.cut(nodes, {tensor}, {}, truth_);
  Tensors inputs;
  for (const auto& [name, type] : piece.inputs) inputs.emplace(name, in_last_bits(truth_.at(name)));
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
    if (found == results.end()) continue;
    Difference& difference = differences[name] = judge(name, found->second);
    if (is_fault(difference) && decisions_.is_near_tie(name, found->second)) difference.error = 0;
  }
  return differences;
}

}  // namespace sprat::diagnose
