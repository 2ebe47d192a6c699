// The functions that a model defines for itself.
#pragma once

#include <map>
#include <string_view>
#include <tuple>

#include "onnx/file/proto.h"

namespace sprat::onnx {

class FunctionTable {
 public:
  /// The model outlives the table.
  explicit FunctionTable(const ModelProto& model) {
    for (const FunctionProto& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  /// The function that the node calls, or null.
  const FunctionProto* find(const NodeProto& node) const {
    const auto found = functions_.find({node.domain, node.op_type, node.overload});
    return found == functions_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> functions_;
};

}  // namespace sprat::onnx
