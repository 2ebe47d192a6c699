#include "ir/attributes.h"

#include <array>
#include <functional>

#include "ir/attribute_fields.h"
#include "ir/hash.h"

namespace sprat::ir {
namespace {

using Fields = std::vector<Field>;

template <class Enum>
Choice choice(Enum& value, std::span<const std::string_view> names) {
  static_assert(std::is_same_v<std::underlying_type_t<Enum>, uint8_t>);
  return {reinterpret_cast<uint8_t*>(&value), names};
}

constexpr std::array<std::string_view, 4> kPadModes = {"constant", "reflect", "edge", "wrap"};
constexpr std::array<std::string_view, 5> kScatterModes = {"replace", "add", "mul", "min", "max"};
constexpr std::array<std::string_view, 5> kReduceKinds = {"sum", "mean", "product", "min", "max"};
constexpr std::array<std::string_view, 3> kRoundings = {"none", "bfloat16", "bytes"};
constexpr std::array<std::string_view, 2> kPoolKinds = {"max", "average"};

Fields list(std::monostate&) { return {}; }
Fields list(ClampAttrs& a) { return {{"low", &a.low}, {"high", &a.high}}; }
Fields list(CastAttrs& a) { return {{"to", &a.to}}; }
Fields list(FenceAttrs& a) { return {{"side", &a.side}}; }
Fields list(ShapeAttrs& a) { return {{"shape", &a.shape}}; }
Fields list(TransposeAttrs& a) { return {{"perm", &a.perm}}; }
Fields list(SliceAttrs& a) { return {{"starts", &a.starts}, {"sizes", &a.sizes}, {"steps", &a.steps}}; }
Fields list(AxisAttrs& a) { return {{"axis", &a.axis}}; }
Fields list(PadAttrs& a) {
  return {{"before", &a.before}, {"after", &a.after}, {"mode", choice(a.mode, kPadModes)}};
}
Fields list(ScatterAttrs& a) { return {{"axis", &a.axis}, {"mode", choice(a.mode, kScatterModes)}}; }
Fields list(ReduceAttrs& a) { return {{"kind", choice(a.kind, kReduceKinds)}, {"axes", &a.axes}}; }
Fields list(ArgReduceAttrs& a) {
  return {{"axis", &a.axis}, {"smallest", &a.smallest}, {"last_of_equals", &a.last_of_equals}};
}
Fields list(CumsumAttrs& a) {
  return {{"axis", &a.axis}, {"exclusive", &a.exclusive}, {"reverse", &a.reverse}};
}
Fields list(MatMulAttrs& a) {
  return {{"transpose_b", &a.transpose_b}, {"rounding", choice(a.rounding, kRoundings)}};
}
Fields list(ConvAttrs& a) {
  return {{"strides", &a.strides},
          {"dilations", &a.dilations},
          {"before", &a.before},
          {"after", &a.after},
          {"groups", &a.groups},
          {"channels_last", &a.channels_last},
          {"rounding", choice(a.rounding, kRoundings)}};
}
Fields list(PoolAttrs& a) {
  return {{"kind", choice(a.kind, kPoolKinds)},
          {"window", &a.window},
          {"strides", &a.strides},
          {"dilations", &a.dilations},
          {"before", &a.before},
          {"after", &a.after},
          {"ceil_mode", &a.ceil_mode},
          {"count_padding", &a.count_padding},
          {"channels_last", &a.channels_last}};
}
Fields list(CallAttrs& a) {
  return {{"function", &a.function},
          {"dtype", &a.dtype},
          {"shape", &a.shape},
          {"integers", &a.integers},
          {"reals", &a.reals}};
}
Fields list(ForeignAttrs& a) { return {{"node", &a.node}, {"dtype", &a.dtype}, {"shape", &a.shape}}; }
Fields list(GeluAttrs& a) { return {{"tanh_approximation", &a.tanh_approximation}}; }
Fields list(SoftmaxAttrs& a) { return {{"axis", &a.axis}, {"logarithm", &a.logarithm}}; }
Fields list(NormalizeAttrs& a) { return {{"axes", &a.axes}, {"epsilon", &a.epsilon}, {"rms", &a.rms}}; }
Fields list(AttentionAttrs& a) { return {{"scale", &a.scale}, {"zero_nan_weights", &a.zero_nan_weights}}; }
Fields list(DimsAttrs& a) { return {{"shape", &a.shape}, {"values", &a.values}}; }
Fields list(ControlAttrs& a) { return {{"shapes", &a.shapes}, {"carried", &a.carried}}; }

/// For walks that only read.
Fields fields_to_read(const Attributes& attributes) { return fields_of(const_cast<Attributes&>(attributes)); }

void for_each_dim(const Fields& fields, const std::function<void(Dim&)>& visit) {
  for (const Field& field : fields) {
    std::span<Shape> shapes;
    if (Shape* const* one = std::get_if<Shape*>(&field.place)) shapes = {*one, 1};
    if (auto* const* many = std::get_if<std::vector<Shape>*>(&field.place)) shapes = **many;
    for (Shape& shape : shapes) {
      for (Dim& size : shape) visit(size);
    }
  }
}

struct FieldHash {
  size_t operator()(Choice choice) const { return *choice.index; }
  size_t operator()(Dim* dim) const { return dim->hash(); }
  template <class T>
  size_t operator()(T* value) const {
    return std::hash<T>{}(*value);
  }
  template <class T>
  size_t operator()(std::vector<T>* items) const {
    size_t result = items->size();
    for (T& item : *items) result = hash_next(result, (*this)(&item));
    return result;
  }
};

}  // namespace

std::vector<Field> fields_of(Attributes& attributes) {
  return std::visit([](auto& attrs) { return list(attrs); }, attributes);
}

Attributes default_attributes(Op op) {
  switch (op) {
    case Op::clamp: return ClampAttrs{};
    case Op::cast: return CastAttrs{};
    case Op::fence: return FenceAttrs{};
    case Op::reshape:
    case Op::broadcast:
    case Op::iota: return ShapeAttrs{};
    case Op::transpose: return TransposeAttrs{};
    case Op::slice: return SliceAttrs{};
    case Op::concat:
    case Op::gather:
    case Op::gather_elements:
    case Op::gather_nd: return AxisAttrs{};
    case Op::pad: return PadAttrs{};
    case Op::scatter_elements:
    case Op::scatter_nd: return ScatterAttrs{};
    case Op::reduce: return ReduceAttrs{};
    case Op::arg_reduce: return ArgReduceAttrs{};
    case Op::cumsum: return CumsumAttrs{};
    case Op::matmul:
    case Op::integer_matmul: return MatMulAttrs{};
    case Op::conv:
    case Op::integer_conv: return ConvAttrs{};
    case Op::pool: return PoolAttrs{};
    case Op::call: return CallAttrs{};
    case Op::foreign: return ForeignAttrs{};
    case Op::gelu: return GeluAttrs{};
    case Op::softmax: return SoftmaxAttrs{};
    case Op::normalize: return NormalizeAttrs{};
    case Op::attention: return AttentionAttrs{};
    case Op::dims:
    case Op::read_dims: return DimsAttrs{};
    case Op::branch:
    case Op::loop: return ControlAttrs{};
    default: return {};
  }
}

size_t hash(const Attributes& attributes) {
  size_t result = attributes.index();
  for (const Field& field : fields_to_read(attributes))
    result = hash_next(result, std::visit(FieldHash{}, field.place));
  return result;
}

Attributes evaluate(const Attributes& attributes, const Bindings& bindings) {
  Attributes result = attributes;
  for_each_dim(fields_of(result), [&](Dim& size) { size = size.evaluate(bindings); });
  return result;
}

void collect_symbols(const Attributes& attributes, std::vector<Symbol>& symbols) {
  for_each_dim(fields_to_read(attributes), [&](const Dim& size) { size.collect_symbols(symbols); });
}

}  // namespace sprat::ir
