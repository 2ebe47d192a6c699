#include <algorithm>
#include <array>
#include <cmath>

#include "host/primitives.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

using ir::Op;

[[noreturn]] void fail_on_zero_divisor() {
  fail(ErrorCode::invalid_input,
       "an integer is divided by zero; check the inputs that the divisor comes from");
}

template <class Wide>
bool is_negative(Wide x) {
  if constexpr (std::is_signed_v<Wide>) return x < 0;
  return false;
}

template <class Wide>
bool is_minus_one(Wide x) {
  return is_negative(x) && x == static_cast<Wide>(-1);
}

template <class Wide>
Wide negated(Wide x) {
  if constexpr (std::is_integral_v<Wide>) {
    return static_cast<Wide>(0 - static_cast<uint64_t>(x));
  } else {
    return -x;
  }
}

double magnitude(double x) { return std::abs(x); }
template <std::integral Wide>
Wide magnitude(Wide x) {
  return is_negative(x) ? negated(x) : x;
}

// Dividing the least integer by -1 would trap, here and in the remainder.
double quotient(double a, double b) { return a / b; }
template <std::integral Wide>
Wide quotient(Wide a, Wide b) {
  if (b == 0) fail_on_zero_divisor();
  return is_minus_one(b) ? negated(a) : a / b;
}

double trunc_mod(double a, double b) { return std::fmod(a, b); }
template <std::integral Wide>
Wide trunc_mod(Wide a, Wide b) {
  if (b == 0) fail_on_zero_divisor();
  return is_minus_one(b) ? 0 : a % b;
}

template <class Wide>
Wide floor_mod(Wide a, Wide b) {
  const Wide rest = trunc_mod(a, b);
  if (rest == 0) return static_cast<Wide>(std::copysign(0.0, static_cast<double>(b)));
  return is_negative(rest) == is_negative(b) ? rest : rest + b;
}

double power(double base, double exponent) { return std::pow(base, exponent); }
template <std::integral Wide>
Wide power(Wide base, Wide exponent) {
  if (is_negative(exponent)) base = quotient(Wide{1}, base);
  Wide result = 1;
  for (auto rest = static_cast<uint64_t>(magnitude(exponent)); rest != 0;
       rest /= 2, base = times(base, base)) {
    if (rest % 2 == 1) result = times(result, base);
  }
  return result;
}

bool needs_real_numbers(Op op) {
  switch (op) {
    case Op::sqrt:
    case Op::exp:
    case Op::log:
    case Op::sin:
    case Op::cos:
    case Op::atan:
    case Op::tanh:
    case Op::erf:
    case Op::sigmoid:
    case Op::clamp: return true;
    default: return false;
  }
}

double real_function(Op op, const ir::Attributes& attributes, double x) {
  switch (op) {
    case Op::floor: return std::floor(x);
    case Op::ceil: return std::ceil(x);
    case Op::round: return std::nearbyint(x);
    case Op::sqrt: return std::sqrt(x);
    case Op::exp: return std::exp(x);
    case Op::log: return std::log(x);
    case Op::sin: return std::sin(x);
    case Op::cos: return std::cos(x);
    case Op::atan: return std::atan(x);
    case Op::tanh: return std::tanh(x);
    case Op::erf: return std::erf(x);
    case Op::sigmoid: return 1 / (1 + std::exp(-x));
    case Op::clamp: {
      const auto& [low, high] = std::get<ir::ClampAttrs>(attributes);
      return lesser<double>(greater<double>(x, low), high);
    }
    default: internal_error("not an elementwise primitive");
  }
}

template <class Wide>
Wide apply(Op op, const ir::Attributes& attributes, Wide a, Wide b, Wide c) {
  switch (op) {
    case Op::abs: return magnitude(a);
    case Op::neg: return negated(a);
    case Op::sign: return a > 0 ? 1 : is_negative(a) ? static_cast<Wide>(-1) : a;
    case Op::is_nan: return std::isnan(a);
    case Op::logical_not: return a == 0;
    case Op::cast:
    case Op::fence: return a;
    case Op::add: return plus(a, b);
    case Op::sub: return plus(a, negated(b));
    case Op::mul: return times(a, b);
    case Op::div: return quotient(a, b);
    case Op::pow: return power(a, b);
    case Op::floor_mod: return floor_mod(a, b);
    case Op::trunc_mod: return trunc_mod(a, b);
    case Op::min: return lesser(a, b);
    case Op::max: return greater(a, b);
    case Op::equal: return a == b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::logical_and: return a != 0 && b != 0;
    case Op::logical_or: return a != 0 || b != 0;
    case Op::logical_xor: return (a != 0) != (b != 0);
    case Op::select: return a != 0 ? b : c;
    default: break;
  }
  if constexpr (std::is_integral_v<Wide>) {
    return a;  // Only rounding gets here.
  } else {
    return real_function(op, attributes, a);
  }
}

template <class Wide>
void map_blocks(Op op, const ir::Attributes& attributes, Operands operands, const Array& y) {
  std::array<Layout, Rows::kMaxLayouts> layouts = {dense_layout(y.shape)};
  for (size_t i = 0; i < operands.size(); ++i) layouts.at(i + 1) = dense_layout(operands[i].shape);

  std::array<std::array<Wide, kBlock>, 3> blocks;
  Wide* a = blocks[0].data();
  const Wide* b = operands.size() > 1 ? blocks[1].data() : a;
  const Wide* c = operands.size() > 2 ? blocks[2].data() : a;
  for (Rows rows(y.shape, {layouts.data(), operands.size() + 1}, kBlock); rows.next();) {
    const int64_t count = rows.length();
    for (size_t i = 0; i < operands.size(); ++i) load(operands[i], rows[i + 1], count, blocks[i].data());
    for (int64_t i = 0; i < count; ++i) a[i] = apply(op, attributes, a[i], b[i], c[i]);
    store(y, rows[0], count, a);
  }
}

}  // namespace

void elementwise(Op op, const ir::Attributes& attributes, Operands operands, const Array& y) {
  visit_wide(needs_real_numbers(op) ? DType::f64 : operands.back().dtype,
             [&]<class Wide>(Wide) { map_blocks<Wide>(op, attributes, operands, y); });
}

}  // namespace sprat::host
