#include "passes/rank/reduce_rank.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/examples.h"
#include "passes/highest_rank.h"
#include "passes/pipeline.h"
#include "passes/rank/narrow_layout.h"

namespace sprat::passes {
namespace {

using namespace ir;

bool optimize_to_rank_4(Graph& graph) {
  optimize(graph, {.max_rank = 4});
  return true;
}

bool reduce_to_rank_4(Graph& graph) { return reduce_rank(graph, 4); }

int64_t transposes_in(const Graph& graph) {
  return std::ranges::count(graph.nodes(), Op::transpose, &Node::op);
}

TEST(ReduceRank, UnpacksQueriesKeysAndValuesInFrontOfTheirTransposes) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[5,s0,18]) {
      %packed = reshape(%x) shape=[1,5,s0,3,6]
      %moved = transpose(%packed) perm=[3,1,2,0,4]
      %qkv = reshape(%moved) shape=[3,5,s0,6]
      %zero = constant int64[] {0}
      %q = gather(%qkv, %zero)
      %q_heads = reshape(%q) shape=[5,2*s0,3]
      %q_first = transpose(%q_heads) perm=[1,0,2]
      %two = constant int64[] {2}
      %v = gather(%qkv, %two)
      %v_heads = reshape(%v) shape=[5,2*s0,3]
      %v_first = transpose(%v_heads) perm=[1,0,2]
      return %q_first, %v_first
    })",
                      R"(
    graph (%x: float32[5,s0,18]) {
      %packed = reshape(%x) shape=[5,s0,3,6]
      %q = slice(%packed) starts=[0,0,0,0] sizes=[5,s0,1,6] steps=[1,1,1,1]
      %q_heads = reshape(%q) shape=[5,2*s0,3]
      %q_first = transpose(%q_heads) perm=[1,0,2]
      %v = slice(%packed) starts=[0,0,2,0] sizes=[5,s0,1,6] steps=[1,1,1,1]
      %v_heads = reshape(%v) shape=[5,2*s0,3]
      %v_first = transpose(%v_heads) perm=[1,0,2]
      return %q_first, %v_first
    })",
                      {2}));
}

TEST(ReduceRank, SharesOneTransposeBetweenPartsThatHaveNone) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[s0,s1,24]) {
      %packed = reshape(%x) shape=[s0,s1,3,2,4]
      %qkv = transpose(%packed) perm=[2,0,3,1,4]
      %zero = constant int64[] {0}
      %one = constant int64[] {1}
      %two = constant int64[] {2}
      %q = gather(%qkv, %zero)
      %k = gather(%qkv, %one)
      %v = gather(%qkv, %two)
      %y = attention(%q, %k, %v)
      return %y
    })",
                      R"(
    graph (%x: float32[s0,s1,24]) {
      %heads = reshape(%x) shape=[s0,s1,6,4]
      %qkv = transpose(%heads) perm=[0,2,1,3]
      %q = slice(%qkv) starts=[0,0,0,0] sizes=[s0,2,s1,4] steps=[1,1,1,1]
      %k = slice(%qkv) starts=[0,2,0,0] sizes=[s0,2,s1,4] steps=[1,1,1,1]
      %v = slice(%qkv) starts=[0,4,0,0] sizes=[s0,2,s1,4] steps=[1,1,1,1]
      %y = attention(%q, %k, %v)
      return %y
    })",
                      {2, 5}));
}

TEST(ReduceRank, ShufflesChannels) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[s0,6,s1,s2]) {
      %groups = reshape(%x) shape=[s0,2,3,s1,s2]
      %mixed = transpose(%groups) perm=[0,2,1,3,4]
      %y = reshape(%mixed) shape=[s0,6,s1,s2]
      return %y
    })",
                      R"(
    graph (%x: float32[s0,6,s1,s2]) {
      %groups = reshape(%x) shape=[s0,2,3,s1*s2]
      %mixed = transpose(%groups) perm=[0,2,1,3]
      %y = reshape(%mixed) shape=[s0,6,s1,s2]
      return %y
    })",
                      {2, 3, 4}));
}

TEST(ReduceRank, ShufflesPixelsInTwoSteps) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[s0,12,s1,s2]) {
      %blocks = reshape(%x) shape=[s0,3,2,2,s1,s2]
      %mixed = transpose(%blocks) perm=[0,1,4,2,5,3]
      %y = reshape(%mixed) shape=[s0,3,2*s1,2*s2]
      return %y
    })",
                      R"(
    graph (%x: float32[s0,12,s1,s2]) {
      %blocks = reshape(%x) shape=[3*s0,4,s1,s2]
      %by_row = transpose(%blocks) perm=[0,2,1,3]
      %rows = reshape(%by_row) shape=[6*s0*s1,2,s2]
      %by_column = transpose(%rows) perm=[0,2,1]
      %y = reshape(%by_column) shape=[s0,3,2*s1,2*s2]
      return %y
    })",
                      {2, 3, 4}));
}

TEST(ReduceRank, RotatesInterleavedPairs) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[s0,3,s1,8], %cos: float32[1,1,s1,4]) {
      %pairs = reshape(%x) shape=[s0,3,s1,4,2]
      %even = slice(%pairs) starts=[0,0,0,0,0] sizes=[s0,3,s1,4,1] steps=[1,1,1,1,1]
      %odd = slice(%pairs) starts=[0,0,0,0,1] sizes=[s0,3,s1,4,1] steps=[1,1,1,1,1]
      %factor = reshape(%cos) shape=[1,1,s1,4,1]
      %scaled = mul(%odd, %factor)
      %stacked = concat(%scaled, %even) axis=4
      %y = reshape(%stacked) shape=[s0,3,s1,8]
      return %y
    })",
                      R"(
    graph (%x: float32[s0,3,s1,8], %cos: float32[1,1,s1,4]) {
      %pairs = reshape(%x) shape=[3*s0,s1,4,2]
      %even = slice(%pairs) starts=[0,0,0,0] sizes=[3*s0,s1,4,1] steps=[1,1,1,1]
      %odd = slice(%pairs) starts=[0,0,0,1] sizes=[3*s0,s1,4,1] steps=[1,1,1,1]
      %factor = reshape(%cos) shape=[1,s1,4,1]
      %scaled = mul(%odd, %factor)
      %stacked = concat(%scaled, %even) axis=3
      %y = reshape(%stacked) shape=[s0,3,s1,8]
      return %y
    })",
                      {2, 5}));
}

TEST(ReduceRank, GivesAGroupOfQueriesOneSetOfKeys) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%q: float32[s0,6,s1,4], %k: float32[s0,2,s1,4]) {
      %grouped = reshape(%q) shape=[s0,2,3,s1,4]
      %shared = reshape(%k) shape=[s0,2,1,s1,4]
      %mixed = attention(%grouped, %shared, %shared)
      %y = reshape(%mixed) shape=[s0,6,s1,4]
      return %y
    })",
                      R"(
    graph (%q: float32[s0,6,s1,4], %k: float32[s0,2,s1,4]) {
      %grouped = reshape(%q) shape=[2*s0,3,s1,4]
      %shared = reshape(%k) shape=[2*s0,1,s1,4]
      %mixed = attention(%grouped, %shared, %shared)
      %y = reshape(%mixed) shape=[s0,6,s1,4]
      return %y
    })",
                      {2, 5}));
}

TEST(ReduceRank, BroadcastsAnOperandWherePatternsAlternateTooOften) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[5,2,3,4,6], %y: float32[5,1,3,1,6]) {
      %z = sub(%x, %y)
      return %z
    })",
                      R"(
    graph (%x: float32[5,2,3,4,6], %y: float32[5,1,3,1,6]) {
      %small = reshape(%y) shape=[5,1,3,6]
      %grown = broadcast(%small) shape=[5,2,3,6]
      %left = reshape(%x) shape=[10,3,4,6]
      %right = reshape(%grown) shape=[10,3,1,6]
      %difference = sub(%left, %right)
      %z = reshape(%difference) shape=[5,2,3,4,6]
      return %z
    })"));
}

TEST(ReduceRank, ReducesInSteps) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[s0,4,6,3]) {
      %blocks = reshape(%x) shape=[s0,2,2,3,2,3]
      %means = reduce(%blocks) kind=mean axes=[2,4]
      %y = reshape(%means) shape=[s0,2,3,3]
      return %y
    })",
                      R"(
    graph (%x: float32[s0,4,6,3]) {
      %columns = reshape(%x) shape=[4*s0,3,2,3]
      %narrow = reduce(%columns) kind=mean axes=[2]
      %rows = reshape(%narrow) shape=[2*s0,2,3,3]
      %means = reduce(%rows) kind=mean axes=[1]
      %y = reshape(%means) shape=[s0,2,3,3]
      return %y
    })",
                      {2}));
}

TEST(ReduceRank, CarriesAScaleAlongWithItsAxis) {
  EXPECT_TRUE(becomes(reduce_to_rank_4, R"(
    graph (%x: int8[s0,6,4,5]) {
      %groups = reshape(%x) shape=[s0,2,3,4,5]
      %scale = constant float32[1,1,3,1,1] {1, 2, 3}
      %zero = constant int8[] {1}
      %real = dequantize(%groups, %scale, %zero)
      %mixed = transpose(%real) perm=[0,2,1,3,4]
      %y = reshape(%mixed) shape=[s0,3,8,5]
      return %y
    })",
                      R"(
    graph (%x: int8[s0,6,4,5]) {
      %groups = reshape(%x) shape=[s0,2,3,20]
      %mixed = transpose(%groups) perm=[0,2,1,3]
      %whole = reshape(%mixed) shape=[s0,3,8,5]
      %scale = constant float32[1,3,1,1] {1, 2, 3}
      %zero = constant int8[] {1}
      %y = dequantize(%whole, %scale, %zero)
      return %y
    })",
                      {2}));
}

TEST(ReduceRank, CancelsTransposesAcrossQuantization) {
  EXPECT_TRUE(becomes(reduce_to_rank_4, R"(
    graph (%x: float32[2,3,4,10]) {
      %split = reshape(%x) shape=[2,3,4,5,2]
      %there = transpose(%split) perm=[4,3,2,1,0]
      %scale = constant float32[1,1,1,3,1] {0.01, 0.02, 0.03}
      %zero = constant int8[] {1}
      %whole = quantize(%there, %scale, %zero)
      %real = dequantize(%whole, %scale, %zero)
      %back = transpose(%real) perm=[4,3,2,1,0]
      %y = reshape(%back) shape=[2,3,4,10]
      return %y
    })",
                      R"(
    graph (%x: float32[2,3,4,10]) {
      %scale = constant float32[1,3,1,1] {0.01, 0.02, 0.03}
      %zero = constant int8[] {1}
      %whole = quantize(%x, %scale, %zero)
      %same_scale = constant float32[1,3,1,1] {0.01, 0.02, 0.03}
      %y = dequantize(%whole, %same_scale, %zero)
      return %y
    })"));
}

TEST(ReduceRank, KeepsAQuantizedOperatorBetweenItsConversions) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: int8[s0,3,2,4,5]) {
      %scale = constant float32[1,3,1,1,1] {0.1, 0.2, 0.3}
      %zero = constant int8[] {1}
      %real = dequantize(%x, %scale, %zero)
      %bent = tanh(%real)
      %y = quantize(%bent, %scale, %zero)
      return %y
    })",
                      R"(
    graph (%x: int8[s0,3,2,4,5]) {
      %merged = reshape(%x) shape=[s0,3,8,5]
      %scale = constant float32[1,3,1,1] {0.1, 0.2, 0.3}
      %zero = constant int8[] {1}
      %real = dequantize(%merged, %scale, %zero)
      %bent = tanh(%real)
      %whole = quantize(%bent, %scale, %zero)
      %y = reshape(%whole) shape=[s0,3,2,4,5]
      return %y
    })",
                      {2}));
}

TEST(ReduceRank, LeavesAConvolutionItsRank) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[1,2,3,3,3], %w: float32[2,2,1,1,1]) {
      %y = conv(%x, %w) strides=[1,1,1] dilations=[1,1,1] before=[0,0,0] after=[0,0,0]
      %z = abs(%y)
      return %z
    })",
                      R"(
    graph (%x: float32[1,2,3,3,3], %w: float32[2,2,1,1,1]) {
      %y = conv(%x, %w) strides=[1,1,1] dilations=[1,1,1] before=[0,0,0] after=[0,0,0]
      %squeezed = reshape(%y) shape=[2,3,3,3]
      %size = abs(%squeezed)
      %z = reshape(%size) shape=[1,2,3,3,3]
      return %z
    })"));
}

TEST(ReduceRank, NeverLooksThroughAFence) {
  EXPECT_TRUE(becomes(reduce_to_rank_4, R"(
    graph (%x: float32[2,3,4,10]) {
      %split = reshape(%x) shape=[2,3,4,5,2]
      %there = transpose(%split) perm=[1,0,2,3,4]
      %apart = fence(%there) side=1
      %back = transpose(%apart) perm=[1,0,2,3,4]
      %y = reshape(%back) shape=[2,3,4,10]
      return %y
    })",
                      R"(
    graph (%x: float32[2,3,4,10]) {
      %there = transpose(%x) perm=[1,0,2,3]
      %merged = reshape(%there) shape=[6,4,5,2]
      %apart = fence(%merged) side=1
      %split = reshape(%apart) shape=[3,2,4,10]
      %y = transpose(%split) perm=[1,0,2,3]
      return %y
    })"));
}

TEST(ReduceRank, NarrowsALegalTransposeWhereThatAddsNoNode) {
  EXPECT_TRUE(becomes(optimize_to_rank_4, R"(
    graph (%x: float32[2,3,20]) {
      %image = reshape(%x) shape=[2,3,4,5]
      %y = transpose(%image) perm=[0,2,3,1]
      return %y
    })",
                      R"(
    graph (%x: float32[2,3,20]) {
      %moved = transpose(%x) perm=[0,2,1]
      %y = reshape(%moved) shape=[2,4,5,3]
      return %y
    })"));
}

TEST(ReduceRank, LeavesLegalGraphsAlone) {
  constexpr std::string_view kHeads = R"(
    graph (%x: int8[1,5,6]) {
      %scale = constant float32[] {0.5}
      %zero = constant int8[] {1}
      %real = dequantize(%x, %scale, %zero)
      %heads = reshape(%real) shape=[1,5,2,3]
      %moved = transpose(%heads) perm=[0,2,1,3]
      %y = quantize(%moved, %scale, %zero)
      return %y
    })";
  EXPECT_TRUE(stays(reduce_to_rank_4, kHeads));
  EXPECT_TRUE(stays(narrow_layout, kHeads));
}

TEST(ReduceRank, BringsCommonPatternsWithinEachLimit) {
  struct Pattern {
    std::string_view text;
    /// At rank 4.
    int64_t transposes;
  };
  const Pattern patterns[] = {
      // Pixel unshuffle, of sizes that only a run can check.
      {R"(
        graph (%x: float32[s0,3,s1,s2]) {
          %blocks = reshape(%x) shape=[s0,3,floor_div(s1,2),2,floor_div(s2,2),2]
          %mixed = transpose(%blocks) perm=[0,1,3,5,2,4]
          %y = reshape(%mixed) shape=[s0,12,floor_div(s1,2),floor_div(s2,2)]
          return %y
        })",
       2},
      // Partition into windows.
      {R"(
        graph (%x: float32[s0,s1,s2,3]) {
          %grid = reshape(%x) shape=[s0,floor_div(s1,2),2,floor_div(s2,2),2,3]
          %moved = transpose(%grid) perm=[0,1,3,2,4,5]
          %windows = reshape(%moved) shape=[s0*floor_div(s1,2)*floor_div(s2,2),4,3]
          return %windows
        })",
       1},
      // A mask for each window.
      {R"(
        graph (%scores: float32[s0,8,3,3], %mask: float32[4,3,3]) {
          %windows = reshape(%scores) shape=[s0,4,2,3,3]
          %spread = reshape(%mask) shape=[1,4,1,3,3]
          %masked = add(%windows, %spread)
          %weights = softmax(%masked) axis=4
          %y = reshape(%weights) shape=[s0,8,3,3]
          return %y
        })",
       0},
      // Rotary embedding by strided slices.
      {R"(
        graph (%x: float32[s0,3,s1,8]) {
          %even = slice(%x) starts=[0,0,0,0] sizes=[s0,3,s1,4] steps=[1,1,1,2]
          %odd = slice(%x) starts=[0,0,0,1] sizes=[s0,3,s1,4] steps=[1,1,1,2]
          %negated = neg(%odd)
          %first = reshape(%negated) shape=[s0,3,s1,4,1]
          %second = reshape(%even) shape=[s0,3,s1,4,1]
          %stacked = concat(%first, %second) axis=4
          %y = reshape(%stacked) shape=[s0,3,s1,8]
          return %y
        })",
       0},
      // Repeated keys.
      {R"(
        graph (%k: float32[s0,2,s1,4]) {
          %one = reshape(%k) shape=[s0,2,1,s1,4]
          %many = broadcast(%one) shape=[s0,2,3,s1,4]
          %y = reshape(%many) shape=[s0,6,s1,4]
          return %y
        })",
       0},
      // A group norm.
      {R"(
        graph (%x: float32[s0,6,s1,s2]) {
          %groups = reshape(%x) shape=[s0,2,3,s1,s2]
          %scale = constant float32[1,2,3,1,1] {1, 2, 3, 4, 5, 6}
          %normal = normalize(%groups, %scale) axes=[2,3,4] epsilon=0.001
          %y = reshape(%normal) shape=[s0,6,s1,s2]
          return %y
        })",
       0},
      // The body of a branch.
      {R"(
        graph (%c: bool[], %x: float32[s0,6,s1,s2]) {
          %y = branch(%c, %x) shapes=[[s0,6,s1,s2]]
            graph (%a: float32[s0,6,s1,s2]) {
              %groups = reshape(%a) shape=[s0,2,3,s1,s2]
              %weights = softmax(%groups) axis=2
              %b = reshape(%weights) shape=[s0,6,s1,s2]
              return %b
            }
            graph (%d: float32[s0,6,s1,s2]) {
              return %d
            }
          return %y
        })",
       0},
  };
  for (const Pattern& pattern : patterns) {
    for (const int64_t limit : {4, 5}) {
      SCOPED_TRACE(cat("limit ", limit, pattern.text));
      const Graph original = parse(pattern.text);
      Graph graph = original.clone();
      optimize(graph, {.max_rank = limit});
      verify(graph);
      EXPECT_GT(highest_rank(original), 4);
      EXPECT_LE(highest_rank(graph), limit);
      EXPECT_LE(transposes_in(graph), pattern.transposes);
      for (const Ints& sizes : {Ints{2, 6, 4}, Ints{1, 2, 2}, Ints{0, 2, 0}}) {
        const auto inputs = testing::random_inputs(original, sizes);
        EXPECT_TRUE(testing::close(testing::interpret(graph, inputs), testing::interpret(original, inputs)));
      }
    }
  }
}

TEST(ReduceRank, NamesTheNodesThatATransposeStandsFor) {
  Graph graph = parse(R"(
    graph (%x: float32[2,6,4,5]) {
      %before = abs(%x)
      %groups = reshape(%before) shape=[2,2,3,4,5]
      %mixed = transpose(%groups) perm=[0,2,1,3,4]
      %y = reshape(%mixed) shape=[2,6,4,5]
      return %y
    })");
  reduce_rank(graph, 4);
  const std::vector<Node*> nodes = graph.nodes();
  const auto transpose = std::ranges::find(nodes, Op::transpose, &Node::op);
  ASSERT_NE(transpose, nodes.end());
  std::vector<std::string> names;
  for (const SourceNode& source : (*transpose)->origin.sources()) names.push_back(source.name);
  EXPECT_EQ(names, (std::vector<std::string>{"groups", "mixed", "y"}));
}

TEST(ReduceRank, MakesOneTransposeOfAVeryLongChain) {
  Graph graph;
  Builder builder(graph, Origin({"Link", "chain"}));
  Value* x = graph.add_input({DType::f32, {2, 3, 5}});
  // Each round rotates the three axes, and the rounds are no multiple of three.
  for (int round = 0; round < 33'334; ++round) {
    const Shape sizes = x->shape();
    x = builder.reshape(x, {1, sizes[0], sizes[1], 1, sizes[2]});
    x = builder.reshape(builder.transpose(x, {3, 2, 4, 0, 1}), {sizes[1], sizes[2], sizes[0]});
  }
  graph.add_output(x);
  reduce_rank(graph, 4);
  EXPECT_EQ(print(graph, {.canonical = true}),
            print(parse("graph (%x: float32[2,3,5]) { %y = transpose(%x) perm=[1,2,0] return %y }"),
                  {.canonical = true}));
}

}  // namespace
}  // namespace sprat::passes
