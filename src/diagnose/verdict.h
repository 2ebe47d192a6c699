// What a verification finds, in the model's own names. docs/verify.md says how to read it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/trials.h"
#include "ir/origin.h"

namespace sprat::diagnose {

enum class Cause : uint8_t {
  /// The outputs agree.
  none,
  /// They differ only because a value rounds or is drawn the other way, which is no fault.
  rounding,
  pass,
  kernel,
  /// A value passes the range of 16-bit floats.
  overflow,
  /// The rounding of 16-bit floats adds up.
  precision,
  /// The model magnifies the rounding of float32, as it would in any engine.
  sensitivity,
  /// The graph as it is imported gives other values than were expected.
  meaning,
  /// No piece of the model shows the difference.
  unknown,
};

std::string_view to_string(Cause cause);

/// One result of a node.
struct LayerError {
  ir::SourceNode node;
  std::string tensor;
  /// With true values for the node's inputs; and with what it inherits.
  std::optional<double> own;
  std::optional<double> total;
};

struct NonFinite {
  ir::SourceNode node;
  std::string tensor;
  /// Else it is an infinity.
  bool is_nan = false;
  /// It is so in the true values too.
  bool is_expected = false;
};

struct Fault {
  ir::SourceNode node;
  /// The fewest nodes that show it, and how.
  std::vector<ir::SourceNode> nodes;
  TensorDifference shown;
  std::string pass;
  /// Empty for an overflow that the model has by itself.
  std::string backend;
  std::vector<std::string> kernels;
  /// For an overflow: the magnitude that the node's result should reach, if that is what overflows.
  std::optional<double> magnitude;
  /// Those nodes as an ONNX file, if it was asked for, and the inputs that show the fault in it.
  std::string model;
  Tensors inputs;
};

/// With these nodes kept in fp32, the whole model was within the tolerance.
struct Remedy {
  std::vector<std::string> nodes;
  /// They need the CPU, which is not among the back ends.
  bool adds_cpu = false;
};

struct Verdict {
  Cause cause = Cause::none;
  double tolerance = 0;
  std::vector<TensorDifference> outputs;
  /// For Cause::rounding: the first node whose result went the other way. For Cause::meaning: the first
  /// quantise, if its roundings may be all that differs.
  std::optional<ir::SourceNode> tipped;
  std::optional<Fault> fault;
  std::optional<Remedy> remedy;
  std::optional<NonFinite> first_non_finite;
  /// In the model's order. Empty if the outputs agree, unless they were asked for.
  std::vector<LayerError> layers;
};

}  // namespace sprat::diagnose
