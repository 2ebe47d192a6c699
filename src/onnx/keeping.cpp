#include "onnx/keeping.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <unordered_set>

#include "onnx/file/wire_writer.h"
#include "onnx/support.h"

namespace sprat::onnx {
namespace {

// These can come down to one primitive, which the export would write as a slower operator, or as one that
// engines do not match with its quantisation.
constexpr std::string_view kAlwaysKept[] = {"ConvInteger",   "ConvTranspose", "Gemm",   "GlobalAveragePool",
                                            "GlobalMaxPool", "Reciprocal",    "Resize", "Swish",
                                            "Upsample"};

struct ChangeOfForm {
  std::string_view op_type;
  int64_t opset;
};

// A node from before such a change cannot be copied: the opset that is written has replaced its form, or
// deprecated it.
constexpr ChangeOfForm kChangesOfForm[] = {
    {"BatchNormalization", 9}, {"Clip", 11},       {"GroupNormalization", 21},
    {"Hardmax", 13},           {"LogSoftmax", 13}, {"Pad", 11},
    {"ReduceSum", 13},         {"Scatter", 13},    {"Slice", 10},
    {"Softmax", 13},           {"Split", 13},      {"Squeeze", 13},
    {"Unsqueeze", 13}};

struct NodeToKeep {
  std::string op_type;
  /// Null for one that is absent.
  std::vector<ir::Value*> inputs;
  AttributeDrafts attributes;
};

// Whether the way from the node's operands to `result` has several steps besides reshapes, or a higher rank.
bool was_taken_apart(const ir::Value* result, int64_t first_new_id, int64_t highest_rank) {
  const ir::Node* step = nullptr;
  for (std::vector pending = {result}; !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    const ir::Node* node = value->producer();
    if (!node || node == step || value->id() < first_new_id || node->op() == ir::Op::dims) continue;
    if (value->rank() > std::max<int64_t>(highest_rank, 2)) return true;  // Products make vectors matrices.
    if (node->op() != ir::Op::reshape && std::exchange(step, node)) return true;
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
  }
  return false;
}

// No operator of ONNX stands for a function of the host, so only the whole node can be written.
bool calls_the_host(std::span<const Operand> outputs, int64_t first_new_id) {
  std::vector<const ir::Value*> pending;
  for (const Operand& output : outputs) {
    if (ir::Value* const* value = std::get_if<ir::Value*>(&output)) pending.push_back(*value);
  }
  for (std::unordered_set<const ir::Value*> seen; !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!value || !value->producer() || value->id() < first_new_id || !seen.insert(value).second) continue;
    if (value->producer()->op() == ir::Op::call) return true;
    pending.insert(pending.end(), value->producer()->inputs().begin(), value->producer()->inputs().end());
  }
  return false;
}

// Folding it would undo the saving that the narrow type is there for.
bool widens_weight(const ir::Value* result) {
  const ir::Node* node = result->producer();
  return node && node->op() == ir::Op::cast && node->input(0)->constant() &&
         size_of(node->input(0)->dtype()) < size_of(result->dtype());
}

// Nothing if it has a sequence among its operands, or a tensor or a graph among its attributes.
std::optional<NodeToKeep> copy_of_node(const NodeContext& node, const Operator& entry) {
  NodeToKeep copy{.op_type = std::string(entry.name)};
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!std::holds_alternative<ir::Value*>(node.operand(i))) return std::nullopt;
    copy.inputs.push_back(node.optional_input(i));
  }
  for (const auto& [name, attribute] : node.attributes()) {
    if (name.starts_with("__")) continue;
    auto& value = copy.attributes.emplace_back(AttributeDraft{.name = std::string(name)}).value;
    switch (attribute->type) {
      case AttributeType::real: value = attribute->real; break;
      case AttributeType::integer: value = attribute->integer; break;
      case AttributeType::text: value = std::string(attribute->text); break;
      case AttributeType::reals: value = attribute->reals; break;
      case AttributeType::integers: value = attribute->integers; break;
      case AttributeType::texts:
        value = std::vector<std::string>(attribute->texts.begin(), attribute->texts.end());
        break;
      default: return std::nullopt;
    }
  }
  return copy;
}

// Upsample, and Resize in opset 10.
bool update_upsample(NodeContext& node, NodeToKeep& copy) {
  const std::optional<std::vector<float>> stated = node.reals("scales");
  ir::Value* scales = stated ? node.constant(ir::Tensor::of({std::ssize(*stated)}, *stated)) : node.input(1);
  const bool is_nearest = !node.has("mode") || node.text("mode") == "nearest";
  // It rounds down along an axis that grows, and up along one that shrinks.
  if (is_nearest && copy.op_type == "Resize") {
    if (!scales->constant()) return false;
    for (int64_t i = 0; i < scales->constant()->size(); ++i) {
      if (scales->constant()->number_at(i) < 1) return false;
    }
  }
  copy = {.op_type = "Resize",
          .inputs = {node.input(0), nullptr, scales},
          .attributes = {{"mode", is_nearest ? "nearest" : "linear"},
                         {"coordinate_transformation_mode", "asymmetric"},
                         {"nearest_mode", "floor"}}};
  return true;
}

// Before opset 10, K was an attribute.
void update_top_k(NodeContext& node, NodeToKeep& copy) {
  copy.inputs = {node.input(0), node.dims({1}, {node.integer("k")})};
  std::erase_if(copy.attributes, [](const AttributeDraft& attribute) { return attribute.name == "k"; });
}

// Gives the node its form in the opset that is written, if it can.
bool update_form(NodeContext& node, NodeToKeep& copy) {
  if (copy.op_type == "Upsample" || (copy.op_type == "Resize" && node.opset() < 11)) {
    return update_upsample(node, copy);
  }
  if (copy.op_type == "Resize") {
    for (ir::Value*& list : std::span(copy.inputs).subspan(1)) {
      if (list && ir::element_count(list->shape()) == 0) list = nullptr;
    }
    constexpr std::string_view kCoordinates = "coordinate_transformation_mode";
    return !node.has(kCoordinates) || node.text(kCoordinates) != "tf_half_pixel_for_nn";
  }
  return std::ranges::none_of(kChangesOfForm, [&](const ChangeOfForm& change) {
    return change.op_type == copy.op_type && node.opset() < change.opset;
  });
}

ir::Value* add_foreign(NodeContext& node, NodeToKeep copy, const ir::TensorType& type, Original& original,
                       size_t output = 0, ir::Node* before = nullptr) {
  const ir::ForeignAttrs attrs{.node = std::ssize(original.nodes), .dtype = type.dtype, .shape = type.shape};
  KeptNode& kept = original.nodes.emplace_back(KeptNode{
      .op_type = std::move(copy.op_type), .attributes = std::move(copy.attributes), .output = output});
  for (const ir::Value* input : copy.inputs) kept.has_input.push_back(input != nullptr);
  std::erase(copy.inputs, nullptr);
  return ir::Builder(node.graph(), before, node.origin()).add(ir::Op::foreign, std::move(copy.inputs), attrs);
}

// A size that a function of the host found cannot be written either. If the result shows it, it is measured
// there. Any other served only the node's own steps, which are not written.
void keep_sizes(NodeContext& node, const NodeToKeep& copy, const ir::TensorType& type, int32_t first_symbol,
                int64_t first_new_id, Original& original) {
  for (int32_t id = first_symbol; id < node.region().symbols().count(); ++id) {
    const ir::Value* source = node.region().symbols()[{id}].source;
    if (!source || !source->producer() || source->uses().empty()) continue;
    ir::Value* found = source->producer()->output();
    if (!calls_the_host(std::array{Operand(found)}, first_new_id)) continue;
    const auto shown = std::ranges::find(type.shape, ir::Dim(ir::Symbol{id}));
    ir::Builder builder(node.graph(), found->producer());
    if (shown == type.shape.end()) {
      node.graph().replace_uses(found, builder.broadcast(builder.scalar(DType::i64, 0), found->shape()));
      continue;
    }
    node.graph().replace_uses(found, add_foreign(node, copy, found->type(), original, 0, found->producer()));
    original.nodes.back().required_outputs = {type};
    original.nodes.back().measured_axis = shown - type.shape.begin();
  }
}

// The field numbers are those of onnx.proto.
void keep_graph_notes(WireReader in, Original& original) {
  while (in.next()) {
    if (in.field() == 2) original.graph_name = in.bytes();
    if (in.field() == 10) original.graph_notes += bytes_field(10, in.bytes());  // doc_string
  }
}

}  // namespace

void keep_description(const Source& source, const ModelProto& model, Original& original) {
  original.opset = model.opset.value_or(kAssumedOpset);
  for (WireReader in(as_text(source.storage->bytes())); in.next();) {
    const auto field = static_cast<int>(in.field());
    // The domain, doc_string and metadata_props; then the model_version.
    if (field == 4 || field == 6 || field == 14) original.model_notes += bytes_field(field, in.bytes());
    if (field == 5) original.model_notes += number_field(field, in.integer());
    if (field == 7) keep_graph_notes(in.message(), original);
  }
  source.storage->evict(source.storage->bytes());
  if (source.path.empty()) return;
  original.paths = {source.path};
  for (const std::string& location : external_locations(model)) {
    original.paths.push_back((std::filesystem::path(source.path).parent_path() / location).string());
  }
}

std::vector<Operand> import_or_keep(NodeContext& node, const Operator& entry, Original& original) {
  const int64_t first_new_id = node.graph().value_id_limit();
  const int32_t symbol_count = node.region().symbols().count();
  std::vector<size_t> wanted;
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (node.wants_output(i)) wanted.push_back(i);
  }
  std::vector<Operand> outputs = node.import(entry);

  // A function may have an opset of its own.
  if (node.opset() != original.opset) return outputs;
  // The export declares no other domain.
  if (entry.name.find('.') != std::string_view::npos) return outputs;
  // Two copies of a node that draws random numbers would disagree.
  if (entry.name == "Dropout" && wanted.size() > 1) return outputs;
  const bool is_recurrent = entry.name == "LSTM" || entry.name == "GRU" || entry.name == "RNN";
  const bool must_be_whole = is_recurrent || calls_the_host(outputs, first_new_id);
  if (auto copy = must_be_whole ? copy_of_node(node, entry) : std::nullopt) {
    if (entry.name == "TopK" && node.opset() < 10) update_top_k(node, *copy);
    keep_sizes(node, *copy, as_tensor(outputs.at(0), "a result")->type(), symbol_count, first_new_id,
               original);
    // Only the recurrent layers may leave out their first output, and only TopK needs its second.
    std::vector<ir::TensorType> required;
    for (const Operand& output : outputs) {
      if (std::ssize(required) < (is_recurrent ? 0 : entry.name == "TopK" ? 2 : 1))
        required.push_back(as_tensor(output, "a result")->type());
    }
    // A node has one result, so each output that is used gets a copy of it, and the export joins them again.
    const size_t first = original.nodes.size();
    for (const size_t i : wanted) {
      outputs[i] = add_foreign(node, *copy, as_tensor(outputs[i], "a result")->type(), original, i);
      original.nodes.back().first_of_node = first;
      original.nodes.back().required_outputs = required;
    }
    return outputs;
  }
  if (wanted != std::vector<size_t>{0}) return outputs;
  ir::Value* const* given = std::get_if<ir::Value*>(outputs.data());
  const ir::Value* result = given ? *given : nullptr;
  if (!result || result->id() < first_new_id || result->constant() || node.tracker().elements(result)) {
    return outputs;
  }
  std::optional<NodeToKeep> copy = copy_of_node(node, entry);
  if (!copy) return outputs;
  int64_t highest_rank = result->rank();
  for (const ir::Value* input : copy->inputs)
    highest_rank = std::max(highest_rank, input ? input->rank() : 0);
  // Like any convolution, it keeps its rank.
  if (highest_rank > original.max_rank && entry.name != "ConvInteger") return outputs;

  const bool reads_sizes_from_data = node.region().symbols().count() > symbol_count;
  const bool is_better_whole = std::ranges::find(kAlwaysKept, entry.name) != std::end(kAlwaysKept) ||
                               reads_sizes_from_data || widens_weight(result) ||
                               was_taken_apart(result, first_new_id, highest_rank);
  if (is_better_whole && update_form(node, *copy)) {
    outputs[0] = add_foreign(node, std::move(*copy), result->type(), original);
  }
  return outputs;
}

}  // namespace sprat::onnx
