#include "base/short_list.h"

#include <gtest/gtest.h>

#include <random>

namespace sprat {
namespace {

TEST(ShortList, FollowsAVectorThroughRandomEdits) {
  std::mt19937 engine(1);
  ShortList list;
  std::vector<int64_t> expected;
  size_t longest = 0;
  for (int64_t step = 0; step < 2000; ++step) {
    if (!expected.empty() && engine() % 4 != 0) {
      list.pop_back();
      expected.pop_back();
    } else {
      const auto place = static_cast<ptrdiff_t>(engine() % (expected.size() + 1));
      const size_t count = engine() % 5;
      list.insert(list.begin() + place, count, step);
      expected.insert(expected.begin() + place, count, step);
    }
    const ShortList copy = list;
    ASSERT_EQ(std::vector<int64_t>(copy), expected);
    longest = std::max(longest, expected.size());
  }
  EXPECT_GT(longest, 10);
}

}  // namespace
}  // namespace sprat
