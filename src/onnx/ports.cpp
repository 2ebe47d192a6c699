#include "onnx/ports.h"

namespace sprat::onnx {
namespace {

// Each item is an input of the graph, so the compile takes time for it.
constexpr int64_t kMostItems = 100'000;

bool has_items(const ValueInfoProto& info) { return info.is_sequence || info.is_optional; }

ValueInfoProto element_of(ValueInfoProto info) {
  info.is_sequence = info.is_optional = false;
  return info;
}

ir::Value* checked_carrier(const ValueInfoProto& declared, ir::Value* carrier) {
  if (declared.data_type == kText.data_type && carrier->rank() == 0) {
    fail(ErrorCode::invalid_input, "input ", in_quotes(declared.name),
         " lacks the axis of its strings' bytes");
  }
  return carrier;
}

}  // namespace

void check_has_form(const ValueInfoProto& declared, std::string_view role) {
  if (declared.is_exotic) {
    fail(ErrorCode::unsupported, role, " ", in_quotes(declared.name),
         " is a map, sparse or a nested sequence; ",
         "only tensors, sequences of tensors, and optionals of those are supported");
  }
}

std::string declared_form(const ValueInfoProto& declared) {
  const Coding* coding = find_coding(declared.data_type);
  if (!coding && !has_items(declared)) return "";
  const std::optional<DType> dtype = find_dtype(declared.data_type);
  return cat(declared.is_optional ? "optional " : "", declared.is_sequence ? "sequence " : "",
             coding  ? coding->name
             : dtype ? to_string(*dtype)
                     : "void");
}

ValueInfoProto carrier_of(ValueInfoProto declared) {
  if (has_items(declared)) {
    return {.name = declared.name, .data_type = data_type_of(DType::i64), .shape = ir::Ints()};
  }
  const Coding* coding = find_coding(declared.data_type);
  if (coding) declared.data_type = data_type_of(coding->carrier());
  if (coding == &kText && declared.shape) {
    declared.shape->push_back(-1);
    declared.axis_names.emplace_back();
  }
  return declared;
}

std::string item_name(std::string_view port, int64_t index) { return cat(port, "[", index, "]"); }

InputCarriers::InputCarriers(std::vector<const ValueInfoProto*> declared, const KnownInputs& known)
    : declared_(std::move(declared)) {
  for (const ValueInfoProto* input : declared_) {
    check_has_form(*input, "input");
    tensors_.push_back(&carriers_.emplace_back(carrier_of(*input)));
    const std::string name(input->name);
    const std::string& form = forms_[input->name] = declared_form(*input);
    const bool has_own_shape = !has_items(*input) && input->data_type != kText.data_type;
    const bool fixes_value = known.constants.contains(name);
    if (!form.empty() && (fixes_value || (!has_own_shape && known.shapes.contains(name)))) {
      fail(ErrorCode::unsupported, "input ", in_quotes(name), " is of the type ", form, ", so its ",
           fixes_value ? "value" : "shape", " cannot be fixed");
    }
  }
  for (const ValueInfoProto* input : declared_) {
    if (!has_items(*input)) continue;
    if (const auto count = known.values.find(std::string(input->name)); count != known.values.end()) {
      add_items(*input, count->second);
    } else {
      counts_needed_.emplace_back(input->name);
    }
  }
}

void InputCarriers::add_items(const ValueInfoProto& input, const ir::Tensor& count) {
  const int64_t given = count.size() == 1 ? count.integer_at(0) : INT64_MAX;
  const bool fits =
      given == -1 ? input.is_optional : (input.is_sequence ? given >= 0 && given <= kMostItems : given == 1);
  if (!fits) {
    fail(ErrorCode::invalid_input, "input ", in_quotes(input.name), " cannot hold ", given,
         " tensors; a sequence may have up to ", kMostItems);
  }
  counts_[input.name] = given;
  for (int64_t i = 0; i < given; ++i) {
    ValueInfoProto& item = carriers_.emplace_back(carrier_of(element_of(input)));
    item.name = item_names_.emplace_back(item_name(input.name, i));
    // The items of a sequence share their axes' names, but not their sizes.
    if (input.is_sequence) item.axis_names.assign(item.axis_names.size(), "");
    if (!forms_.emplace(item.name, "item").second) {
      fail(ErrorCode::unsupported, "input ", in_quotes(item.name), " has the name of an item of ",
           in_quotes(input.name), "; rename it");
    }
    tensors_.push_back(&item);
  }
}

std::string InputCarriers::form_of(std::string_view tensor) const { return forms_.at(tensor); }

void InputCarriers::bind(Scope& scope, const std::map<std::string_view, ir::Value*>& values) const {
  for (const ValueInfoProto* input : declared_) {
    if (!values.contains(input->name)) continue;
    const Coding* coding = find_coding(input->data_type);
    const auto carrier = [&](std::string_view name) { return checked_carrier(*input, values.at(name)); };
    if (!has_items(*input)) {
      scope.bind(input->name, with_coding(carrier(input->name), coding));
      continue;
    }
    const int64_t count = counts_.at(input->name);
    std::vector<ir::Value*> items(std::max<int64_t>(count, 0));
    for (int64_t i = 0; i < count; ++i) items[i] = carrier(item_name(input->name, i));
    if (count < 0) {
      scope.bind(input->name, EmptyOptional());
    } else if (input->is_sequence) {
      scope.bind(input->name, Sequence(std::move(items), coding));
    } else {
      scope.bind(input->name, with_coding(items[0], coding));
    }
  }
}

CarriedOutput carry_output(ir::Graph& graph, const ValueInfoProto& declared, const Operand& result) {
  // As for plain tensors, the result counts for more than what the file declares.
  ValueInfoProto actual = declared;
  std::vector<ir::Value*> items = carriers_of(std::span(&result, 1));
  const bool is_absent = std::holds_alternative<EmptyOptional>(result);
  const Sequence* sequence = std::get_if<Sequence>(&result);
  if (is_absent) {
    actual.is_optional = true;
  } else {
    actual.is_sequence = sequence != nullptr;
  }
  if (!items.empty()) {
    const Coding* coding = sequence ? sequence->coding : coding_of(result);
    actual.data_type = coding ? coding->data_type : data_type_of(items[0]->dtype());
  }
  if (!has_items(actual)) return {items[0], declared_form(actual)};
  const auto count = static_cast<double>(is_absent ? -1 : std::ssize(items));
  return {graph.add_constant(ir::Tensor::scalar(DType::i64, count)), declared_form(actual), std::move(items)};
}

}  // namespace sprat::onnx
