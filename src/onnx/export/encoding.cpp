// The field numbers are those of onnx.proto.
#include "onnx/export/encoding.h"

#include <algorithm>
#include <unordered_set>

#include "onnx/file/tensor_loader.h"
#include "onnx/file/wire_writer.h"

namespace sprat::onnx {
namespace {

// The version that came out with the opset, since an engine refuses a newer one than it knows.
int64_t ir_version_for(int64_t opset) {
  constexpr int64_t kVersionOfOldestOpset = 7;
  constexpr int64_t kOpsetsWithNewVersion[] = {15, 19, 21, 23, 24, 25, 28};
  return kVersionOfOldestOpset +
         std::ranges::count_if(kOpsetsWithNewVersion, [&](int64_t first) { return first <= opset; });
}

struct AttributeEncoder {
  static std::string typed(AttributeType type, const std::string& fields) {
    return fields + number_field(20, static_cast<int64_t>(type));
  }
  std::string operator()(float real) const { return typed(AttributeType::real, real_field(2, real)); }
  std::string operator()(int64_t integer) const {
    return typed(AttributeType::integer, number_field(3, integer));
  }
  std::string operator()(const std::string& text) const {
    return typed(AttributeType::text, bytes_field(4, text));
  }
  std::string operator()(const std::shared_ptr<GraphDraft>& graph) const {
    return typed(AttributeType::graph, bytes_field(6, encode_graph(*graph)));
  }
  std::string operator()(const std::vector<float>& reals) const {
    std::string fields;
    for (const float real : reals) fields += real_field(7, real);
    return typed(AttributeType::reals, fields);
  }
  std::string operator()(const std::vector<std::string>& texts) const {
    std::string fields;
    for (const std::string& text : texts) fields += bytes_field(9, text);
    return typed(AttributeType::texts, fields);
  }
  std::string operator()(const ir::Ints& integers) const {
    std::string fields;
    for (const int64_t integer : integers) fields += number_field(8, integer);
    return typed(AttributeType::integers, fields);
  }
};

std::string encode_node(const NodeDraft& node) {
  std::string fields;
  for (const std::string& input : node.inputs) fields += bytes_field(1, input);
  for (const ValueDraft& output : node.outputs) fields += bytes_field(2, output.name);
  fields += bytes_field(3, node.name) + bytes_field(4, node.op_type);
  for (const auto& [name, value] : node.attributes) {
    fields += bytes_field(5, bytes_field(1, name) + std::visit(AttributeEncoder{}, value));
  }
  return fields;
}

std::string encode_tensor_type(const InitializerDraft& initializer) {
  const auto& [name, tensor, perm] = initializer;
  std::string fields;
  for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    fields += number_field(1, tensor.shape()[perm.empty() ? axis : perm[axis]]);
  }
  return fields + number_field(2, data_type_of(tensor.dtype())) + bytes_field(8, name);
}

}  // namespace

std::string encode_value(const ValueDraft& value) {
  std::string shape;
  for (size_t axis = 0; axis < value.type.shape.size(); ++axis) {
    const ir::Dim& size = value.type.shape[axis];
    const bool has_name = axis < value.axis_names.size() && !value.axis_names[axis].empty();
    shape += bytes_field(1, size.is_constant() ? number_field(1, size.value())
                            : has_name         ? bytes_field(2, value.axis_names[axis])
                                               : "");
  }
  const std::string tensor_type = number_field(1, data_type_of(value.type.dtype)) + bytes_field(2, shape);
  return bytes_field(1, value.name) + bytes_field(2, bytes_field(1, tensor_type));
}

std::string encode_header(int64_t opset) {
  return number_field(1, ir_version_for(opset)) + bytes_field(2, "sprat") +
         bytes_field(8, bytes_field(1, "") + number_field(2, opset));
}

std::string encode_graph(const GraphDraft& graph) {
  std::string fields;
  for (const NodeDraft& node : graph.nodes) fields += bytes_field(1, encode_node(node));
  fields += bytes_field(2, graph.name);
  for (const ValueDraft& input : graph.inputs) fields += bytes_field(11, encode_value(input));
  std::unordered_set<std::string_view> outputs;
  for (const ValueDraft& output : graph.outputs) {
    fields += bytes_field(12, encode_value(output));
    outputs.insert(output.name);
  }
  for (const NodeDraft& node : graph.nodes) {
    for (const ValueDraft& value : node.outputs) {
      if (!value.name.empty() && !outputs.contains(value.name))
        fields += bytes_field(13, encode_value(value));
    }
  }
  return fields;
}

std::string encode_initializer(const InitializerDraft& initializer) {
  const size_t size = initializer.tensor.bytes().size();
  const std::string fields = encode_tensor_type(initializer) + bytes_header(9, size);
  return bytes_header(5, fields.size() + size) + fields;
}

std::string encode_initializer(const InitializerDraft& initializer, const std::string& location,
                               int64_t offset) {
  return bytes_field(5, encode_tensor_type(initializer) +
                            encode_location(location, offset, initializer.tensor.bytes().size()));
}

std::string encode_location(const std::string& location, int64_t offset, size_t length) {
  const auto entry = [](std::string_view key, const std::string& value) {
    return bytes_field(13, bytes_field(1, key) + bytes_field(2, value));
  };
  return entry("location", location) + entry("offset", cat(offset)) + entry("length", cat(length)) +
         number_field(14, 1);
}

std::string encode_graph_header(size_t size) { return bytes_header(7, size); }

}  // namespace sprat::onnx
