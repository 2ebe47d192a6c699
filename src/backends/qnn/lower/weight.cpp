#include "backends/qnn/lower/weight.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/qnn/lower/encoding.h"
#include "backends/qnn/lower/refusal.h"
#include "base/arithmetic.h"
#include "host/evaluate.h"

namespace sprat::qnn {
namespace {

constexpr float kLargestHalf = 65504;
constexpr float kLeastNormalHalf = 0x1p-14F;
// Masks are filled with such numbers. Half the range leaves room for what is added to them.
constexpr float kLeastSentinel = 1e9F;
constexpr float kSentinelAsHalf = 32768;

[[noreturn]] void refuse_constant(float number) {
  refuse("it computes in float16, which cannot hold the constant ", number);
}

int64_t elements_before(const ir::Ints& shape, int64_t axis) { return product(std::span(shape).first(axis)); }

ir::Tensor converted(const ir::Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor.aligned();
  return host::fold(ir::Op::cast, ir::CastAttrs{dtype}, {&tensor, 1}, {dtype, ir::to_shape(tensor.shape())});
}

}  // namespace

Weight Weight::reshaped(const ir::Ints& new_shape) const {
  Weight result = {data.reshaped(new_shape), quantization};
  if (!quantization || !quantization->axis) return result;
  const int32_t old = *quantization->axis;
  for (int32_t axis = 0; axis < std::ssize(new_shape); ++axis) {
    if (new_shape[axis] != shape()[old] || elements_before(new_shape, axis) != elements_before(shape(), old))
      continue;
    result.quantization->axis = axis;
    return result;
  }
  refuse("the axis of its weight's scales is split or merged");
}

Weight Weight::transposed(const ir::Ints& perm, bool moves_elements) const {
  ir::Ints sizes;
  for (const int64_t axis : perm) sizes.push_back(shape()[axis]);
  Weight result = {moves_elements ? host::fold(ir::Op::transpose, ir::TransposeAttrs{perm}, {&data, 1},
                                               {data.dtype(), ir::to_shape(sizes)})
                                  : data.reshaped(sizes),
                   quantization};
  if (quantization && quantization->axis)
    result.quantization->axis = std::ranges::find(perm, *quantization->axis) - perm.begin();
  return result;
}

std::vector<float> Weight::reals() const {
  const ir::Tensor floats = converted(data, DType::f32);
  std::vector<float> numbers(floats.elements<float>().begin(), floats.elements<float>().end());
  if (!quantization) return numbers;
  const auto& [scales, zero_points, axis] = *quantization;
  const size_t run = axis ? product(std::span(shape()).subspan(*axis + 1)) : numbers.size();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const size_t channel = i / run % scales.size();
    numbers[i] = (numbers[i] - static_cast<float>(zero_points[channel])) * scales[channel];
  }
  return numbers;
}

Weight Weight::as_floats(DType dtype, Use use) const {
  const auto overflows = [](float number) { return !(std::abs(number) <= kLargestHalf); };
  const bool is_plain = !quantization && data.dtype() == DType::f32 && dtype == DType::f32;
  if (const ir::Tensor aligned = data.aligned();
      is_plain && data.size() > 1 && std::ranges::none_of(aligned.elements<float>(), overflows))
    return {aligned};
  std::vector<float> numbers = reals();
  // A small term does little harm as a 0, and neither does one weight among many.
  if (numbers.size() == 1 && use != Use::term) check_precision(numbers[0]);
  for (float& number : numbers) {
    if (!overflows(number)) continue;
    if (use == Use::other || !(number <= -kLeastSentinel)) refuse_constant(number);
    if (std::isfinite(number)) number = -kSentinelAsHalf;
  }
  return {converted(ir::Tensor::of(shape(), numbers), dtype)};
}

void check_precision(float number) {
  if (number != 0 && std::abs(number) < kLeastNormalHalf) refuse_constant(number);
}

Weight Weight::narrowed() const {
  std::vector<int32_t> numbers(data.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t number = data.integer_at(static_cast<int64_t>(i));
    if (!std::in_range<int32_t>(number))
      refuse("it has no int64, and int32 cannot hold the constant ", number);
    numbers[i] = static_cast<int32_t>(number);
  }
  return {ir::Tensor::of(shape(), numbers)};
}

Weight Weight::as_bias(const Quantization& data_scale, const Quantization& weight_scales) const {
  Quantization sums = {.zero_points = std::vector<int32_t>(weight_scales.scales.size())};
  for (const float scale : weight_scales.scales) sums.scales.push_back(scale * data_scale.scales[0]);
  if (weight_scales.axis) sums.axis = 0;
  std::vector<int32_t> steps;
  for (const float real : reals()) {
    const double count = std::round(double{real} / sums.scales[steps.size() % sums.scales.size()]);
    if (!std::islessequal(std::abs(count), INT32_MAX)) refuse("its bias overflows the 32 bits of its sums");
    steps.push_back(static_cast<int32_t>(count));
  }
  return {ir::Tensor::of({std::ssize(steps)}, steps), std::move(sums)};
}

Weight Weight::as_fixed_point(DType dtype) const {
  const auto real = static_cast<float>(data.number_at(0));
  const int32_t steps = count_of_steps(dtype);
  const int32_t lowest = lowest_of(dtype);
  const float scale = (real == 0 ? 1 : std::abs(real)) / static_cast<float>(steps);
  if (!std::isnormal(scale)) refuse("integers cannot hold the constant ", real);
  return {ir::Tensor::scalar(dtype, real > 0 ? lowest + steps : lowest).reshaped(shape()),
          Quantization{{scale}, {real < 0 ? lowest + steps : lowest}}};
}

}  // namespace sprat::qnn
