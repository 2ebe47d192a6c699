// Our operators as ONNX's. Each function takes a node of a graph that spell_out has been over.
#pragma once

#include <string>

#include "onnx/export/graph_writer.h"

namespace sprat::onnx {

void write_node(GraphWriter& out, const ir::Node& node);

// arithmetic.cpp
void write_elementwise(GraphWriter& out, const ir::Node& node);
/// Gives the current node's result, which may lack the reduced axes.
void write_reduction(GraphWriter& out, const ir::Node& node, bool keeps_axes);
void write_matmul(GraphWriter& out, const ir::Node& node);
void write_conv(GraphWriter& out, const ir::Node& node);
void write_pool(GraphWriter& out, const ir::Node& node);
void write_normalize(GraphWriter& out, const ir::Node& node);

// movement.cpp
void write_reshape(GraphWriter& out, const std::string& x, const ir::Shape& shape, const ValueDraft& result);
void write_reshape(GraphWriter& out, const ir::Node& node);
void write_broadcast(GraphWriter& out, const ir::Node& node);
void write_transpose(GraphWriter& out, const ir::Node& node);
void write_slice(GraphWriter& out, const ir::Node& node);
void write_pad(GraphWriter& out, const ir::Node& node);
void write_scatter(GraphWriter& out, const ir::Node& node);

// quantized.cpp
void write_quantize_or_dequantize(GraphWriter& out, const ir::Node& node);
void write_dynamic_quantization(GraphWriter& out, const ir::Node& node);
void write_integer_matmul(GraphWriter& out, const ir::Node& node);

// regions.cpp
void write_branch(GraphWriter& out, const ir::Node& node);
void write_loop(GraphWriter& out, const ir::Node& node);

}  // namespace sprat::onnx
