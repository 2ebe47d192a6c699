#include "onnx/import.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "base/signal.h"
#include "base/star_pattern.h"
#include "onnx/file/foreign_formats.h"
#include "onnx/file/node_order.h"
#include "onnx/folding_builder.h"
#include "onnx/keeping.h"
#include "onnx/ports.h"
#include "onnx/scope.h"
#include "onnx/support.h"
#include "onnx/tapping.h"

namespace sprat::onnx {
namespace {

// Runs `read`, and puts the file's path in front of its errors.
template <class Read>
auto naming_the_file(const Source& source, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (source.path.empty()) throw;
    throw error.within(source.path);
  }
}

template <class Proto>
Proto parse(const Storage& file, Proto (*parser)(const Storage&)) {
  try {
    return parser(file);
  } catch (const Error&) {
    check_signal();
    refuse_foreign_format(as_text(file.bytes()));
    throw;
  }
}

void sort_all_nodes(ModelProto& model) {
  sort_nodes(model.graph);
  for (FunctionProto& function : model.functions) sort_nodes(function.body);
}

void keep_outputs(GraphProto& graph, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return;
  std::vector<std::string> names;
  std::erase_if(graph.outputs, [&](const ValueInfoProto& output) {
    names.push_back(in_quotes(output.name));
    return std::ranges::none_of(
        patterns, [&](const std::string& each) { return star_matches(each, output.name).has_value(); });
  });
  if (graph.outputs.empty() && !names.empty())
    fail(ErrorCode::invalid_argument, "none of its outputs is among those to keep; they are ",
         join(names, ", "));
}

// Older files list every initializer as an input too.
std::vector<const ValueInfoProto*> real_inputs(const GraphProto& graph) {
  std::unordered_set<std::string_view> initializers;
  for (const TensorProto& initializer : graph.initializers) initializers.insert(initializer.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!initializers.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Declaration declaration_of(const ValueInfoProto& carrier, std::string form) {
  return {.port = {std::string(carrier.name), carrier.axis_names, std::move(form)},
          .dtype = find_dtype(carrier.data_type),
          .shape = carrier.shape};
}

// The file's names for the axes hold only if it is right about the rank.
ir::Port port_of(const ValueInfoProto& info, const ir::Value* value, std::string form) {
  ir::Port port{std::string(info.name), std::vector<std::string>(value->rank()), std::move(form)};
  if (std::ssize(info.axis_names) != value->rank()) return port;
  for (int64_t axis = 0; axis < value->rank(); ++axis) {
    if (!value->shape()[axis].is_constant()) port.axis_names[axis] = info.axis_names[axis];
  }
  return port;
}

class Importer {
 public:
  Importer(const Source& source, const ModelProto& proto, const KnownInputs& known, Original* original)
      : proto_(proto),
        known_(known),
        carriers_(real_inputs(proto.graph), known),
        inputs_(carriers_.tensors()),
        context_(source, proto, original),
        inventory_(check_support(proto, context_.functions)) {}

  std::variant<ir::Model, Undecided> run() {
    const auto has_domain = [](const NodeProto& node) { return !node.domain.empty(); };
    const bool needs_opset =
        proto_.graph.nodes.empty() || !std::ranges::all_of(proto_.graph.nodes, has_domain);
    if (!proto_.opset && proto_.functions.empty() && needs_opset) {
      fail(ErrorCode::invalid_model, "it states no opset, so it is cut off or incomplete; ",
           "download or export it again");
    }
    for (const ValueInfoProto& output : proto_.graph.outputs) check_has_form(output, "output");
    for (const ValueInfoProto* input : inputs_) check_can_export(input->name, carriers_.form_of(input->name));
    fix_inputs();
    std::vector<std::string> ranks_needed;
    for (const ValueInfoProto* input : inputs_) {
      check_input(*input);
      if (!shape_of(*input)) ranks_needed.emplace_back(input->name);
    }
    if (!carriers_.counts_needed().empty()) return undecided({.values_needed = carriers_.counts_needed()});
    if (!ranks_needed.empty()) return undecided({.ranks_needed = std::move(ranks_needed)});
    try {
      return build();
    } catch (const InputsNeeded& needed) {
      return undecided({.values_needed = needed.inputs.by_value, .shapes_needed = needed.inputs.by_shape});
    }
  }

 private:
  const ir::Tensor* known_value(const ValueInfoProto& input) const {
    const auto found = known_.values.find(std::string(input.name));
    return found == known_.values.end() ? nullptr : &found->second;
  }

  void check_can_export(std::string_view port, std::string_view form) const {
    if (!context_.original || form.empty()) return;
    fail(ErrorCode::unsupported, in_quotes(port), " is of the type ", form,
         ", which sprat runs but cannot write as ONNX; use the model as it is");
  }

  // The caller of a model that its first run compiles has only the file's word for how to read an output.
  void check_is_as_declared(const ValueInfoProto& output, std::string_view form) const {
    const bool is_late = !known_.values.empty() || !known_.ranks.empty() || !known_.run_shapes.empty();
    if (!is_late || form == declared_form(output)) return;
    fail(ErrorCode::unsupported, "output ", in_quotes(output.name), " comes to ",
         form.empty() ? "a plain tensor" : cat("the type ", form), ", which the file does not declare; ",
         "infer its types with onnx.shape_inference");
  }

  // The input that the user wants to fix to this shape.
  const ValueInfoProto& input_to_fix(const std::string& name, const ir::Ints& shape) const {
    const auto input = std::ranges::find(inputs_, name, &ValueInfoProto::name);
    if (input == inputs_.end()) {
      std::vector<std::string> names;
      names.reserve(inputs_.size());
      for (const ValueInfoProto* other : inputs_) names.push_back(in_quotes(other->name));
      fail(ErrorCode::invalid_argument, "it has no input ", in_quotes(name), " to fix; its inputs are ",
           join(names, ", "));
    }
    const std::optional<ir::Ints>& declared = (*input)->shape;
    const auto fits = [](int64_t stated, int64_t size) { return stated < 0 || stated == size; };
    if (declared && !std::ranges::equal(*declared, shape, fits)) {
      fail(ErrorCode::invalid_argument, "input ", in_quotes(name), " has the shape [", join(*declared),
           "], where -1 is any size, so it cannot be fixed to [", join(shape), "]");
    }
    return **input;
  }

  void fix_inputs() {
    for (const auto& [name, shape] : known_.shapes) input_to_fix(name, shape);
    for (const auto& [name, value] : known_.constants) {
      const ValueInfoProto& input = input_to_fix(name, value.shape());
      if (const DType dtype = dtype_from(input.data_type); dtype != value.dtype()) {
        fail(ErrorCode::invalid_argument, "input ", in_quotes(name), " is ", dtype,
             ", so it cannot be fixed to a value of ", value.type());
      }
      std::erase(inputs_, &input);
    }
  }

  // As far as a run has shown it, the user has fixed it, or the file declares it.
  std::optional<ir::Ints> shape_of(const ValueInfoProto& input) const {
    if (const auto shown = known_.run_shapes.find(std::string(input.name)); shown != known_.run_shapes.end())
      return shown->second;
    if (const auto fixed = known_.shapes.find(std::string(input.name)); fixed != known_.shapes.end())
      return fixed->second;
    if (input.shape) return input.shape;
    if (const ir::Tensor* value = known_value(input)) return ir::Ints(value->shape().size(), -1);
    const auto rank = known_.ranks.find(std::string(input.name));
    return rank == known_.ranks.end() ? std::nullopt : std::optional(ir::Ints(rank->second, -1));
  }

  void check_input(const ValueInfoProto& input) const {
    if (input.name.empty()) fail(ErrorCode::invalid_model, "one of its inputs has no name");
    try {
      const DType dtype = dtype_from(input.data_type);
      if (const std::optional<ir::Ints> shape = shape_of(input); shape && std::ssize(*shape) > ir::kMaxRank) {
        fail(ErrorCode::unsupported, "it has rank ", shape->size(), ", above the limit of ", ir::kMaxRank);
      }
      if (const ir::Tensor* value = known_value(input); value && value->dtype() != dtype) {
        fail(ErrorCode::invalid_input, "expected ", dtype, ", got ", value->type());
      }
    } catch (const Error& error) {
      throw error.within(cat("input ", in_quotes(input.name)));
    }
  }

  // Inputs may differ where their axes' names agree, unless a state has that name too: its first value
  // takes the size from them.
  void share_sizes_of_state() {
    for (const ValueInfoProto* input : inputs_) {
      if (!known_.is_state || !known_.is_state(input->name)) continue;
      for (const std::string& name : input->axis_names) {
        if (!is_placeholder(name) && !shared_sizes_.contains(name))
          shared_sizes_.emplace(name, context_.ledger.symbols.add({.name = name}));
      }
    }
    for (const ValueInfoProto* input : inputs_) {
      const ir::Ints sizes = shape_of(*input).value();
      for (size_t axis = 0; axis < input->axis_names.size() && axis < sizes.size(); ++axis) {
        const auto shared = shared_sizes_.find(input->axis_names[axis]);
        if (shared != shared_sizes_.end() && sizes[axis] >= 0) shared->second = sizes[axis];
      }
    }
  }

  ir::Dim dynamic_size(const std::string& name) {
    const auto shared = shared_sizes_.find(name);
    return shared != shared_sizes_.end() ? shared->second : context_.ledger.symbols.add({.name = name});
  }

  ir::Value* add_input(ir::Graph& graph, const ValueInfoProto& input) {
    ir::TensorType type{.dtype = dtype_from(input.data_type)};
    const ir::Ints sizes = shape_of(input).value();
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const std::string name = axis < input.axis_names.size() ? input.axis_names[axis] : "";
      type.shape.push_back(sizes[axis] < 0 ? dynamic_size(name) : sizes[axis]);
    }
    ir::Value* value = graph.add_input(std::move(type), std::string(input.name));
    context_.ledger.symbols.bind_to(value);
    return value;
  }

  void add_outputs(const std::vector<Operand>& results, Tapping& tapping, ir::Graph& graph,
                   ir::Model& model) const {
    std::vector<std::pair<std::string, ir::Value*>> items;
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueInfoProto& info = proto_.graph.outputs[i];
      ir::Value* const* plain = std::get_if<ir::Value*>(&results[i]);
      CarriedOutput output =
          carry_output(graph, info, plain ? tapping.computed(info.name, *plain) : results[i]);
      check_can_export(info.name, output.form);
      check_is_as_declared(info, output.form);
      graph.add_output(output.carrier);
      model.outputs.push_back(port_of(carrier_of(info), output.carrier, std::move(output.form)));
      for (int64_t j = 0; j < std::ssize(output.items); ++j) {
        items.emplace_back(item_name(info.name, j), output.items[j]);
      }
    }
    tapping.add_outputs();
    for (const auto& [name, value] : items) {
      graph.add_output(value);
      model.outputs.push_back(port_of({.name = name}, value, "item"));
    }
  }

  ir::Model build() {
    ir::Model model{.operator_counts = inventory_.operator_counts, .node_names = inventory_.node_names};
    Region region(context_.ledger, nullptr);
    share_sizes_of_state();
    context_.is_state = known_.is_state;
    Scope scope(context_, region, proto_.opset.value_or(kAssumedOpset));
    std::map<std::string_view, ir::Value*> values;
    for (const ValueInfoProto* input : inputs_) {
      ir::Value* value = add_input(region.graph, *input);
      model.inputs.push_back(port_of(*input, value, carriers_.form_of(input->name)));
      const ir::Tensor* known = known_value(*input);
      values[input->name] = known ? region.graph.add_constant(*known, value->name) : value;
    }
    carriers_.bind(scope, values);
    for (const auto& [name, value] : known_.constants)
      scope.bind(name, region.graph.add_constant(value, name));

    Tapping tapping(known_.taps, region.graph, model);
    context_.tap = [&](std::string_view name, ir::Value* value) { return tapping.pass(name, value); };
    const std::vector<Operand> outputs = scope.import_graph(proto_.graph, {});
    if (outputs.empty()) fail(ErrorCode::invalid_model, "its graph has no outputs");
    add_outputs(outputs, tapping, region.graph, model);
    model.graph = std::move(region.graph);
    model.graph.remove_unused();
    context_.tensors.evict();
    return model;
  }

  // `result` comes with what is needed.
  Undecided undecided(Undecided result) const {
    if (!known_.taps.exposed.empty() || !known_.taps.overridden.empty()) {
      fail(ErrorCode::unsupported, "its graph depends on the input ", in_quotes(result.first_needed()),
           "; fix that input's ", result.values_needed.empty() ? "shape" : "value",
           " to expose or override values");
    }
    result.operator_counts = inventory_.operator_counts;
    result.node_names = inventory_.node_names;
    std::ranges::sort(result.values_needed);
    for (const ValueInfoProto* input : inputs_) {
      result.inputs.push_back(declaration_of(*input, carriers_.form_of(input->name)));
      if (known_.shapes.contains(std::string(input->name))) result.inputs.back().shape = shape_of(*input);
    }
    for (const ValueInfoProto& output : proto_.graph.outputs)
      result.outputs.push_back(declaration_of(carrier_of(output), declared_form(output)));
    context_.tensors.evict();
    return result;
  }

  const ModelProto& proto_;
  const KnownInputs& known_;
  InputCarriers carriers_;
  std::vector<const ValueInfoProto*> inputs_;
  ModelContext context_;
  Inventory inventory_;
  std::map<std::string, ir::Dim> shared_sizes_;
};

}  // namespace

std::variant<ir::Model, Undecided> import_model(const Source& source, const KnownInputs& known,
                                                Original* original) {
  return naming_the_file(source, [&] {
    ModelProto proto = parse(*source.storage, parse_model);
    sort_all_nodes(proto);
    keep_outputs(proto.graph, known.outputs);
    if (original) keep_description(source, proto, *original);
    return Importer(source, proto, known, original).run();
  });
}

std::vector<std::string> data_files_of(const Source& source) {
  return naming_the_file(source, [&] {
    const std::filesystem::path folder = std::filesystem::path(source.path).parent_path();
    std::vector<std::string> paths;
    for (const std::string& location : external_locations(parse(*source.storage, parse_model)))
      paths.push_back((folder / location).string());
    return paths;
  });
}

Source with_data_mapped(Source source) {
  if (source.path.empty()) return source;
  naming_the_file(source, [&] {
    for (const std::string& location : external_locations(parse(*source.storage, parse_model))) {
      if (!source.data_files.contains(location))
        source.data_files.emplace(location, map_data_file(source.path, location));
    }
  });
  return source;
}

ir::Tensor read_tensor(const Source& source) {
  return naming_the_file(source,
                         [&] { return TensorLoader(source).load(parse(*source.storage, parse_tensor)); });
}

}  // namespace sprat::onnx
