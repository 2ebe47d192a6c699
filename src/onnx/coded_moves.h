// Lets the operators that only move data take narrow numbers and strings, without knowing of them.
#pragma once

#include <string_view>
#include <vector>

#include "onnx/folding_builder.h"
#include "onnx/scope.h"

namespace sprat::onnx {

/// Such an operator moves a narrow number's code, and a string's number in a list of all its operands'.
class CodedMove {
 public:
  /// Puts plain stand-ins in place of the coded data among `inputs`. Another operator's inputs stay as they
  /// are, so it refuses them unless it knows better.
  CodedMove(FoldingBuilder builder, std::string_view op_type, const NamedAttributes& attributes,
            std::vector<Operand>& inputs);

  /// Turns the moved stand-ins back.
  void restore(std::vector<Operand>& outputs);

 private:
  void number_strings(const std::vector<Operand*>& data);

  FoldingBuilder builder_;
  /// Null if there is nothing to restore.
  const Coding* coding_ = nullptr;
  ir::Value* strings_ = nullptr;
};

/// The shape of a tensor of strings, without the axis of their bytes.
ir::Shape shape_of_strings(const ir::Value* bytes);
/// The same strings, padded to a width that is no less than theirs.
ir::Value* padded_strings(ir::Builder& builder, ir::Value* bytes, const ir::Dim& width);
/// Pads each of one or more tensors of strings to the widest.
void pad_to_one_width(ir::Builder& builder, std::span<ir::Value*> strings);

}  // namespace sprat::onnx
