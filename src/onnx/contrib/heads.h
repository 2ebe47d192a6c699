// What the contributed attention operators share. Heads are [batch, heads, length, size].
#pragma once

#include "onnx/contrib/standard.h"

namespace sprat::onnx {

/// From [batch, length, heads * size].
Term split_heads(NodeContext& node, ir::Value* x, int64_t heads);

struct Attending {
  /// Added to the scores, or null.
  ir::Value* mask = nullptr;
  float softcap = 0;
};

/// With the node's own `scale`. The result is [batch, length, heads * size].
Term attend(NodeContext& node, ir::Value* q, ir::Value* k, ir::Value* v, const Attending& how);

/// `mask`, or 0 if it is null, where `visible` holds, and minus infinity elsewhere.
Term hiding(Term visible, ir::Value* mask, DType type);

}  // namespace sprat::onnx
