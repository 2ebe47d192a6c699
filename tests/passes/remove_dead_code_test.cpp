#include "passes/remove_dead_code.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

TEST(RemoveDeadCode, KeepsWhatAnOutputNeedsInRegionsToo) {
  const auto before = R"(graph (%x: float32[3], %c: bool[]) {
    %unread = exp(%x)
    %m = neg(%x)
    %y = branch(%c, %m) shapes=[[3]]
      graph (%a: float32[3]) { %unread = sin(%a)  %b = abs(%a)  return %b }
      graph (%a: float32[3]) { return %a }
    return %y
  })";
  const std::string after = with(with(before, "%unread = exp(%x)", ""), "%unread = sin(%a)", "");
  EXPECT_TRUE(becomes(remove_dead_code, before, after));
  EXPECT_TRUE(stays(remove_dead_code, after));
}

}  // namespace
}  // namespace sprat::passes
