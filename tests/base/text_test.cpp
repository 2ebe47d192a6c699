#include "base/text.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/dtype.h"

namespace sprat {
namespace {

TEST(Text, JoinsStringsNumbersAndNamedThings) {
  EXPECT_EQ(cat("a", ' ', -3, ' ', 0.1f, ' ', 0.1, ' ', DType::bf16), "a -3 0.1 0.1 bfloat16");
  EXPECT_EQ(join(std::vector{1, 2, 3}, ", "), "1, 2, 3");
}

TEST(Text, QuotesCannotBeClosedFromWithin) {
  EXPECT_EQ(in_quotes("a\"b\\c\n\x1b[0m"), R"("a\"b\\c\x0a\x1b[0m")");
}

}  // namespace
}  // namespace sprat
