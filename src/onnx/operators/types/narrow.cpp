#include "onnx/operators/types/narrow.h"

#include <bit>
#include <cmath>
#include <limits>

#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

Term entries_at(Term places, const ir::Tensor& table, ir::Builder& builder) {
  return places.with(builder.add(Op::gather, {builder.constant(table), places}, ir::AxisAttrs{0}));
}

// The codes without a sign count up with their values. This is how many of them are finite.
unsigned finite_codes(const Coding& coding) {
  const unsigned all = 1U << (coding.is_signed ? coding.bits - 1 : coding.bits);
  unsigned count = 0;
  while (count < all && std::isfinite(coding.value_of(count))) ++count;
  return count;
}

// For each code, and one past the last, the least magnitude that rounds to it. No magnitude reaches the NaNs
// that fill the table.
template <class Float>
ir::Tensor rounding_thresholds(const Coding& coding, Narrowing::Rounding rounding, int64_t size) {
  const unsigned count = finite_codes(coding);
  std::vector<Float> least(size, std::numeric_limits<Float>::quiet_NaN());
  for (unsigned code = 1; code <= count; ++code) {
    const double below = coding.value_of(code - 1);
    const double gap =
        std::ldexp(1.0, std::ilogb(std::max<double>(below, coding.value_of(1))) - coding.mantissa_bits);
    const double above = code < count ? coding.value_of(code) : below + gap;
    double bound = (below + above) / 2;
    bool is_exclusive = code % 2 == 1;
    if (coding.mantissa_bits == 0) {
      is_exclusive = rounding == Narrowing::Rounding::up;
      if (rounding != Narrowing::Rounding::nearest) bound = is_exclusive ? below : above;
    }
    constexpr Float kInfinity = std::numeric_limits<Float>::infinity();
    least[code] = bound > std::numeric_limits<Float>::max() ? kInfinity : static_cast<Float>(bound);
    if (is_exclusive) least[code] = std::nextafter(least[code], kInfinity);
  }
  return ir::Tensor::of({size}, least);
}

// A binary search among the thresholds, so every value is rounded once and exactly.
Term rounded_magnitude(ir::Builder& builder, Term magnitude, const Coding& coding, Narrowing how) {
  const int64_t size = std::bit_ceil(finite_codes(coding) + 1);
  const ir::Tensor thresholds = magnitude->dtype() == DType::f64
                                    ? rounding_thresholds<double>(coding, how.rounding, size)
                                    : rounding_thresholds<float>(coding, how.rounding, size);
  Term code(builder, builder.scalar(DType::i32, 0));
  for (int64_t step = size / 2; step > 0; step /= 2) {
    const Term higher = code + static_cast<double>(step);
    code = less_equal(entries_at(higher, thresholds, builder), magnitude).select(higher, code);
  }
  return code;
}

Value* float_codes(ir::Builder& builder, Term x, const Coding& coding, Narrowing how) {
  using Specials = Coding::Specials;
  // Rounding a wider type to float32 first could make a tie of what is none.
  x = x.cast(x->dtype() == DType::f32 || size_of(x->dtype()) < 4 ? DType::f32 : DType::f64);
  const Term magnitude = x.map(Op::abs);
  Term code = rounded_magnitude(builder, magnitude, coding, how);

  const double largest = finite_codes(coding) - 1;
  const double sign = 1 << (coding.bits - 1);
  // In each type that has one, the code after the largest is the infinity or the NaN that an overflow gives.
  const bool saturates = how.saturate || coding.specials == Specials::none;
  if (saturates) code = code.map(Op::min, code.like(largest));
  if (coding.is_signed) {
    Term is_negative = less(x, x.like(0));
    if (coding.specials == Specials::negative_zero) {
      is_negative =
          is_negative.map(Op::logical_and, less(code.like(0), code.map(Op::floor_mod, code.like(sign))));
    } else {
      is_negative = is_negative.map(Op::logical_or, less(1 / x, x.like(0)));
    }
    code = is_negative.select(code + sign, code);
  } else if (!saturates) {
    code = less(magnitude, x.like(coding.value_of(0))).select(code.like(largest + 1), code);
  }
  const double nan = coding.specials == Specials::none   ? largest
                     : coding.specials == Specials::ieee ? largest + 3
                                                         : largest + 1;
  return x.map(Op::is_nan).select(code.like(nan), code).cast(DType::u8);
}

Value* narrow_integers(Term x, const Coding& coding) {
  if (is_float(x->dtype())) {
    // ONNX leaves open what a float that does not fit becomes. Its reference implementation gives 0.
    const Term fits =
        less(x.like(coding.lowest() - 1), x).map(Op::logical_and, less(x, x.like(coding.highest() + 1)));
    return fits.select(x, x.like(0)).cast(coding.carrier());
  }
  // The cast and the sum wrap at 256, which the modulus divides.
  x = x.cast(DType::u8) + -coding.lowest();
  return x.map(Op::floor_mod, x.like(1 << coding.bits)).cast(coding.carrier()) + coding.lowest();
}

}  // namespace

Value* numbers_of(FoldingBuilder& builder, const Operand& operand, std::string_view what) {
  const Coding* coding = coding_of(operand);
  if (!coding || coding == &kText) return as_tensor(operand, what);
  const Term codes(builder, std::get<Coded>(operand).codes);
  if (coding->kind == Coding::Kind::integer) return codes;
  std::vector<float> values(256);
  for (unsigned code = 0; code < values.size(); ++code) values[code] = coding->value_of(code);
  return entries_at(codes.cast(DType::i32), ir::Tensor::of({std::ssize(values)}, values), builder);
}

Coded narrowed(FoldingBuilder& builder, Value* x, const Coding& coding, Narrowing how) {
  const Term numbers(builder, x);
  return {coding.kind == Coding::Kind::integer ? narrow_integers(numbers, coding)
                                               : float_codes(builder, numbers, coding, how),
          &coding};
}

}  // namespace sprat::onnx
