#include "diagnose/remedy.h"

#include <algorithm>

#include "diagnose/shrink.h"

namespace sprat::diagnose {
namespace {

// The likeliest first: those that touch a value beyond 16-bit floats, or else those that show the fault; then
// the others by their own errors.
Nodes by_promise(const Trials& trials, const Blame& blame, std::span<const LayerError> layers) {
  const Dataflow& flow = trials.flow();
  std::map<size_t, std::pair<int, double>> promise;
  if (blame.cause != Cause::precision) {
    for (const size_t node : blame.nodes) promise[node].first = 1;
  }
  for (const auto& [name, tensor] : trials.truth()) {
    if (blame.cause != Cause::overflow || extent_of(tensor).largest <= kLargestHalf) continue;
    if (const std::optional<size_t> writer = flow.writer_of(name)) promise[*writer].first = 2;
    for (const size_t reader : flow.readers_of(name)) promise[reader].first = 2;
  }
  for (const LayerError& layer : layers) {
    if (const std::optional<size_t> writer = flow.writer_of(layer.tensor))
      promise[*writer].second = std::max(promise[*writer].second, layer.own.value_or(0));
  }
  Nodes nodes = trials.candidates();
  std::ranges::stable_sort(nodes, std::greater(), [&](size_t node) { return promise[node]; });
  return nodes;
}

}  // namespace

std::optional<Remedy> find_remedy(const Trials& trials, compiler::LoadOptions options, const Blame& blame,
                                  std::span<const LayerError> layers, const Agrees& agrees) {
  Remedy remedy;
  remedy.adds_cpu = options.devices.back()->holds_halves(options.precision);
  if (remedy.adds_cpu) options.backends.emplace_back("cpu");
  // Nodes that help only by leaving the rest too small to delegate would not help at another size.
  bool keeps_small_parts = true;
  const Property helps = [&](const Nodes& kept) {
    compiler::LoadOptions trying = options;
    trying.placement.keep_small_parts |= keeps_small_parts;
    for (const size_t node : kept) trying.placement.kept_in_fp32.push_back({trials.flow().node(node).name});
    return agrees(trying);
  };

  Nodes kept = by_promise(trials, blame, layers);
  if (!helps(kept)) return std::nullopt;
  kept.resize(first_count(kept.size(), [&](size_t count) {
    return helps({kept.begin(), kept.begin() + static_cast<ptrdiff_t>(count)});
  }));
  // Where many are needed, the error adds up from all, and dropping some would only use up its margin.
  constexpr size_t kMostToThinOut = 8;
  if (kept.size() <= kMostToThinOut) kept = drop_needless(kept, helps);
  keeps_small_parts = false;
  if (!options.placement.keep_small_parts && !helps(kept)) return std::nullopt;
  std::ranges::sort(kept);
  for (const size_t node : kept) remedy.nodes.push_back(trials.flow().node(node).name);
  return remedy;
}

}  // namespace sprat::diagnose
