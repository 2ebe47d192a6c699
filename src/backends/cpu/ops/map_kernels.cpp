// Float arithmetic has vector kernels. The masks and positions around it are loops that the compiler
// vectorises for the baseline.
#include "backends/cpu/ops/map_kernels.h"

#include <cmath>
#include <functional>
#include <limits>
#include <tuple>

#include "backends/cpu/ops/quantization.h"

namespace sprat::cpu {
namespace {

using ir::Op;

// A weight that was not checksummed may hold any byte, and to read that as a bool would be undefined.
template <class T>
T element_at(const T* elements, int64_t index) {
  if constexpr (std::is_same_v<T, bool>) {
    return reinterpret_cast<const uint8_t*>(elements)[index] != 0;
  } else {
    return elements[index];
  }
}

template <class Function, class... Inputs, size_t... I>
void map_each(const MapBlock& block, std::index_sequence<I...>) {
  using Result = std::invoke_result_t<Function, Inputs...>;
  const int64_t columns = block.columns;
  const int64_t steps[] = {block.inputs[I].step...};
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::tuple inputs = {static_cast<const Inputs*>(block.inputs[I].data) +
                               row * block.inputs[I].row_stride...};
    Result* output = static_cast<Result*>(block.output) + row * columns;
    if (((steps[I] == 1) && ...)) {
      for (int64_t i = 0; i < columns; ++i) output[i] = Function{}(element_at(std::get<I>(inputs), i)...);
    } else {
      for (int64_t i = 0; i < columns; ++i)
        output[i] = Function{}(element_at(std::get<I>(inputs), i * steps[I])...);
    }
  }
}

template <class... Inputs, class Function>
MapKernel loop(Function) {
  return [](const MapBlock& block) {
    map_each<Function, Inputs...>(block, std::index_sequence_for<Inputs...>{});
  };
}

template <class From, class To>
To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_signed_v<To> && std::is_integral_v<To>) {
    constexpr auto kLimit = -static_cast<From>(std::numeric_limits<To>::min());
    if (std::isnan(x)) return 0;
    if (std::abs(x) >= kLimit) return x < 0 ? std::numeric_limits<To>::min() : std::numeric_limits<To>::max();
  }
  return static_cast<To>(x);
}

template <class From>
MapKernel cast_kernel(DType to) {
  switch (to) {
    case DType::f32: return loop<From>([](From x) { return convert<From, float>(x); });
    case DType::i32: return loop<From>([](From x) { return convert<From, int32_t>(x); });
    case DType::i64: return loop<From>([](From x) { return convert<From, int64_t>(x); });
    case DType::boolean: return loop<From>([](From x) { return convert<From, bool>(x); });
    default: return nullptr;
  }
}

template <class T>
MapKernel any_type_kernel(const ir::Node& node) {
  switch (node.op()) {
    case Op::cast: return cast_kernel<T>(node.output()->dtype());
    case Op::equal: return loop<T, T>(std::equal_to<T>());
    case Op::less: return loop<T, T>(std::less<T>());
    case Op::less_equal: return loop<T, T>(std::less_equal<T>());
    case Op::select: return loop<bool, T, T>([](bool condition, T a, T b) { return condition ? a : b; });
    default: return nullptr;
  }
}

template <class T>
MapKernel integer_kernel(const ir::Node& node) {
  using Wrapping = std::make_unsigned_t<T>;
  switch (node.op()) {
    case Op::add: return loop<Wrapping, Wrapping>(std::plus<Wrapping>());
    case Op::sub: return loop<Wrapping, Wrapping>(std::minus<Wrapping>());
    case Op::mul: return loop<Wrapping, Wrapping>(std::multiplies<Wrapping>());
    case Op::min: return loop<T, T>([](T a, T b) { return a < b ? a : b; });
    case Op::max: return loop<T, T>([](T a, T b) { return a < b ? b : a; });
    default: return any_type_kernel<T>(node);
  }
}

MapKernel half_kernel(const ir::Node& node, const MapKernels& vector) {
  if (node.op() != Op::cast || node.output()->dtype() != DType::f32) return nullptr;
  if (node.input(0)->dtype() == DType::f16) return vector.from_halves;
  return loop<BFloat16>([](BFloat16 x) { return static_cast<float>(x); });
}

MapKernel boolean_kernel(const ir::Node& node) {
  switch (node.op()) {
    case Op::logical_not: return loop<bool>(std::logical_not<bool>());
    case Op::logical_and: return loop<bool, bool>(std::bit_and<bool>());
    case Op::logical_or: return loop<bool, bool>(std::bit_or<bool>());
    case Op::logical_xor: return loop<bool, bool>(std::bit_xor<bool>());
    default: return any_type_kernel<bool>(node);
  }
}

MapKernel float_kernel(const ir::Node& node, const MapKernels& vector) {
  switch (node.op()) {
    case Op::abs: return vector.abs;
    case Op::neg: return vector.neg;
    case Op::sign: return vector.sign;
    case Op::floor: return vector.floor;
    case Op::ceil: return vector.ceil;
    case Op::round: return vector.round;
    case Op::sqrt: return vector.sqrt;
    case Op::exp: return vector.exp;
    case Op::log: return vector.log;
    case Op::sin: return vector.sin;
    case Op::cos: return vector.cos;
    case Op::tanh: return vector.tanh;
    case Op::erf: return vector.erf;
    case Op::sigmoid: return vector.sigmoid;
    case Op::clamp: return vector.clamp;
    case Op::gelu: return node.attrs<ir::GeluAttrs>().tanh_approximation ? vector.gelu_tanh : vector.gelu;
    case Op::silu: return vector.silu;
    case Op::hard_swish: return vector.hard_swish;
    case Op::add: return vector.add;
    case Op::sub: return vector.sub;
    case Op::mul: return vector.mul;
    case Op::div: return vector.div;
    case Op::min: return vector.min;
    case Op::max: return vector.max;
    case Op::cast:
      if (node.output()->dtype() == DType::f16) return vector.to_halves;
      if (node.output()->dtype() == DType::bf16) return loop<float>([](float x) { return BFloat16(x); });
      return cast_kernel<float>(node.output()->dtype());
    case Op::atan: return loop<float>([](float x) { return std::atan(x); });
    case Op::pow: return loop<float, float>([](float x, float y) { return std::pow(x, y); });
    case Op::is_nan: return loop<float>([](float x) { return std::isnan(x); });
    default: return any_type_kernel<float>(node);
  }
}

}  // namespace

MapKernel find_map_kernel(const ir::Node& node, const KernelSet& kernels) {
  if (!ir::is_elementwise(node.op())) return nullptr;
  if (node.op() == Op::quantize || node.op() == Op::dequantize) return find_conversion_kernel(node);
  switch (node.inputs().back()->dtype()) {
    case DType::f32: return float_kernel(node, kernels.map);
    case DType::f16:
    case DType::bf16: return half_kernel(node, kernels.map);
    case DType::i32: return integer_kernel<int32_t>(node);
    case DType::i64: return integer_kernel<int64_t>(node);
    case DType::boolean: return boolean_kernel(node);
    case DType::u8: return node.op() == Op::cast ? cast_kernel<uint8_t>(node.output()->dtype()) : nullptr;
    default: return nullptr;
  }
}

}  // namespace sprat::cpu
