// Finds out whether sprat has all that a model uses, before any of it is built.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "onnx/file/proto.h"
#include "onnx/functions.h"

namespace sprat::onnx {

/// Before it, only the operators that have kept their meaning since are read.
inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;
/// For a model that uses only other domains. It is also the one written, so other engines must know it.
inline constexpr int64_t kAssumedOpset = 21;

/// What there is in the graph, its subgraphs and the functions that they call.
struct Inventory {
  std::map<std::string, int64_t> operator_counts;
  std::vector<std::string> node_names;
};

/// Throws `unsupported` for an opset out of range, or with all the operators that sprat lacks.
Inventory check_support(const ModelProto& model, const FunctionTable& functions);

}  // namespace sprat::onnx
