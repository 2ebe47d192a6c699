// A draft's parts as ONNX's messages.
#pragma once

#include <cstdint>
#include <string>

#include "onnx/export/draft.h"

namespace sprat::onnx {

/// The fields of a ValueInfoProto.
std::string encode_value(const ValueDraft& value);
/// The fields of the ModelProto that say how to read it, and who wrote it.
std::string encode_header(int64_t opset);
/// The fields of the GraphProto, but for its initializers.
std::string encode_graph(const GraphDraft& graph);

/// The whole field of the GraphProto, up to the tensor's elements, which must follow.
std::string encode_initializer(const InitializerDraft& initializer);
/// The whole field, for a tensor whose elements are in another file.
std::string encode_initializer(const InitializerDraft& initializer, const std::string& location,
                               int64_t offset);

/// The fields of a TensorProto that say where in another file its elements are.
std::string encode_location(const std::string& location, int64_t offset, size_t length);

/// What comes in front of the GraphProto's `size` bytes.
std::string encode_graph_header(size_t size);

}  // namespace sprat::onnx
