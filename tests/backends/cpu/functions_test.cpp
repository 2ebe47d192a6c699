// The vector functions against the C library's, in double, over the whole range of floats.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "backends/cpu/kernel_sets.h"

namespace sprat::cpu {
namespace {

struct Function {
  const char* name;
  MapKernel MapKernels::*kernel;
  double (*truth)(double);
  /// The error may be this share of the result, plus this share of the argument.
  double relative = 0;
  double of_argument = 0;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// docs/cpu.md states these bounds.
constexpr Function kFunctions[] = {
    {"abs", &MapKernels::abs, [](double x) { return std::abs(x); }},
    {"floor", &MapKernels::floor, [](double x) { return std::floor(x); }},
    {"ceil", &MapKernels::ceil, [](double x) { return std::ceil(x); }},
    {"round", &MapKernels::round, [](double x) { return std::nearbyint(x); }},
    {"sign", &MapKernels::sign, [](double x) { return std::abs(x) > 0 ? std::copysign(1, x) : x; }},
    {"sqrt", &MapKernels::sqrt, [](double x) { return std::sqrt(x); }, 6e-8},
    {"exp", &MapKernels::exp, [](double x) { return std::exp(x); }, 2e-7},
    {"log", &MapKernels::log, [](double x) { return std::log(x); }, 2e-7},
    {"sin", &MapKernels::sin, [](double x) { return std::sin(x); }, 3e-7},
    {"cos", &MapKernels::cos, [](double x) { return std::cos(x); }, 3e-7},
    {"tanh", &MapKernels::tanh, [](double x) { return std::tanh(x); }, 4e-7},
    {"erf", &MapKernels::erf, [](double x) { return std::erf(x); }, 4e-7},
    {"sigmoid", &MapKernels::sigmoid, sigmoid, 4e-7},
    {"silu", &MapKernels::silu, [](double x) { return x * sigmoid(x); }, 0, 4e-7},
    {"gelu", &MapKernels::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 0, 4e-7},
    {"gelu_tanh", &MapKernels::gelu_tanh,
     [](double x) { return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2; }, 0,
     4e-7},
    {"hard_swish", &MapKernels::hard_swish, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }, 0,
     2e-7},
};

std::vector<float> arguments() {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> values = {0.0F, -0.0F, kInfinity, -kInfinity, 0.5F,   1.5F,
                               2.5F, -0.5F, 88.72F,    88.73F,     -103.9F};
  for (uint64_t bits = 1; bits <= UINT32_MAX; bits += 100'003) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int step = -20'000; step <= 20'000; ++step) values.push_back(static_cast<float>(step) / 2001);
  return values;
}

bool acceptable(const Function& function, float x, float result) {
  const double truth = function.truth(x);
  if (std::isnan(truth)) return std::isnan(result);
  if (std::isinf(static_cast<float>(truth))) return result == static_cast<float>(truth);
  const bool exact = function.relative == 0 && function.of_argument == 0;
  if (exact) return result == truth && std::signbit(result) == std::signbit(truth);
  const double allowance =
      function.relative * std::abs(truth) + (std::isinf(x) ? 0 : function.of_argument * std::abs(x));
  return std::abs(result - truth) <= allowance + std::numeric_limits<float>::min();
}

TEST(VectorFunctions, StayWithinTheirStatedErrors) {
  const std::vector<float> x = arguments();
  std::vector<float> y(x.size());
  for (const KernelSet* kernels : testing::kernel_sets()) {
    for (const Function& function : kFunctions) {
      (kernels->map.*
       function.kernel)({.inputs = {{x.data()}}, .output = y.data(), .rows = 1, .columns = std::ssize(x)});
      size_t i = 0;
      while (i < x.size() && acceptable(function, x[i], y[i])) ++i;
      EXPECT_EQ(i, x.size()) << std::setprecision(9) << kernels->name << ": " << function.name << "(" << x[i]
                             << ") gave " << y[i] << ", not " << function.truth(x[i]);
    }
  }
}

}  // namespace
}  // namespace sprat::cpu
