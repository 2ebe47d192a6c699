#include "base/half.h"

#include <gtest/gtest.h>

#include <bit>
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

TEST(Half, TheBranchlessFormsAgreeWithTheOthers) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto half = static_cast<float>(decoded<Float16>(static_cast<int>(bits)));
    const auto wide = std::bit_cast<uint32_t>(half);
    ASSERT_EQ(is_exact_half(wide), std::isfinite(half)) << bits;
    ASSERT_FALSE(is_exact_half(wide + 1)) << bits;
    if (std::isfinite(half)) {
      ASSERT_EQ(half_bits(wide), bits);
    }
    for (const uint32_t low : {0, 0x7fff, 0x8000, 0x8001}) {
      const auto value = std::bit_cast<float>(bits << 16 | low);
      const uint16_t rounded = bfloat_bits(bits << 16 | low);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(decoded<BFloat16>(rounded))
                                    : rounded == BFloat16(value).bits)
          << value;
    }
  }
  // Few enough digits, but out of range.
  for (const float value : {0x1p16f, 0x1p-25f, 0x1.8p-24f})
    EXPECT_FALSE(is_exact_half(std::bit_cast<uint32_t>(value)));
}

}  // namespace
}  // namespace sprat
