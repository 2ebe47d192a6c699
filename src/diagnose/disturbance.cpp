#include "diagnose/disturbance.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "diagnose/difference.h"
#include "host/wide.h"

namespace sprat::diagnose {
namespace {

// Moves each element by up to `share` of the sum of its size and `floor`.
ir::Tensor disturbed(const ir::Tensor& tensor, double share, double floor, uint64_t seed) {
  if (!is_float(tensor.dtype())) return tensor;
  std::vector<double> values(tensor.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = tensor.number_at(i);
  if (std::ranges::all_of(values, [](double value) { return value == std::round(value); })) return tensor;
  std::mt19937_64 generator(seed);
  for (double& value : values) {
    const double step = static_cast<double>(generator()) * 0x1p-63 - 1;
    if (std::isfinite(value)) value += step * share * (std::abs(value) + floor);
  }
  Memory memory(std::ssize(tensor.bytes()));
  host::store({tensor.dtype(), tensor.shape(), memory.data()}, {}, std::ssize(values), values.data());
  return {tensor.dtype(), tensor.shape(), std::move(memory)};
}

}  // namespace

ir::Tensor in_last_bits(const ir::Tensor& tensor) { return disturbed(tensor, 2e-6, 0, 0); }

ir::Tensor within_tolerance(const ir::Tensor& tensor, double tolerance, uint64_t seed) {
  return disturbed(tensor, tolerance, usual_size(tensor), seed);
}

}  // namespace sprat::diagnose
