// Whether a model computes what it should as it is configured, and if not, why.
#pragma once

#include "diagnose/verdict.h"

namespace sprat::diagnose {

struct VerifyOptions {
  /// Without one, it follows the narrowest arithmetic in use.
  std::optional<double> tolerance;
  /// Values from elsewhere, by name, in place of the reference's.
  Tensors expected;
  /// Another engine gave them, for every tensor, so that a difference in meaning can be traced to its node.
  bool is_from_peer = false;
  bool wants_layers = false;
  bool wants_model = false;
  /// Told what comes next, such as "running the reference".
  std::function<void(std::string_view)> on_stage = [](std::string_view) {};
};

/// It holds all of the model's tensors in memory. Throws as a load and a run would, and invalid_argument for
/// expected values that fit no tensor.
Verdict verify(const compiler::MethodSource& method, const compiler::LoadOptions& configuration,
               const Tensors& inputs, const VerifyOptions& options = {});

/// The model with every tensor as an output, for another engine to give VerifyOptions::expected.
std::string with_all_exposed(const onnx::Source& source);

}  // namespace sprat::diagnose
