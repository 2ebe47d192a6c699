#include "ir/patterns.h"

namespace sprat::ir {

Node* made_by(const Value* value, Op op) {
  Node* node = value->producer();
  return node != nullptr && node->op() == op ? node : nullptr;
}

Node* made_for_one_by(const Value* value, Op op) {
  return value->only_user() != nullptr ? made_by(value, op) : nullptr;
}

Node* read_only_by(const Value* value, Op op) {
  Node* node = value->only_user();
  return node != nullptr && node->op() == op ? node : nullptr;
}

Value* other_operand(const Node* node, const Value* operand) {
  return node->input(node->input(0) == operand ? 1 : 0);
}

bool is_broadcast_to(const Value* value, const Value* result) {
  if (value->rank() != result->rank()) return true;
  for (int64_t axis = 0; axis < value->rank(); ++axis) {
    if (value->shape()[axis] == 1 && result->shape()[axis] != 1) return true;
  }
  return false;
}

bool converts_bytes(const Node& node) {
  return node.input(1)->dtype() == DType::f32 && size_of(node.input(2)->dtype()) == 1;
}

bool has_one_byte_scale(const Node& node) {
  return converts_bytes(node) && element_count(node.input(1)->shape()) == 1 &&
         element_count(node.input(2)->shape()) == 1;
}

const Tensor* packed_nibbles_of(const Value* value) {
  const Node* call = made_by(value, Op::call);
  if (call == nullptr || call->attrs<CallAttrs>().function != "nibbles" || call->inputs().size() != 1)
    return nullptr;
  const Tensor* bytes = call->input(0)->constant();
  const bool fits = bytes != nullptr && bytes->dtype() == DType::u8 && value->dtype() == DType::u8 &&
                    is_static(value->shape()) && element_count(value->shape()) == 2 * bytes->size();
  return fits ? bytes : nullptr;
}

const Node* dequantize_of_weights(const Value* value) {
  const Node* node = made_by(value, Op::dequantize);
  if (node == nullptr || !node->input(1)->constant() || !node->input(2)->constant()) return nullptr;
  const Value* integers = node->input(0);
  const bool fits = (integers->constant() || packed_nibbles_of(integers)) &&
                    size_of(integers->dtype()) == 1 && integers->shape() == value->shape();
  return fits ? node : nullptr;
}

}  // namespace sprat::ir
