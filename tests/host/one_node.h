// Tests of the plain loops read as examples: a node, its operands and its result, in the text form.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "harness/errors.h"
#include "harness/interpret.h"
#include "harness/literals.h"
#include "harness/tensors.h"

namespace sprat::testing {

using Literals = std::vector<std::string>;

/// `node` is an operator's name, then any attributes.
inline ir::Tensor compute(std::string_view node, const std::vector<ir::Tensor>& operands) {
  std::vector<std::string> names;
  std::vector<std::string> inputs;
  for (const ir::Tensor& operand : operands) {
    names.push_back(cat("%x", names.size()));
    inputs.push_back(cat(names.back(), ": ", operand.type()));
  }
  const std::string_view op = node.substr(0, node.find(' '));
  const std::string text = cat("graph (", join(inputs), ") { %y = ", op, "(", join(names), ")",
                               node.substr(op.size()), " return %y }");
  return interpret(ir::parse(text), operands)[0];
}

inline std::vector<ir::Tensor> tensors_of(const Literals& literals) {
  std::vector<ir::Tensor> tensors;
  tensors.reserve(literals.size());
  for (const std::string& text : literals) tensors.push_back(literal(text));
  return tensors;
}

inline ::testing::AssertionResult gives(std::string_view node, const Literals& operands,
                                        std::string_view result) {
  return identical(compute(node, tensors_of(operands)), literal(result));
}

inline std::string fault_of(std::string_view node, const Literals& operands) {
  return error_of([&] { compute(node, tensors_of(operands)); });
}

}  // namespace sprat::testing
