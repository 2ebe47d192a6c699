// The field numbers are those of onnx.proto.
#include "onnx/export/outline.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "onnx/export/encoding.h"
#include "onnx/file/node_order.h"
#include "onnx/file/wire_writer.h"

namespace sprat::onnx {
namespace {

// The location by which a view refers to the original file. No path holds a NUL, so it is no other file's.
const std::string& location_of_original() {
  static const std::string location("\0original", 9);
  return location;
}

// Before it, each initializer had to be an input too.
constexpr int64_t kOldestExcerptVersion = 4;

std::string_view first_text(WireReader message, uint32_t field) {
  while (message.next()) {
    if (message.field() == field && !message.bytes().empty()) return message.bytes();
  }
  return {};
}

std::string_view name_of_sparse(WireReader sparse) {
  while (sparse.next()) {
    if (sparse.field() == 1) return first_text(sparse.message(), 8);
  }
  return {};
}

OutlineNode outline_of(const NodeProto& proto) {
  OutlineNode node = {std::string(name_of(proto)), std::string(proto.op_type)};
  const auto append = [](const Names& names, std::vector<std::string>& list) {
    for (const std::string_view name : names) {
      if (!name.empty()) list.emplace_back(name);
    }
  };
  append(proto.inputs, node.reads);
  for (const AttributeProto& attribute : proto.attributes) {
    if (attribute.graph) append(attribute.graph->captures, node.reads);
  }
  append(proto.outputs, node.writes);
  return node;
}

}  // namespace

std::string computed_name(std::string_view name) { return cat(name, " (computed)"); }

Outline::Outline(Source source)
    : source_(with_data_mapped(std::move(source))), proto_(parse_model(*source_.storage)) {
  sort_nodes(proto_.graph);
  std::erase_if(proto_.graph.nodes, [](const NodeProto& node) {
    return std::ranges::all_of(node.outputs, &std::string_view::empty);
  });
  std::ranges::transform(proto_.graph.nodes, std::back_inserter(nodes_), outline_of);
  for (const TensorProto& tensor : proto_.graph.initializers) initializers_[tensor.name].proto = &tensor;
  for (const ValueInfoProto& input : proto_.graph.inputs) {
    if (!initializers_.contains(input.name)) inputs_.emplace_back(input.name);
  }
  for (const ValueInfoProto& output : proto_.graph.outputs) outputs_.emplace_back(output.name);

  int64_t version = kOldestExcerptVersion;
  for (WireReader model(as_text(source_.storage->bytes())); model.next();) {
    const auto field = static_cast<int>(model.field());
    if (field == 1) version = std::max(version, model.integer());
    if (field == 7) index_graph(model.message());
    if (field == 8 || field == 25) header_ += bytes_field(field, model.bytes());
  }
  header_ = number_field(1, version) + bytes_field(2, "sprat") + header_;
}

void Outline::index_graph(WireReader graph) {
  while (graph.next()) {
    const auto field = static_cast<int>(graph.field());
    if (field == 1) encoded_nodes_.emplace(first_text(graph.message(), 2), graph.message());
    if (field == 11) encoded_inputs_.emplace(first_text(graph.message(), 1), graph.bytes());
    if (field != 5 && field != 15) continue;
    const auto found =
        initializers_.find(field == 5 ? first_text(graph.message(), 8) : name_of_sparse(graph.message()));
    if (found == initializers_.end()) continue;
    found->second.field = field;
    found->second.encoded = graph.bytes();
  }
}

Source Outline::view(const Excerpt& excerpt) const {
  const std::string bytes = encode(excerpt, false);
  Memory memory(std::ssize(bytes));
  std::memcpy(memory.data(), bytes.data(), bytes.size());
  Source source = {own(std::move(memory)), source_.path, source_.data_files};
  source.data_files.emplace(location_of_original(), source_.storage);
  return source;
}

std::string Outline::file(const Excerpt& excerpt) const { return encode(excerpt, true); }

std::string Outline::encode(const Excerpt& excerpt, bool holds_weights) const {
  std::string graph = bytes_field(2, "excerpt");
  std::set<std::string_view> read;
  for (const size_t node : excerpt.nodes) {
    graph += bytes_field(1, encode_node(node, excerpt));
    read.insert(nodes_[node].reads.begin(), nodes_[node].reads.end());
  }
  for (const auto& [name, type] : excerpt.inputs) {
    const auto own = encoded_inputs_.find(name);
    graph += bytes_field(11, own != encoded_inputs_.end() ? own->second : encode_value({name, type}));
  }
  for (const auto& [name, type] : excerpt.outputs) {
    graph += bytes_field(12, type ? encode_value({name, *type}) : bytes_field(1, name));
    read.insert(name);
  }
  for (const auto& [name, tensor] : excerpt.constants)
    graph.append(encode_initializer({name, tensor})).append(as_text(tensor.bytes()));
  for (const std::string_view name : read) {
    if (const auto found = initializers_.find(name); found != initializers_.end())
      graph += encode_weight(found->second, holds_weights);
  }
  return graph.insert(0, header_ + encode_graph_header(graph.size()));
}

std::string Outline::encode_node(size_t node, const Excerpt& excerpt) const {
  // One without a name goes by its first output, which may change.
  std::string fields = bytes_field(3, nodes_[node].name);
  for (WireReader in = encoded_nodes_.at(nodes_[node].writes[0]); in.next();) {
    const auto field = static_cast<int>(in.field());
    const bool bears_on_results =
        field == 1 || field == 2 || field == 4 || field == 5 || field == 7 || field == 8;
    if (!bears_on_results) continue;
    const bool is_fed = field == 2 && excerpt.inputs.contains(std::string(in.bytes()));
    fields += bytes_field(field, is_fed ? computed_name(in.bytes()) : in.bytes());
  }
  return fields;
}

std::string Outline::encode_weight(const Initializer& initializer, bool holds_weights) const {
  const TensorProto& tensor = *initializer.proto;
  const std::string_view large = tensor.large_raw_data;
  const bool moves = holds_weights ? tensor.external.has_value() : !large.empty() && !tensor.external;
  if (!moves || tensor.sparse_indices) return bytes_field(initializer.field, initializer.encoded);

  std::string fields;
  for (const int64_t size : tensor.dims) fields += number_field(1, size);
  fields += number_field(2, tensor.data_type) + bytes_field(8, tensor.name);
  if (tensor.external) return bytes_field(5, fields + bytes_field(9, external_bytes(*tensor.external)));
  const int64_t offset = large.data() - as_text(source_.storage->bytes()).data();
  return bytes_field(5, fields + encode_location(location_of_original(), offset, large.size()));
}

std::string_view Outline::external_bytes(const ExternalData& external) const {
  const std::string_view file = as_text(source_.data_files.at(external.location)->bytes());
  return file.substr(external.offset.empty() ? 0 : std::stoull(external.offset),
                     external.length.empty() ? file.size() : std::stoull(external.length));
}

}  // namespace sprat::onnx
