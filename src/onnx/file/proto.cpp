// The field numbers are those of onnx.proto.
#include "onnx/file/proto.h"

#include <bit>

#include "base/error.h"
#include "base/signal.h"

namespace sprat::onnx {
namespace {

// Biases, scales and shapes are below this, and a page fault costs more than copying them.
constexpr size_t kLargestCopiedData = 16 << 10;
// Reading a header maps the pages around it. They are given back this often.
constexpr size_t kEvictionStride = 4 << 20;
constexpr int64_t kSparseTensorAttribute = 11;

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

void append_integers(const WireReader& in, ir::Ints& list) {
  in.each_number(WireType::varint, [&](uint64_t bits) { list.push_back(static_cast<int64_t>(bits)); });
}

void read_external_entry(WireReader in, ExternalData& external) {
  std::string_view key;
  std::string_view value;
  while (in.next()) {
    if (in.field() == 1) key = in.bytes();
    if (in.field() == 2) value = in.bytes();
  }
  if (key == "location") external.location = value;
  if (key == "offset") external.offset = value;
  if (key == "length") external.length = value;
}

void read_dimension(WireReader in, ValueInfoProto& info) {
  int64_t size = -1;
  std::string_view name;
  while (in.next()) {
    if (in.field() == 1) size = in.integer();
    if (in.field() == 2) name = in.bytes();
  }
  info.shape->push_back(size < 0 ? -1 : size);
  info.axis_names.emplace_back(size < 0 ? name : "");
}

void read_tensor_type(WireReader in, ValueInfoProto& info) {
  while (in.next()) {
    if (in.field() == 1) info.data_type = in.integer();
    if (in.field() != 2) continue;
    if (!info.shape) info.shape.emplace();
    for (WireReader shape = in.message(); shape.next();) {
      if (shape.field() == 1) read_dimension(shape.message(), info);
    }
  }
}

void read_type(WireReader in, ValueInfoProto& info) {
  const auto read_element = [&](bool& container) {
    info.is_exotic = info.is_exotic || container || info.is_sequence;
    container = true;
    for (WireReader inner = in.message(); inner.next();) {
      if (inner.field() == 1) read_type(inner.message(), info);
    }
  };
  while (in.next()) {
    switch (in.field()) {
      case 1: read_tensor_type(in.message(), info); break;
      case 4: read_element(info.is_sequence); break;
      case 6: break;  // The denotation.
      case 9: read_element(info.is_optional); break;
      default: info.is_exotic = true;
    }
  }
}

ValueInfoProto read_value_info(WireReader in) {
  ValueInfoProto info;
  while (in.next()) {
    if (in.field() == 1) info.name = in.bytes();
    if (in.field() == 2) read_type(in.message(), info);
  }
  return info;
}

void read_opset(WireReader in, std::optional<int64_t>& default_opset) {
  std::string_view domain;
  int64_t version = 0;
  while (in.next()) {
    if (in.field() == 1) domain = plain_domain(in.bytes());
    if (in.field() == 2) version = in.integer();
  }
  if (domain.empty()) default_opset = version;
}

class Parser {
 public:
  explicit Parser(const Storage& file) : file_(file) {}

  ModelProto model() {
    ModelProto model;
    bool has_graph = false;
    for (WireReader in(as_text(file_.bytes())); in.next();) {
      switch (in.field()) {
        case 7:
          read_graph(in.message(), model.graph);
          has_graph = true;
          break;
        case 8: read_opset(in.message(), model.opset); break;
        case 25: model.functions.push_back(function(in.message())); break;
        default: break;
      }
    }
    if (!has_graph) {
      fail(ErrorCode::invalid_model, "it holds no graph, so it is cut off or not an ONNX model");
    }
    return model;
  }

  TensorProto tensor(const WireReader& message) {
    check_signal();
    TensorProto tensor;
    ExternalData external;
    bool is_external = false;
    for (WireReader in = message; in.next();) {
      switch (in.field()) {
        case 1: append_integers(in, tensor.dims); break;
        case 2: tensor.data_type = in.integer(); break;
        case 3: fail(ErrorCode::unsupported, "tensors in segments are not supported; save each whole");
        case 4:
        case 5:
        case 6:
        case 7:
        case 10:
        case 11: tensor.typed_data = message; break;
        case 8: tensor.name = in.bytes(); break;
        case 9: take_raw_data(in.bytes(), tensor); break;
        case 13: read_external_entry(in.message(), external); break;
        case 14: is_external = in.integer() == 1; break;
        default: break;
      }
    }
    if (is_external) tensor.external = std::move(external);
    return tensor;
  }

 private:
  void take_raw_data(std::string_view data, TensorProto& tensor) {
    const bool is_small = data.size() <= kLargestCopiedData;
    tensor.small_raw_data = is_small ? data : "";
    tensor.large_raw_data = is_small ? "" : data;

    const auto passed = static_cast<size_t>(data.data() + data.size() - as_text(file_.bytes()).data());
    if (passed >= evicted_ + kEvictionStride) {
      file_.evict(file_.bytes().subspan(evicted_, passed - evicted_));
      evicted_ = passed;
    }
  }

  TensorProto sparse_tensor(WireReader in) {
    TensorProto values;
    TensorProto indices;
    ir::Ints dims;
    while (in.next()) {
      if (in.field() == 1) values = tensor(in.message());
      if (in.field() == 2) indices = tensor(in.message());
      if (in.field() == 3) append_integers(in, dims);
    }
    values.sparse_indices = std::make_shared<const TensorProto>(std::move(indices));
    values.dense_dims = std::move(dims);
    return values;
  }

  AttributeProto attribute(WireReader in) {
    AttributeProto attribute;
    while (in.next()) {
      switch (in.field()) {
        case 1: attribute.name = in.bytes(); break;
        case 2: attribute.real = in.real(); break;
        case 3: attribute.integer = in.integer(); break;
        case 4: attribute.text = in.bytes(); break;
        case 5: attribute.tensor = std::make_unique<TensorProto>(tensor(in.message())); break;
        case 6:
          attribute.graph = std::make_unique<GraphProto>();
          read_graph(in.message(), *attribute.graph);
          break;
        case 7:
          in.each_number(WireType::fixed32, [&](uint64_t bits) {
            attribute.reals.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
          });
          break;
        case 8: append_integers(in, attribute.integers); break;
        case 9: attribute.texts.push_back(in.bytes()); break;
        case 20: {
          const bool is_known = in.integer() > 0 && in.integer() <= static_cast<int>(AttributeType::texts);
          attribute.type = is_known ? static_cast<AttributeType>(in.integer()) : AttributeType::other;
          if (in.integer() == kSparseTensorAttribute) attribute.type = AttributeType::tensor;
          break;
        }
        case 22: attribute.tensor = std::make_unique<TensorProto>(sparse_tensor(in.message())); break;
        case 21: attribute.reference = in.bytes(); break;
        default: break;
      }
    }
    const bool lacks_message = (attribute.type == AttributeType::tensor && !attribute.tensor) ||
                               (attribute.type == AttributeType::graph && !attribute.graph);
    if (lacks_message) attribute.type = AttributeType::other;
    return attribute;
  }

  NodeProto node(WireReader in) {
    check_signal();
    NodeProto node;
    while (in.next()) {
      switch (in.field()) {
        case 1: node.inputs.push_back(in.bytes()); break;
        case 2: node.outputs.push_back(in.bytes()); break;
        case 3: node.name = in.bytes(); break;
        case 4: node.op_type = in.bytes(); break;
        case 5: node.attributes.push_back(attribute(in.message())); break;
        case 7: node.domain = plain_domain(in.bytes()); break;
        case 8: node.overload = in.bytes(); break;
        default: break;
      }
    }
    return node;
  }

  void read_graph(WireReader in, GraphProto& graph) {
    while (in.next()) {
      switch (in.field()) {
        case 1: graph.nodes.push_back(node(in.message())); break;
        case 5: graph.initializers.push_back(tensor(in.message())); break;
        case 11: graph.inputs.push_back(read_value_info(in.message())); break;
        case 12: graph.outputs.push_back(read_value_info(in.message())); break;
        case 15: graph.initializers.push_back(sparse_tensor(in.message())); break;
        default: break;  // With value_info, which is often stale: types are inferred instead.
      }
    }
  }

  FunctionProto function(WireReader in) {
    FunctionProto function;
    while (in.next()) {
      switch (in.field()) {
        case 1: function.name = in.bytes(); break;
        case 4: function.body.inputs.push_back({.name = in.bytes()}); break;
        case 5: function.body.outputs.push_back({.name = in.bytes()}); break;
        case 7: function.body.nodes.push_back(node(in.message())); break;
        case 9: read_opset(in.message(), function.opset); break;
        case 10: function.domain = plain_domain(in.bytes()); break;
        case 11: function.defaults.push_back(attribute(in.message())); break;
        case 13: function.overload = in.bytes(); break;
        default: break;
      }
    }
    return function;
  }

  const Storage& file_;
  size_t evicted_ = 0;
};

void collect_locations(const GraphProto& graph, std::set<std::string>& locations) {
  const auto collect = [&](const TensorProto& tensor) {
    if (tensor.external) locations.insert(tensor.external->location);
    if (tensor.sparse_indices && tensor.sparse_indices->external) {
      locations.insert(tensor.sparse_indices->external->location);
    }
  };
  for (const TensorProto& initializer : graph.initializers) collect(initializer);
  for (const NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.tensor) collect(*attribute.tensor);
      if (attribute.graph) collect_locations(*attribute.graph, locations);
    }
  }
}

}  // namespace

std::string_view name_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

ir::Origin origin_of(const NodeProto& node) {
  return ir::Origin({.op_type = std::string(node.op_type), .name = std::string(name_of(node))});
}

ModelProto parse_model(const Storage& file) { return Parser(file).model(); }

TensorProto parse_tensor(const Storage& file) {
  return Parser(file).tensor(WireReader(as_text(file.bytes())));
}

std::set<std::string> external_locations(const ModelProto& model) {
  std::set<std::string> locations;
  collect_locations(model.graph, locations);
  for (const FunctionProto& function : model.functions) collect_locations(function.body, locations);
  return locations;
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace sprat::onnx
