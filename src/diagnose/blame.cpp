#include "diagnose/blame.h"

#include <algorithm>
#include <cmath>

#include "diagnose/layers.h"
#include "diagnose/shrink.h"
#include "diagnose/stand_in.h"

namespace sprat::diagnose {
namespace {

using compiler::LoadOptions;

// Some fifty times the change that makes it.
constexpr double kLeastMagnifiedError = 5e-5;

// Up to the first node that is wrong by itself, if that shows the fault: a later node may hide it again.
Nodes suspects(const Trials& trials, const LoadOptions& options, std::span<const LayerError> layers) {
  const Nodes& all = trials.candidates();
  const auto wrong =
      std::ranges::find_if(layers, [&](const LayerError& layer) { return layer.own > trials.tolerance(); });
  if (wrong == layers.end()) return all;
  Nodes start(all.begin(), std::ranges::upper_bound(all, trials.flow().writer_of(wrong->tensor)));
  return trials.fault(start, options) ? start : all;
}

// Only the first `real` back ends are themselves.
LoadOptions with_stand_ins(LoadOptions options, size_t real) {
  for (size_t i = real; i < options.devices.size(); ++i)
    options.devices[i] = stand_in_for(options.devices[i], i + 1 == options.devices.size());
  return options;
}

// Runs the first `count` passes, as they come, and writes down their names.
LoadOptions with_passes(LoadOptions options, size_t count, std::vector<std::string>& names) {
  names.clear();
  options.pass_runner = [count, &names, inner = options.pass_runner](const passes::Pass& pass,
                                                                     ir::Graph& graph) {
    if (names.size() >= count) return false;
    const bool changed = pass.run(graph, inner);
    if (changed) names.emplace_back(pass.name);
    return changed;
  };
  return options;
}

// The first pass after which the plain loops show the fault.
std::optional<std::string> guilty_pass(const Trials& trials, const Nodes& nodes, const LoadOptions& options) {
  const LoadOptions plain = with_stand_ins(options, 0);
  std::vector<std::string> all;
  if (!trials.fault(nodes, with_passes(plain, SIZE_MAX, all)) || all.empty()) return std::nullopt;
  std::vector<std::string> some;
  const auto shows = [&](size_t count) {
    return trials.fault(nodes, with_passes(plain, count, some)).has_value();
  };
  return all[first_count(all.size(), shows) - 1];
}

std::shared_ptr<const backend::Backend> guilty_backend(const Trials& trials, const Nodes& nodes,
                                                       const LoadOptions& options) {
  const auto shows = [&](size_t count) {
    return trials.fault(nodes, with_stand_ins(options, count)).has_value();
  };
  return options.devices[first_count(options.devices.size(), shows) - 1];
}

// The node with the largest error of its own, if that is a fault; else the one whose result shows it.
size_t guilty_node(const Trials& trials, const Blame& blame, std::span<const LayerError> layers) {
  const Dataflow& flow = trials.flow();
  size_t node = flow.writer_of(blame.fault.shown.tensor).value_or(blame.nodes.back());
  double largest = trials.tolerance();
  for (const LayerError& layer : layers) {
    const std::optional<size_t> writer = flow.writer_of(layer.tensor);
    if (!writer || !layer.own || *layer.own <= largest || !std::ranges::binary_search(blame.nodes, *writer))
      continue;
    largest = *layer.own;
    node = *writer;
  }
  // A quantise only rounds what its layer gives.
  if (flow.node(node).op_type != "QuantizeLinear") return node;
  const std::optional<size_t> layer = flow.writer_of(flow.node(node).reads[0]);
  return layer && std::ranges::binary_search(blame.nodes, *layer) ? *layer : node;
}

// Names the first node to give a value beyond 16-bit floats that these nodes touch.
bool blame_range(const Trials& trials, Blame& blame) {
  const Dataflow& flow = trials.flow();
  for (const size_t node : blame.nodes) {
    for (const auto* names : {&flow.node(node).reads, &flow.node(node).writes}) {
      for (const std::string& name : *names) {
        const double largest = trials.truth().contains(name) ? extent_of(trials.truth().at(name)).largest : 0;
        if (largest <= kLargestHalf) continue;
        blame.fault.node = source_of(flow, flow.writer_of(name).value_or(node));
        blame.fault.magnitude = largest;
        return true;
      }
    }
  }
  return false;
}

// Changes to the inputs average out where the roundings within a node need not, so a tenth of the error
// counts.
bool is_magnified_rounding(const Trials& trials, const Blame& blame, const LoadOptions& options) {
  const auto& [tensor, difference] = blame.fault.shown;
  const double moved = trials.sensitivity(blame.nodes, tensor, options);
  return moved > kLeastMagnifiedError && moved >= difference.error / 10;
}

// What the piece's wrong tensor comes to on a sound machine of 16-bit floats, in place of that back end.
Difference in_sound_halves(const Trials& trials, const Blame& blame, LoadOptions options,
                           const backend::Backend& backend) {
  for (auto& device : options.devices) {
    if (device.get() == &backend) device = stand_in_with_halves(device);
  }
  for (const TensorDifference& each : trials.try_piece(blame.nodes, options)) {
    if (each.tensor == blame.fault.shown.tensor) return each.difference;
  }
  return {};
}

Cause cause_on_backend(const Trials& trials, const LoadOptions& options, const backend::Backend& backend,
                       Blame& blame) {
  const Difference& shown = blame.fault.shown.difference;
  bool is_non_finite = !std::isfinite(shown.actual);
  if (backend.holds_halves(backend::Precision::fp32)) {
    const Difference sound = in_sound_halves(trials, blame, options, backend);
    // Machines round at different places, and approximate functions, so a tenth of the error counts.
    if (sound.error < std::min(shown.error, 1.0) / 10) return Cause::kernel;
    is_non_finite |= !std::isfinite(sound.actual);
  } else {
    LoadOptions full = options;
    full.precision = backend::Precision::fp32;
    if (options.precision == full.precision || trials.fault(blame.nodes, full)) return Cause::kernel;
  }
  const bool leaves_range =
      backend.holds_halves(options.precision) && (blame_range(trials, blame) || is_non_finite);
  return leaves_range ? Cause::overflow : Cause::precision;
}

// A model of 16-bit floats may overflow as it is written, and not where a pass or kernel computes more
// widely.
bool blame_model(const Trials& trials, Blame& blame) {
  for (const size_t node : blame.nodes) {
    for (const std::string& name : trials.flow().node(node).writes) {
      const auto found = trials.truth().find(name);
      if (found == trials.truth().end() || found->second.dtype() != DType::f16 ||
          !extent_of(found->second).has_infinity)
        continue;
      blame.fault.node = source_of(trials.flow(), node);
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Blame> find_blame(const Trials& trials, const LoadOptions& options,
                                std::span<const LayerError> layers) {
  const Nodes start = suspects(trials, options, layers);
  if (!trials.fault(start, options)) return std::nullopt;
  Blame blame;
  blame.nodes =
      earliest_run(start, [&](const Nodes& nodes) { return trials.fault(nodes, options).has_value(); });
  std::vector<Kernel> kernels;
  const std::optional<TensorDifference> shown = trials.fault(blame.nodes, options, &kernels);
  if (!shown) return std::nullopt;  // It comes and goes.
  Fault& fault = blame.fault;
  fault.shown = *shown;
  for (const size_t node : blame.nodes) fault.nodes.push_back(source_of(trials.flow(), node));
  fault.node = source_of(trials.flow(), guilty_node(trials, blame, layers));

  if (blame_model(trials, blame)) {
    blame.cause = Cause::overflow;
  } else if (is_magnified_rounding(trials, blame, options)) {
    blame.cause = Cause::sensitivity;
  } else if (trials.fault(blame.nodes, reference_options(options))) {
    blame.cause = Cause::meaning;
  } else if (const std::optional<std::string> pass = guilty_pass(trials, blame.nodes, options)) {
    blame.cause = Cause::pass;
    fault.pass = *pass;
  } else {
    const std::shared_ptr<const backend::Backend> backend = guilty_backend(trials, blame.nodes, options);
    fault.backend = backend->name();
    blame.cause = cause_on_backend(trials, options, *backend, blame);
    for (const Kernel& kernel : kernels) {
      if (kernel.backend == fault.backend && std::ranges::count(fault.kernels, kernel.name) == 0)
        fault.kernels.push_back(kernel.name);
    }
  }
  return blame;
}

}  // namespace sprat::diagnose
