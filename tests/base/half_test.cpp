#include "base/half.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace sprat {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class Half>
double decoded(int bits) {
  Half half{};
  half.bits = bits;
  return static_cast<float>(half);
}

// Walks up through every finite value by the format's definition: the spacing starts at the least
// subnormal, and doubles with each exponent after the first.
template <class Half>
void check_every_value(int fraction_bits, double least, int infinity_bits) {
  double value = 0;
  double spacing = least;
  for (int bits = 0; bits < infinity_bits; ++bits) {
    if (bits % (1 << fraction_bits) == 0 && bits >> fraction_bits > 1) spacing *= 2;
    const double middle = value + spacing / 2;
    for (const int sign : {0, 0x8000}) {
      const double side = sign ? -1 : 1;
      ASSERT_EQ(decoded<Half>(sign | bits), side * value);
      ASSERT_EQ(Half(side * value).bits, sign | bits);
      ASSERT_EQ(Half(side * std::nextafter(middle, 0)).bits, sign | bits);
      ASSERT_EQ(Half(side * middle).bits, sign | (bits + bits % 2));
      ASSERT_EQ(Half(side * std::nextafter(middle, kInfinity)).bits, sign | (bits + 1));
    }
    value += spacing;
  }
  EXPECT_TRUE(std::signbit(decoded<Half>(0x8000)));
  EXPECT_EQ(decoded<Half>(infinity_bits), kInfinity);
  EXPECT_EQ(Half(-kInfinity).bits, 0x8000 | infinity_bits);
  EXPECT_EQ(Half(1e300).bits, infinity_bits);
  EXPECT_EQ(Half(1e-300).bits, 0);
  for (int bits = infinity_bits + 1; bits < 0x8000; ++bits) ASSERT_TRUE(std::isnan(decoded<Half>(bits)));
  EXPECT_GT(Half(std::nan("")).bits & 0x7fff, infinity_bits);
}

TEST(Half, EveryFloat16DecodesAndRoundsToNearestEven) { check_every_value<Float16>(10, 0x1p-24, 0x7c00); }

TEST(Half, EveryBFloat16DecodesAndRoundsToNearestEven) { check_every_value<BFloat16>(7, 0x1p-133, 0x7f80); }

}  // namespace
}  // namespace sprat
