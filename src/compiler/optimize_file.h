// ONNX file to a better ONNX file, for any engine.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "onnx/export/export.h"
#include "onnx/import.h"

namespace sprat::compiler {

struct OptimizeOptions {
  onnx::Destination destination;
  int64_t max_rank = ir::kMaxRank;
  /// See KnownInputs::shapes.
  std::map<std::string, ir::Ints> shapes;
};

/// As docs/optimize.md defines them.
struct FileFigures {
  int64_t opset = 0;
  int64_t nodes = 0;
  int64_t highest_rank = 0;
  int64_t transposes = 0;
  /// In floating point, so that no model overflows it.
  double bytes_moved = 0;
};

/// An input, or a node, with a tensor that is still above the limit.
struct AboveLimit {
  /// As errors name it.
  std::string place;
  int64_t rank = 0;
  std::string reason;
};

struct OptimizeReport {
  FileFigures before;
  FileFigures after;
  std::vector<AboveLimit> above_limit;
  /// Empty if the weights are in the model's own file.
  std::string data_path;
};

/// Writes the file even if some tensors stay above the limit.
OptimizeReport optimize_file(const onnx::Source& source, const OptimizeOptions& options);

}  // namespace sprat::compiler
