// Questions about a value and its neighbours that both passes and back ends ask.
#pragma once

#include "ir/graph.h"

namespace sprat::ir {

/// The value's producer if that is an `op`, else null.
Node* made_by(const Value* value, Op op);
/// The same, if only one node reads the value, so that the producer goes when that node does.
Node* made_for_one_by(const Value* value, Op op);
/// The value's only reader if that is an `op`, else null.
Node* read_only_by(const Value* value, Op op);

/// Of a node with two operands, the one that is not `operand`.
Value* other_operand(const Node* node, const Value* operand);

/// Whether an elementwise node may read an element of `value` for more than one of `result`. A fused chain is
/// computed at its last node's shape, so it would compute such a value many times.
bool is_broadcast_to(const Value* value, const Value* result);

// These two are for a quantise or a dequantise.

/// Whether it is between float32 and bytes.
bool converts_bytes(const Node& node);
/// The same, with one scale and one zero point.
bool has_one_byte_scale(const Node& node);

/// Weights stay quantised in blocks only if a block's size is a multiple of this.
inline constexpr int64_t kBlockSizeUnit = 8;
/// The constant that holds `value` with two elements to a byte, if the function "nibbles" makes it of one.
const Tensor* packed_nibbles_of(const Value* value);
/// The dequantise that makes `value`, if a product could do its work on packed weights: it reads constant
/// bytes or packed nibbles, does not broadcast them, and has constant parameters. Else null.
const Node* dequantize_of_weights(const Value* value);

}  // namespace sprat::ir
