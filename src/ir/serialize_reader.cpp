#include <algorithm>

#include "base/arithmetic.h"
#include "ir/attribute_fields.h"
#include "ir/dim_expression.h"
#include "ir/infer.h"
#include "ir/serialize.h"
#include "ir/serialize_names.h"

namespace sprat::ir {
namespace {

size_t position_of_name(std::span<const std::string_view> names, std::string_view kind,
                        std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail_unknown(kind, name);
  return found - names.begin();
}

template <class T>
T known_or_fail(std::optional<T> (*named)(std::string_view), std::string_view kind, std::string_view name) {
  const std::optional<T> value = named(name);
  if (!value) fail_unknown(kind, name);
  return *value;
}

Dim combine_operands(AtomKind kind, const Dim& a, const Dim& b) {
  switch (kind) {
    case AtomKind::floor_div: return floor_div(a, b);
    case AtomKind::floor_mod: return floor_mod(a, b);
    case AtomKind::min: return min(a, b);
    case AtomKind::max: return max(a, b);
    default: return broadcast(a, b);
  }
}

struct FieldReader {
  Reader& in;

  void operator()(bool* value) const { *value = in.flag(); }
  void operator()(int64_t* value) const { *value = in.integer(); }
  void operator()(float* value) const { *value = in.f32(); }
  void operator()(DType* value) const { *value = in.dtype(); }
  void operator()(Choice choice) const {
    *choice.index = static_cast<uint8_t>(position_of_name(choice.names, "attribute value", in.name()));
  }
  void operator()(std::string* value) const { *value = in.name(); }
  void operator()(std::vector<float>* values) const {
    values->resize(in.count(sizeof(float)));
    for (float& value : *values) value = in.f32();
  }
  void operator()(Ints* values) const { *values = in.ints(); }
  void operator()(Shape* shape) const { *shape = in.shape(); }
  void operator()(std::vector<Shape>* shapes) const {
    shapes->resize(in.count());
    for (Shape& shape : *shapes) shape = in.shape();
  }
};

}  // namespace

void fail_unknown(std::string_view kind, std::string_view name) {
  fail(ErrorCode::other_version, "this release does not know the ", kind, ' ',
       in_quotes(name.substr(0, kLongestSharedName)), "; upgrade sprat, or compile the model again");
}

std::string_view Reader::name() {
  if (const size_t code = index(names_.size() + 1, "name"); code != 0) return names_[code - 1];
  const std::string_view spelt = text();
  if (spelt.size() <= kLongestSharedName) names_.push_back(spelt);
  return spelt;
}

DType Reader::dtype() { return known_or_fail(dtype_named, "element type", name()); }

Ints Reader::ints() {
  Ints values(count());
  for (int64_t& value : values) value = integer();
  return values;
}

Symbol Reader::symbol() {
  const uint64_t code = number();
  if (code / 2 >= kMaxSavedSymbols) fail_damaged("symbol ", code / 2, " is not below ", kMaxSavedSymbols);
  const Symbol read{static_cast<int32_t>(code / 2), code % 2 == 0};
  if (symbol_is_size_.try_emplace(read.id, read.is_size).first->second != read.is_size) {
    fail_damaged("symbol ", read.id, " is a size in one place and not in another");
  }
  return read;
}

void Reader::define_atom() {
  const auto kind = static_cast<AtomKind>(position_of_name(kAtomKindNames, "function of sizes", name()));
  if (kind == AtomKind::symbol) {
    atoms_.emplace_back(symbol());
    return;
  }
  const size_t operands = count();
  const bool divides = kind == AtomKind::floor_div || kind == AtomKind::floor_mod;
  if (kind == AtomKind::group ? operands != 1 : operands < 2 || (divides && operands > 2)) {
    fail_damaged("a size's ", kAtomKindNames.at(static_cast<size_t>(kind)), " has ", operands, " operands");
  }
  Dim value = polynomial(number());
  for (size_t i = 1; i < operands; ++i) value = combine_operands(kind, value, polynomial(number()));
  // Brackets change no value, so any expression may have them.
  if (kind == AtomKind::group && !value.is_constant()) value = make_atom(kind, {value});
  atoms_.push_back(std::move(value));
}

Dim Reader::polynomial(uint64_t head) {
  if (head == 0) fail_damaged("a subexpression is defined inside another");
  const int64_t offset = integer();
  Dim sum;
  for (uint64_t term = 1; term < head; ++term) {
    const int64_t coefficient = integer();
    Dim factors = 1;
    for (size_t left = count(); left > 0; --left) factors = factors * atoms_[index(atoms_.size(), "atom")];
    sum = sum + factors * coefficient;
  }
  return sum + offset;
}

Dim Reader::dim() {
  return blaming_binary([&] {
    uint64_t head = number();
    for (; head == 0; head = number()) define_atom();
    return polynomial(head);
  });
}

Shape Reader::shape() {
  Shape sizes(count(2));
  for (Dim& size : sizes) size = dim();
  return sizes;
}

TensorType Reader::type() {
  TensorType read{dtype(), shape()};
  blaming_binary([&] { check_limits(read); });
  return read;
}

Origin Reader::origin() {
  Origin all;
  for (size_t left = count(); left > 0; --left) {
    const size_t code = index(sources_.size() + 1, "source node");
    if (code == 0) sources_.emplace_back(SourceNode{std::string(name()), std::string(text())});
    all = all.merged(code == 0 ? sources_.back() : sources_[code - 1]);
  }
  return all;
}

Requirement Reader::requirement() {
  return {known_or_fail(relation_named, "relation", name()), dim(), dim(), std::string(name()), origin()};
}

Ints Reader::static_shape(DType dtype) {
  Ints sizes = ints();
  blaming_binary([&] { check_limits({dtype, to_shape(sizes)}); });
  return sizes;
}

Tensor Reader::elements(DType dtype, Ints shape) {
  const std::span<const std::byte> data = raw(product(shape) * size_of(dtype));
  if (dtype == DType::boolean && std::ranges::any_of(data, [](std::byte b) { return b > std::byte{1}; })) {
    fail_damaged("a boolean constant holds more than 0 and 1");
  }
  return Tensor::copy_of(dtype, std::move(shape), data);
}

Tensor Reader::tensor() {
  const DType element = dtype();
  return elements(element, static_shape(element));
}

Operation Reader::operation() {
  const Op op = known_or_fail(op_named, "operator", name());
  Operation read{op, default_attributes(op)};
  size_t left = count(2);
  if (left == 0) return read;
  const std::vector<Field> fields = fields_of(read.attributes);
  for (; left > 0; --left) {
    const std::string_view wanted = name();
    const auto field = std::ranges::find(fields, wanted, &Field::name);
    if (field == fields.end()) fail_unknown(cat(op, " attribute"), wanted);
    std::visit(FieldReader{*this}, field->place);
  }
  return read;
}

Graph Reader::graph(const Resolve& resolve) {
  symbol_is_size_.clear();
  Graph read;
  std::vector<Value*> values;
  const auto operands = [&] {
    std::vector<Value*> list(count());
    for (Value*& operand : list) operand = values[index(values.size(), "value")];
    return list;
  };

  for (size_t left = count(); left > 0; --left) values.push_back(read.add_input(type()));
  for (size_t left = count(); left > 0; --left) {
    const DType element = dtype();
    Ints sizes = static_shape(element);
    const uint64_t code = number();
    values.push_back(read.add_constant(code == 0 ? elements(element, std::move(sizes))
                                                 : resolve(code - 1, element, std::move(sizes))));
  }
  for (size_t left = count(); left > 0; --left) {
    Operation what = operation();
    if (belongs_to_runtime(what.op)) fail_damaged("a part holds ", what.op, ", which only the runtime runs");
    NodeSpec spec{
        .op = what.op, .inputs = operands(), .attributes = std::move(what.attributes), .origin = origin()};
    values.push_back(blaming_binary([&] { return read.add_node(std::move(spec))->output(); }));
  }
  for (Value* output : operands()) read.add_output(output);
  return read;
}

}  // namespace sprat::ir
