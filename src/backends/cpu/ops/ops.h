// The operators' steps. One that gives an empty function leaves its node to lower_to_host.
#pragma once

#include "backends/cpu/fusion.h"
#include "backends/cpu/lowering.h"

namespace sprat::cpu {

// For any element type.
BindFunction lower_view(Lowering& lowering, const ir::Node& node);
BindFunction lower_concat(Lowering& lowering, const ir::Node& node);
BindFunction lower_pad(Lowering& lowering, const ir::Node& node);
BindFunction lower_gather(Lowering& lowering, const ir::Node& node);
BindFunction lower_pool(Lowering& lowering, const ir::Node& node);
BindFunction lower_to_host(Lowering& lowering, const ir::Node& node);

// For float32, and for bytes with constant weights.
BindFunction lower_matmul(Lowering& lowering, const Group& group);
BindFunction lower_conv(Lowering& lowering, const Group& group);

// For float32.
BindFunction lower_reduce(Lowering& lowering, const ir::Node& node);
BindFunction lower_softmax(Lowering& lowering, const ir::Node& node);
BindFunction lower_normalize(Lowering& lowering, const ir::Node& node);
BindFunction lower_attention(Lowering& lowering, const ir::Node& node);
BindFunction lower_lstm(Lowering& lowering, const ir::Node& node);

/// Where a `normalize` node's scale or bias differs between the rows that it normalises, as in an instance
/// norm, they become a `mul` and an `add` behind it.
void detach_varying_parameters(ir::Graph& graph);

}  // namespace sprat::cpu
