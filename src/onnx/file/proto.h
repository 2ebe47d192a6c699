// The parts of ONNX's messages that bear on results. Views point into the file, which must outlive them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/storage.h"
#include "ir/dim.h"
#include "ir/origin.h"
#include "onnx/file/wire.h"

namespace sprat::onnx {

using Names = std::vector<std::string_view>;

struct ExternalData {
  std::string location;
  std::string offset;
  std::string length;
};

/// The name and small data are copies: they lie between the weights, and reading them in place later would
/// bring the weights' pages back into memory.
struct TensorProto {
  std::string name;
  ir::Ints dims;
  int64_t data_type = 0;
  std::string small_raw_data;
  std::string_view large_raw_data;
  /// The whole message, if its elements are in a typed field.
  std::optional<WireReader> typed_data;
  std::optional<ExternalData> external;
  /// Of a sparse tensor, whose fields above are those of its list of values.
  std::shared_ptr<const TensorProto> sparse_indices;
  ir::Ints dense_dims;
};

struct ValueInfoProto {
  std::string_view name;
  /// The type is a tensor within neither, either or both of these, the optional outermost; or it is exotic.
  bool is_optional = false;
  bool is_sequence = false;
  bool is_exotic = false;
  int64_t data_type = 0;
  /// A size is negative if dynamic.
  std::optional<ir::Ints> shape;
  std::vector<std::string> axis_names;
};

struct GraphProto;

/// ONNX's numbers. The types that are left out are those that no supported operator takes.
enum class AttributeType : uint8_t { other, real, integer, text, tensor, graph, reals, integers, texts };

struct AttributeProto {
  std::string_view name;
  /// In a function's body: the attribute of the call that this one stands for.
  std::string_view reference;
  AttributeType type = AttributeType::other;
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  std::unique_ptr<TensorProto> tensor;
  std::unique_ptr<GraphProto> graph;
  std::vector<float> reals;
  ir::Ints integers;
  std::vector<std::string_view> texts;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  /// Empty for the default domain, however the file spells it.
  std::string_view domain;
  std::string_view overload;
  /// An empty name stands for an absent optional input or output.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
};

/// A node without a name goes by that of its first output.
std::string_view name_of(const NodeProto& node);
ir::Origin origin_of(const NodeProto& node);

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  /// What it reads but does not define; set by sort_nodes.
  Names captures;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  /// Of the default domain.
  std::optional<int64_t> opset;
  std::vector<AttributeProto> defaults;
  GraphProto body;
};

struct ModelProto {
  /// Of the default domain.
  std::optional<int64_t> opset;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

/// The weights are skipped, and the pages around them leave memory as the reading passes them.
ModelProto parse_model(const Storage& file);
TensorProto parse_tensor(const Storage& file);

/// The files of its external data, as it spells them.
std::set<std::string> external_locations(const ModelProto& model);

std::string_view as_text(std::span<const std::byte> bytes);

}  // namespace sprat::onnx
