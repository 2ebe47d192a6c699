// Every supported operator. To add one, write its function in its family's file and list it at that
// file's end.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/node_context.h"

namespace sprat::onnx {

/// As Operator::name spells it.
std::string operator_name(const NodeProto& node);
/// Null if it is not supported.
const Operator* find_operator(std::string_view name);
/// In order.
std::vector<std::string_view> operator_names();

using Family = std::span<const Operator>;

Family activation_operators();
Family attention_operators();
Family bit_operators();
Family box_operators();
Family carried_state_operators();
Family cast_operators();
Family classical_operators();
Family control_flow_operators();
Family elementwise_operators();
Family flexible_product_operators();
Family generator_operators();
Family gguf_operators();
Family indexing_operators();
Family loss_operators();
Family normalization_operators();
Family optimizer_operators();
Family packing_operators();
Family product_operators();
Family quantization_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family searching_operators();
Family sequence_operators();
Family shape_operators();
Family signal_operators();
Family slicing_operators();
Family string_operators();
Family unfolding_operators();
Family vocabulary_operators();
Family warping_operators();
Family window_operators();

// In `contrib`: those that ONNX Runtime has added, and their kin.
Family block_weight_operators();
Family fused_operators();
Family group_query_operators();
Family integer_product_operators();
Family layer_norm_operators();
Family multi_head_operators();
Family qlinear_operators();

}  // namespace sprat::onnx
