// What an ONNX name stands for during the import. The graph itself has only plain tensors.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/graph.h"
#include "onnx/file/coding.h"

namespace sprat::onnx {

/// A tensor of narrow numbers or strings. Only an operator that asks for one gets at its codes.
struct Coded {
  ir::Value* codes;
  const Coding* coding;
  bool operator==(const Coded&) const = default;
};

struct Sequence {
  Sequence(std::vector<ir::Value*> items, const Coding* coding)
      : items(std::make_shared<const std::vector<ir::Value*>>(std::move(items))), coding(coding) {}

  std::shared_ptr<const std::vector<ir::Value*>> items;
  /// Null unless the items are codes.
  const Coding* coding;
  bool operator==(const Sequence&) const = default;
};

/// An optional that has an element is just that element.
struct EmptyOptional {
  bool operator==(const EmptyOptional&) const = default;
};

/// A null Value is an absent optional input.
using Operand = std::variant<ir::Value*, Sequence, Coded, EmptyOptional>;

/// `what` names the operand in the error for one that is no plain tensor.
ir::Value* as_tensor(const Operand& operand, std::string_view what);
/// The same, but one that is Coded gives its codes.
ir::Value* as_tensor_or_codes(const Operand& operand, std::string_view what);
/// Null unless it is Coded.
const Coding* coding_of(const Operand& operand);
/// The plain tensor itself if `coding` is null.
Operand with_coding(ir::Value* value, const Coding* coding);

// For passing into and out of a region, as only plain tensors can.

/// Whether both are of one kind, coding and length.
bool have_one_form(const Operand& a, const Operand& b);
std::vector<ir::Value*> carriers_of(std::span<const Operand> operands);
/// Operands of the same forms, made of other carriers.
std::vector<Operand> with_carriers(std::span<const Operand> forms, std::span<ir::Value* const> carriers);

}  // namespace sprat::onnx
