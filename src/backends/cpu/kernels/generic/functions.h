// Elementary functions. NaN gives NaN, and infinities give what the defining formula does. The polynomials
// are minimax fits over the ranges stated.
#pragma once

#include "backends/cpu/kernels/generic/vector.h"

namespace sprat::cpu {
namespace {

constexpr float kLog2E = 1.44269504F;
// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;
// Adding this rounds a small float to an integer, which is then in the low bits.
constexpr float kRounder = 0x1.8p23F;

/// The coefficients ascend.
template <class... Rest>
inline Vec polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, splat(first));
  }
}

inline Vec abs(Vec x) { return from_bits(bits_of(x) & ~kSignBit); }
inline Vec with_sign_of(Vec x, Vec magnitude) {
  return from_bits(bits_of(magnitude) | (bits_of(x) & kSignBit));
}
inline Vec sign(Vec x) { return abs(x) > 0 ? with_sign_of(x, splat(1)) : x; }
inline Vec clamp(Vec x, Vec low, Vec high) { return smaller(high, larger(low, x)); }

// `larger` and `smaller` keep only their second operand's NaN.
inline Vec max(Vec a, Vec b) { return abs(a) >= 0 ? larger(a, b) : a; }
inline Vec min(Vec a, Vec b) { return abs(a) >= 0 ? smaller(a, b) : a; }

inline Vec round(Vec x) {
  constexpr float kWholeFrom = 0x1p23F;
  const Vec a = abs(x);
  return a < kWholeFrom ? with_sign_of(x, (a + kWholeFrom) - kWholeFrom) : x;
}

inline Vec floor(Vec x) {
  const Vec nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

inline Vec ceil(Vec x) { return -floor(-x); }

/// 2^x for x up to 127, within 2e-7; 0 below -126.5, so that sums never meet a slow subnormal.
inline Vec quick_exp2(Vec x) {
  constexpr float kBiasedRounder = kRounder + 127;
  x = larger(splat(-127), x);
  const Vec shifted = x + kBiasedRounder;
  const Vec fraction = x - (shifted - kBiasedRounder);
  return from_bits(bits_of(shifted) << 23) *
         polynomial(fraction, 1, 0.693146978F, 0.240222421F, 0.0555073372F, 0.00967151266F, 0.00132647363F);
}

/// e^x for x <= 0, where only the error relative to 1 counts, as in a softmax.
inline Vec quick_exp(Vec x) { return quick_exp2(x * kLog2E); }

inline Vec exp(Vec x) {
  x = clamp(x, splat(-105), splat(89));
  const Vec shifted = fma(x, splat(kLog2E), splat(kRounder));
  const Vec n = shifted - kRounder;
  const Vec r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), x));
  // |r| <= ln 2 / 2
  const Vec tail = polynomial(r, 0.499999934F, 0.166665199F, 0.041668388F, 0.00836880969F, 0.00138151045F);
  // 2^n in two factors, so that the result overflows and underflows where it should.
  const Bits both_exponents = bits_of(shifted) - bits_of(splat(kRounder)) + 2 * 127;
  const Bits first = both_exponents >> 1;
  return (fma(r * r, tail, r) + 1) * from_bits(first << 23) * from_bits((both_exponents - first) << 23);
}

inline Vec log(Vec x) {
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  const auto subnormal = x < 0x1p-126F;
  const Bits offset = bits_of(subnormal ? x * 0x1p23F : x) - kRootOfHalf;
  const Vec n =
      __builtin_convertvector(reinterpret_cast<Ints>(offset) >> 23, Vec) - (subnormal ? splat(23) : Vec{});
  // 1 + f lies between the roots of 1/2 and of 2.
  const Vec f = from_bits((offset & 0x7fffff) + kRootOfHalf) - 1;
  const Vec tail = polynomial(f, -0.499999892F, 0.333333083F, -0.250015222F, 0.200030162F, -0.166111457F,
                              0.141634534F, -0.13208822F, 0.130049481F, -0.078234501F);
  const Vec finite = fma(n, splat(kLn2High), fma(f * f, tail, n * kLn2Low) + f);
  const Vec at_edge = x == 0 ? splat(-kInfinity) : splat(__builtin_nanf(""));
  return x > 0 ? (x < kInfinity ? finite : x) : at_edge;
}

/// Up to here, a multiple of pi / 2 has few enough bits for `wave` to take it off exactly.
constexpr float kLargestAngle = 32768;

/// The sine of x plus so many quarter turns. Within an eighth of a turn, Taylor's series are short enough.
inline Vec wave(Vec x, uint32_t quarter_turns) {
  const Vec shifted = fma(x, splat(0.636619772F), splat(kRounder));
  const Vec n = shifted - kRounder;
  // pi / 2 in parts, of which all but the last have at most 9 bits.
  Vec r = fma(n, splat(-0x1.92p0F), x);
  r = fma(n, splat(-0x1.fbp-12F), r);
  r = fma(n, splat(-0x1.51p-22F), r);
  r = fma(n, splat(-0x1.0b4612p-34F), r);
  const Vec square = r * r;
  const Vec sine = r * polynomial(square, 1, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
  const Vec cosine = polynomial(square, 1, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320);
  const Bits quadrant = bits_of(shifted) + quarter_turns;
  return from_bits(bits_of((quadrant & 1) == 0 ? sine : cosine) ^ ((quadrant << 30) & kSignBit));
}

/// `e` is e^-|x|.
inline Vec sigmoid_given(Vec x, Vec e) { return (x < 0 ? e : splat(1)) / (e + 1); }
inline Vec sigmoid(Vec x) { return sigmoid_given(x, exp(-abs(x))); }
inline Vec quick_sigmoid(Vec x) { return sigmoid_given(x, quick_exp2(abs(x) * -kLog2E)); }

inline Vec tanh(Vec x) {
  const Vec a = abs(x);
  const Vec square = a * a;
  const Vec tail =
      polynomial(square, -0.333332843F, 0.133315018F, -0.0537444313F, 0.0206538052F, -0.00572081895F);
  const Vec e = quick_exp2(a * (-2 * kLog2E));
  return with_sign_of(x, a < 0.625F ? fma(a * square, tail, a) : (1 - e) / (1 + e));
}

inline Vec erf(Vec x) {
  const Vec a = smaller(splat(4), abs(x));
  const Vec below_one = a * polynomial(a * a, 1.12837917F, -0.376126271F, 0.112836002F, -0.0268544445F,
                                       0.00518953525F, -0.000802084056F, 7.88911726e-05F);
  const Vec log2_of_rest = polynomial(a, -0.0005117146F, -1.62596914F, -0.920775287F, -0.148642191F,
                                      0.0314537635F, -0.00423973598F, 0.000267596081F);
  return with_sign_of(x, a < 1 ? below_one : 1 - quick_exp2(log2_of_rest));
}

inline Vec gelu(Vec x) {
  // The normal distribution's tail beyond |x| is 2 to a polynomial, which has fallen to nothing by 14.
  const Vec a = smaller(splat(14), abs(x));
  const Vec tail = quick_exp2(polynomial(a, -1, -1.15112184F, -0.459041522F, -0.0530276568F, 0.00782349832F,
                                         -0.000689339584F, 2.38614125e-05F));
  return x * (x < 0 ? tail : 1 - tail);
}

inline Vec gelu_tanh(Vec x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.59576912F;
  return x * quick_sigmoid(x * polynomial(x * x, kTwiceRootOfTwoOverPi, kTwiceRootOfTwoOverPi * 0.044715F));
}

inline Vec silu(Vec x) { return x * quick_sigmoid(x); }
inline Vec hard_swish(Vec x) { return x * clamp(polynomial(x, 0.5F, 1.0F / 6), Vec{}, splat(1)); }

}  // namespace
}  // namespace sprat::cpu
