// Each node's error, its own and with what it inherits.
#pragma once

#include "diagnose/verdict.h"

namespace sprat::diagnose {

ir::SourceNode source_of(const Dataflow& flow, size_t node);

struct LayerSurvey {
  std::vector<LayerError> layers;
  std::optional<NonFinite> first_non_finite;
};

/// Takes two runs in which every result is an output. That keeps nodes from fusing and their results from
/// being held in 16 bits, so a fault may hide here.
LayerSurvey survey_layers(const Trials& trials, const compiler::LoadOptions& options);

/// Among the true values.
std::optional<NonFinite> first_expected_non_finite(const Trials& trials);

}  // namespace sprat::diagnose
