#include "diagnose/layers.h"

#include <cmath>

namespace sprat::diagnose {

ir::SourceNode source_of(const Dataflow& flow, size_t node) {
  return {flow.node(node).op_type, flow.node(node).name};
}

LayerSurvey survey_layers(const Trials& trials, const compiler::LoadOptions& options) {
  const Dataflow& flow = trials.flow();
  LayerSurvey survey;
  std::set<std::string> watched;
  for (const size_t node : trials.candidates()) {
    for (const std::string& name : flow.node(node).writes) {
      if (!trials.is_watchable(name) || flow.is_within_quantized_layer(name)) continue;
      watched.insert(name);
      survey.layers.push_back({source_of(flow, node), name});
    }
  }
  const std::map<std::string, Difference> totals = trials.watch(watched, {}, options);
  const std::map<std::string, Difference> owns = trials.watch(watched, watched, options);
  for (LayerError& layer : survey.layers) {
    if (const auto own = owns.find(layer.tensor); own != owns.end()) layer.own = own->second.error;
    const auto total = totals.find(layer.tensor);
    if (total == totals.end()) continue;
    layer.total = total->second.error;
    if (const double worst = total->second.actual; !survey.first_non_finite && !std::isfinite(worst))
      survey.first_non_finite = {layer.node, layer.tensor, std::isnan(worst)};
  }
  return survey;
}

std::optional<NonFinite> first_expected_non_finite(const Trials& trials) {
  for (const size_t node : trials.flow().working_nodes()) {
    for (const std::string& name : trials.flow().node(node).writes) {
      if (!trials.truth().contains(name)) continue;
      const Extent extent = extent_of(trials.truth().at(name));
      if (extent.has_nan || extent.has_infinity)
        return NonFinite{source_of(trials.flow(), node), name, extent.has_nan, true};
    }
  }
  return std::nullopt;
}

}  // namespace sprat::diagnose
