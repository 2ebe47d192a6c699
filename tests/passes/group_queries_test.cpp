#include "passes/group_queries.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr std::string_view kRepeatedHeads = R"(
  graph (%q: float32[1,6,2,4], %k: float32[1,2,1,s0,4], %v: float32[1,2,1,s0,4], %m: float32[1,1,2,s0]) {
    %wide_k = broadcast(%k) shape=[1,2,3,s0,4]
    %keys = reshape(%wide_k) shape=[1,6,s0,4]
    %wide_v = broadcast(%v) shape=[1,2,3,s0,4]
    %values = reshape(%wide_v) shape=[1,6,s0,4]
    %y = attention(%q, %keys, %values, %m) scale=0.5
    return %y
  })";

constexpr std::string_view kGroupedQueries = R"(
  graph (%q: float32[1,6,2,4], %k: float32[1,2,1,s0,4], %v: float32[1,2,1,s0,4], %m: float32[1,1,2,s0]) {
    %groups = reshape(%q) shape=[1,2,3,2,4]
    %mask = reshape(%m) shape=[1,1,1,2,s0]
    %a = attention(%groups, %k, %v, %mask) scale=0.5
    %y = reshape(%a) shape=[1,6,2,4]
    return %y
  })";

TEST(GroupQueries, RepeatedHeadsBroadcastInstead) {
  EXPECT_TRUE(becomes(group_queries, kRepeatedHeads, kGroupedQueries, {5}));
}

TEST(GroupQueries, AMaskForEachHeadIsGroupedToo) {
  EXPECT_TRUE(becomes(group_queries, with(kRepeatedHeads, "[1,1,2,s0]", "[1,6,2,s0]"),
                      with(with(kGroupedQueries, "[1,1,2,s0]", "[1,6,2,s0]"), "[1,1,1,2,s0]", "[1,2,3,2,s0]"),
                      {5}));
}

TEST(GroupQueries, OtherRepeatsStay) {
  // Tiled heads, repeated positions, and values in other groups than the keys.
  EXPECT_TRUE(stays(group_queries, with(kRepeatedHeads, "[1,2,1,s0,4]", "[1,1,3,s0,4]")));
  EXPECT_TRUE(stays(group_queries, with(with(kRepeatedHeads, "[1,2,1,s0,4]", "[1,2,s0,1,4]"), "[1,2,3,s0,4]",
                                        "[1,2,s0,3,4]")));
  EXPECT_TRUE(stays(group_queries, with(with(kRepeatedHeads, "%v: float32[1,2,1", "%v: float32[1,3,1"),
                                        "(%v) shape=[1,2,3", "(%v) shape=[1,3,2")));
}

}  // namespace
}  // namespace sprat::passes
