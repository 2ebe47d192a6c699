// What an import keeps of a file besides its graph, so that the export can give it back.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/export/draft.h"

namespace sprat::onnx {

/// Before it, many operators had other forms.
inline constexpr int64_t kOldestWrittenOpset = 13;

/// What an `Op::foreign` stands for, in the opset that is written.
struct KeptNode {
  std::string op_type;
  /// One for each of ONNX's inputs. The operands are those that are present.
  std::vector<bool> has_input;
  AttributeDrafts attributes;
  /// Which of its outputs the result is.
  size_t output = 0;
  /// The place among the kept nodes of the first that stands for an output of the same node, if any.
  std::optional<size_t> first_of_node;
  /// The first outputs, which ONNX does not let a node leave out.
  std::vector<ir::TensorType> required_outputs;
  /// If set, the result is not the first output, but its size along this axis.
  std::optional<int64_t> measured_axis;
};

struct Original {
  /// Given to the import: a node with a tensor of higher rank is taken apart, for the passes to lower it.
  int64_t max_rank = ir::kMaxRank;

  int64_t opset = 0;
  std::vector<KeptNode> nodes;
  /// By the address of their elements, which a reshaped constant shares.
  std::unordered_map<const std::byte*, InitializerDraft> initializers;
  /// The fields of the model and of its graph that only describe them, encoded.
  std::string model_notes;
  std::string graph_notes;
  std::string graph_name;
  /// The model's file, then its external data.
  std::vector<std::string> paths;
};

}  // namespace sprat::onnx
