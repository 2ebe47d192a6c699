// Graph to ONNX file.
#pragma once

#include <cstdint>
#include <string>

#include "ir/model.h"
#include "onnx/export/original.h"
#include "onnx/export/save.h"

namespace sprat::onnx {

struct Exported {
  /// The original's, unless the file needs a later one.
  int64_t opset = 0;
  int64_t node_count = 0;
  /// Empty if the weights are in the model's own file.
  std::string data_path;
};

/// Leaves the graph as it was written, with what ONNX has no operator for spelled out. Its requirements are
/// not written. The same arguments give the same bytes.
Exported export_model(ir::Model& model, const Original& original, const Destination& destination);

}  // namespace sprat::onnx
