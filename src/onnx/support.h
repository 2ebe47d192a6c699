// Finds out whether sprat has all that a model uses, before any of it is built.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "onnx/file/proto.h"
#include "onnx/functions.h"

namespace sprat::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

/// Gives how often each operator occurs in the graph, its subgraphs and the functions that they call.
/// Throws `unsupported` for an opset out of range, or with all the operators that sprat lacks.
std::map<std::string, int64_t> check_support(const ModelProto& model, const FunctionTable& functions);

}  // namespace sprat::onnx
