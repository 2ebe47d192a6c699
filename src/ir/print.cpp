// Prints the text form.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "ir/attribute_fields.h"
#include "ir/dim_writer.h"
#include "ir/scanner.h"
#include "ir/text.h"

namespace sprat::ir {
namespace {

std::string element_text(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::f64) return cat(tensor.number_at(index));
  if (is_float(tensor.dtype())) return cat(static_cast<float>(tensor.number_at(index)));
  const int64_t value = tensor.integer_at(index);
  if (tensor.dtype() == DType::boolean) return value != 0 ? "true" : "false";
  return tensor.dtype() == DType::u64 ? cat(static_cast<uint64_t>(value)) : cat(value);
}

std::string elements_text(const Tensor& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  const int64_t width = size_of(tensor.dtype());
  const bool uniform =
      tensor.size() > 1 && std::memcmp(bytes.data(), &bytes[width], bytes.size() - width) == 0;
  std::string text;
  for (int64_t i = 0; i < (uniform ? 1 : tensor.size()); ++i)
    text += cat(i > 0 ? ", " : "", element_text(tensor, i));
  return text;
}

std::string word_or_string(std::string_view name) {
  return is_word(name) ? std::string(name) : in_quotes(name);
}

struct FieldText {
  DimWriter& dims;

  std::string operator()(const bool* value) const { return *value ? "true" : "false"; }
  std::string operator()(Choice choice) const { return std::string(choice.names[*choice.index]); }
  std::string operator()(const std::string* value) const { return in_quotes(*value); }
  std::string operator()(const Dim* dim) const { return dims.text(*dim); }
  std::string operator()(const int64_t* value) const { return cat(*value); }
  std::string operator()(const float* value) const { return cat(*value); }
  std::string operator()(const DType* value) const { return cat(*value); }
  template <class T>
  std::string operator()(const std::vector<T>* items) const {
    std::string text = "[";
    for (const T& item : *items) text += cat(text.size() > 1 ? "," : "", (*this)(&item));
    return text + ']';
  }
};

/// Prints one graph; each region has a printer of its own, as it has names of its own.
class Printer {
 public:
  Printer(const PrintOptions& options, DimWriter& dims, std::string& text, std::string indent)
      : options_(options), dims_(dims), text_(text), indent_(std::move(indent)) {}

  void print_graph(const Graph& graph) {
    std::vector<std::string> inputs;
    for (const Value* input : graph.inputs())
      inputs.push_back(cat(label(input), ": ", type_text(input->type())));
    text_ += cat("graph (", join(inputs, ", "), ") {\n");
    if (!options_.canonical) {
      for (const Requirement& requirement : graph.requirements()) print_requirement(requirement);
    }
    for (const Node* node : graph.nodes()) print_node(*node);
    const std::string outputs = operands_text(graph.outputs());
    text_ += cat(indent_, "  return", outputs.empty() ? "" : " ", outputs, '\n', indent_, '}');
  }

 private:
  const std::string& label(const Value* value) {
    const auto [entry, fresh] = labels_.try_emplace(value);
    if (!fresh) return entry->second;
    if (options_.canonical || value->name.empty()) return entry->second = cat('%', unnamed_++);
    const int64_t earlier = name_counts_[value->name]++;
    return entry->second = cat('%', word_or_string(value->name), earlier > 0 ? cat('#', earlier) : "");
  }

  std::string type_text(const TensorType& type) { return cat(type.dtype, FieldText{dims_}(&type.shape)); }

  /// First prints the constants among them that have not been printed yet.
  std::string operands_text(std::span<Value* const> values) {
    std::vector<std::string> labels;
    for (const Value* value : values) {
      if (const Tensor* tensor = value->constant(); tensor != nullptr && !labels_.contains(value)) {
        text_ += cat(indent_, "  ", label(value), " = constant ", value->type(), " {",
                     tensor->size() > options_.max_elements ? "..." : elements_text(*tensor), "}\n");
      }
      labels.push_back(label(value));
    }
    return join(labels, ", ");
  }

  void print_origin(const Origin& origin) {
    std::string_view separator = " from ";
    for (const SourceNode& source : origin.sources()) {
      text_ += cat(separator, word_or_string(source.op_type), ' ', in_quotes(source.name));
      separator = ", ";
    }
  }

  void print_requirement(const Requirement& requirement) {
    const std::string left = dims_.text(requirement.left);
    text_ += cat(indent_, "  require ", requirement.relation, '(', left, ", ", dims_.text(requirement.right),
                 ") ", in_quotes(requirement.complaint));
    print_origin(requirement.origin);
    text_ += '\n';
  }

  void print_attributes(const Node& node) {
    Attributes attributes = node.attributes();
    Attributes defaults = default_attributes(node.op());
    const std::vector<Field> fields = fields_of(attributes);
    const std::vector<Field> default_fields = fields_of(defaults);
    for (size_t i = 0; i < fields.size(); ++i) {
      const std::string value = std::visit(FieldText{dims_}, fields[i].place);
      // These two say what the node does, so a reader should not have to know their defaults.
      const bool essential = fields[i].name == "kind" || fields[i].name == "to";
      if (essential || value != std::visit(FieldText{dims_}, default_fields[i].place)) {
        text_ += cat(' ', fields[i].name, '=', value);
      }
    }
  }

  void print_node(const Node& node) {
    const std::string operands = operands_text(node.inputs());
    const std::string results = operands_text(node.outputs());
    text_ += cat(indent_, "  ", results, results.empty() ? "" : " = ", node.op(), '(', operands, ')');
    print_attributes(node);
    if (!options_.canonical) print_origin(node.origin);
    for (const Graph& region : node.regions()) {
      text_ += ' ';
      Printer(options_, dims_, text_, indent_ + "  ").print_graph(region);
    }
    if (!options_.canonical) {
      for (const Value* result : node.outputs()) {
        text_ += cat(result == node.output() ? "  // " : ", ", type_text(result->type()));
      }
    }
    text_ += '\n';
  }

  const PrintOptions& options_;
  DimWriter& dims_;
  std::string& text_;
  std::string indent_;
  std::unordered_map<const Value*, std::string> labels_;
  std::unordered_map<std::string_view, int64_t> name_counts_;
  int64_t unnamed_ = 0;
};

}  // namespace

std::string print(const Graph& graph, const PrintOptions& options) {
  DimWriter dims;
  std::string text;
  Printer(options, dims, text, "").print_graph(graph);
  return cat(dims.definitions(), text, '\n');
}

}  // namespace sprat::ir
