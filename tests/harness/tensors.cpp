#include "harness/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "base/arithmetic.h"

namespace sprat::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

// The standard's distributions differ between libraries; its engines do not.
double random_value(DType dtype, std::mt19937_64& engine) {
  const uint64_t bits = engine();
  if (is_float(dtype)) return static_cast<double>(bits >> 40) * 0x1p-23 - 1;
  if (dtype == DType::boolean) return static_cast<double>(bits % 2);
  return dtype >= DType::u8 ? static_cast<double>(bits % 9) : static_cast<double>(bits % 17) - 8;
}

std::string element_text(const ir::Tensor& tensor, int64_t index) {
  return is_float(tensor.dtype()) ? cat(tensor.number_at(index)) : cat(tensor.integer_at(index));
}

ir::Ints position_of(int64_t index, const ir::Ints& shape) {
  ir::Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return position;
}

// Elements match if their bits do, or if they are floats that are both NaN or that `near` accepts.
template <class Near>
AssertionResult compare(const ir::Tensor& actual, const ir::Tensor& expected, const Near& near) {
  if (actual.type() != expected.type()) {
    return AssertionFailure() << cat("expected ", expected.type(), ", got ", actual.type());
  }
  const int64_t width = size_of(expected.dtype());
  const int64_t count = expected.size();
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::memcmp(&actual.bytes()[i * width], &expected.bytes()[i * width], width) == 0) continue;
    if (is_float(expected.dtype())) {
      const double a = actual.number_at(i);
      const double e = expected.number_at(i);
      if ((std::isnan(a) && std::isnan(e)) || near(a, e)) continue;
    }
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return AssertionSuccess();
  return AssertionFailure() << cat(wrong, " of the ", count, " elements of ", expected.type(),
                                   " differ, first at [", join(position_of(first, expected.shape())),
                                   "]: expected ", element_text(expected, first), ", got ",
                                   element_text(actual, first));
}

template <class Compare>
AssertionResult compare_each(const std::vector<ir::Tensor>& actual, const std::vector<ir::Tensor>& expected,
                             const Compare& compare_one) {
  if (actual.size() != expected.size()) {
    return AssertionFailure() << cat("expected ", expected.size(), " tensors, got ", actual.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const AssertionResult result = compare_one(actual[i], expected[i]);
    if (!result) return AssertionFailure() << "tensor " << i << ": " << result.message();
  }
  return AssertionSuccess();
}

}  // namespace

ir::Tensor random_tensor(DType dtype, ir::Ints shape, uint64_t seed) {
  std::mt19937_64 engine(seed);
  const int64_t count = product(shape);
  Memory memory(count * size_of(dtype));
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    auto* elements = reinterpret_cast<T*>(memory.data());
    for (int64_t i = 0; i < count; ++i) elements[i] = static_cast<T>(random_value(dtype, engine));
  });
  return {dtype, std::move(shape), std::move(memory)};
}

std::vector<ir::Tensor> random_inputs(const ir::Graph& graph, const ir::Ints& sizes, uint64_t seed) {
  ir::Bindings bindings;
  for (size_t i = 0; i < sizes.size(); ++i) bindings.set({.id = static_cast<int32_t>(i)}, sizes[i]);
  std::mt19937_64 seeds(seed);
  std::vector<ir::Tensor> inputs;
  for (const ir::Value* input : graph.inputs()) {
    inputs.push_back(random_tensor(input->dtype(), ir::evaluate(input->shape(), bindings), seeds()));
  }
  return inputs;
}

AssertionResult close(const ir::Tensor& actual, const ir::Tensor& expected, double tolerance) {
  double largest = 0;
  for (int64_t i = 0, count = expected.size(); i < count; ++i) {
    const double magnitude = std::abs(expected.number_at(i));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return compare(actual, expected,
                 [&](double a, double e) { return std::abs(a - e) <= tolerance * largest; });
}

AssertionResult close(const std::vector<ir::Tensor>& actual, const std::vector<ir::Tensor>& expected,
                      double tolerance) {
  return compare_each(actual, expected, [&](const auto& a, const auto& e) { return close(a, e, tolerance); });
}

AssertionResult identical(const ir::Tensor& actual, const ir::Tensor& expected) {
  return compare(actual, expected, [](double, double) { return false; });
}

AssertionResult identical(const std::vector<ir::Tensor>& actual, const std::vector<ir::Tensor>& expected) {
  return compare_each(actual, expected, [](const auto& a, const auto& e) { return identical(a, e); });
}

}  // namespace sprat::testing
