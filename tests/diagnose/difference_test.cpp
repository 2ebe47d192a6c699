#include "diagnose/difference.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

namespace sprat::diagnose {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();

template <class T = float>
Difference between(const std::vector<T>& actual, const std::vector<T>& expected, Allowance allowance = {}) {
  return compare(ir::Tensor::of({std::ssize(actual)}, actual),
                 ir::Tensor::of({std::ssize(expected)}, expected), allowance);
}

TEST(Compare, MeasuresAgainstTheElementAndTheWholeTensor) {
  // The root mean square is 5.
  const Difference difference = between({1, 10, -7, 1}, {1, 7, -7, 1});
  EXPECT_DOUBLE_EQ(difference.error, 3.0 / (7 + 5));
  EXPECT_DOUBLE_EQ(difference.noise, 1.5 / 5);
  EXPECT_EQ(difference.position, 1);
  EXPECT_EQ(difference.count, 1);
}

TEST(Compare, WantsTheSameShapeNansAndInfinities) {
  EXPECT_EQ(between({NAN, kEndless, -0.0F}, {-NAN, kEndless, 0}).error, 0);
  EXPECT_EQ(between({NAN}, {1}).error, kEndless);
  EXPECT_EQ(between({1}, {NAN}).error, kEndless);
  EXPECT_EQ(between({kEndless}, {-kEndless}).error, kEndless);
  EXPECT_EQ(between({1, 2}, {1}).error, kEndless);
}

TEST(Compare, LetsNoMaskHideAnError) {
  EXPECT_GT(between({-10000, 2}, {-10000, 1}).error, 0.5);
  EXPECT_GT(between({-3e38F, 2}, {-3e38F, 1}).error, 0.5);
  EXPECT_EQ(between({-kEndless, 1}, {-3e38F, 1}).error, kEndless);
  EXPECT_EQ(between({-kEndless, -32768, 1}, {-3e38F, -1e9F, 1}, {.narrow_floats = true}).error, 0);
}

TEST(Compare, WantsIntegersExact) {
  constexpr int64_t kBeyondDoubles = (int64_t{1} << 60) + 1;
  EXPECT_EQ(between<int64_t>({kBeyondDoubles - 1}, {kBeyondDoubles}).error, 1);
}

TEST(Compare, AllowsAFewQuantisedValuesOneStep) {
  const std::vector<uint8_t> expected(100, 50);
  std::vector<uint8_t> actual = expected;
  actual[7] = 51;
  EXPECT_EQ(between(actual, expected, {.one_step = true}).error, 0);
  actual[7] = 52;
  EXPECT_DOUBLE_EQ(between(actual, expected, {.one_step = true}).error, 0.01);
  std::fill_n(actual.begin(), 50, 49);
  EXPECT_GT(between(actual, expected, {.one_step = true}).error, 0.4);
}

}  // namespace
}  // namespace sprat::diagnose
