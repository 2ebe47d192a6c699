#include "onnx/operand.h"

namespace sprat::onnx {

ir::Value* as_tensor(const Operand& operand, std::string_view what) {
  if (const Coding* coding = coding_of(operand)) {
    fail(ErrorCode::unsupported, what, " is of the type ", coding->name, ", which is not supported there; ",
         "cast it first");
  }
  if (std::holds_alternative<EmptyOptional>(operand)) {
    fail(ErrorCode::invalid_input, what, " is an optional without an element");
  }
  ir::Value* const* value = std::get_if<ir::Value*>(&operand);
  if (!value) {
    fail(ErrorCode::unsupported, what, " is a sequence, and only a tensor is supported there");
  }
  if (!*value) fail(ErrorCode::invalid_model, what, " is missing");
  return *value;
}

ir::Value* as_tensor_or_codes(const Operand& operand, std::string_view what) {
  const Coded* coded = std::get_if<Coded>(&operand);
  return coded ? coded->codes : as_tensor(operand, what);
}

const Coding* coding_of(const Operand& operand) {
  const Coded* coded = std::get_if<Coded>(&operand);
  return coded ? coded->coding : nullptr;
}

Operand with_coding(ir::Value* value, const Coding* coding) {
  return coding ? Operand(Coded{value, coding}) : Operand(value);
}

bool have_one_form(const Operand& a, const Operand& b) {
  if (a.index() != b.index() || coding_of(a) != coding_of(b)) return false;
  const Sequence* first = std::get_if<Sequence>(&a);
  const Sequence* second = std::get_if<Sequence>(&b);
  return !first || (first->coding == second->coding && first->items->size() == second->items->size());
}

std::vector<ir::Value*> carriers_of(std::span<const Operand> operands) {
  std::vector<ir::Value*> carriers;
  for (const Operand& operand : operands) {
    if (const Sequence* sequence = std::get_if<Sequence>(&operand)) {
      carriers.insert(carriers.end(), sequence->items->begin(), sequence->items->end());
    } else if (!std::holds_alternative<EmptyOptional>(operand)) {
      carriers.push_back(as_tensor_or_codes(operand, "a value"));
    }
  }
  return carriers;
}

std::vector<Operand> with_carriers(std::span<const Operand> forms, std::span<ir::Value* const> carriers) {
  std::vector<Operand> operands(forms.begin(), forms.end());
  auto next = carriers.begin();
  for (Operand& operand : operands) {
    if (const Sequence* sequence = std::get_if<Sequence>(&operand)) {
      const auto first = std::exchange(next, next + std::ssize(*sequence->items));
      operand = Sequence({first, next}, sequence->coding);
    } else if (!std::holds_alternative<EmptyOptional>(operand)) {
      operand = with_coding(*next++, coding_of(operand));
    }
  }
  return operands;
}

}  // namespace sprat::onnx
