#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "backends/graph_text.h"
#include "backends/suite.h"

namespace sprat::testing {
namespace {

using ir::Ints;

struct Attention {
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t depth = 8;
  int64_t value_depth = 8;
  Ints batch = {1};
  std::optional<Ints> key_batch;
  /// It is the first input.
  std::optional<Ints> mask;
  std::string attributes = "scale=0.7";
};

Case case_of(const Attention& a) {
  GraphText g;
  const std::string mask = a.mask ? g.input(*a.mask) : "";
  std::vector<std::string> operands = {
      g.input(matrices(a.batch, a.queries, a.depth)),
      g.input(matrices(a.key_batch.value_or(a.batch), a.keys, a.depth)),
      g.input(matrices(a.key_batch.value_or(a.batch), a.keys, a.value_depth))};
  if (a.mask) operands.push_back(mask);
  return {.text = g.finish({g.node("attention " + a.attributes, operands)}),
          .match = Match::each_or_one,
          .tolerance = 4e-6};
}

TEST_P(EveryBackend, DecodesAtMoreLengthsThanASessionKeepsPlansFor) {
  std::vector<ir::Ints> runs(40);
  for (int64_t step = 0; step < 40; ++step) runs[step] = {step * 7 % 37};
  for (const char* outputs : {"%y, %keys, %s", "%y, %after"}) {
    check({.text = cat(R"(graph (%x: float32[1,16], %past: float32[s0,16]) {
    %w = constant float32[16,16] random(1)
    %q = matmul(%x, %w)  %t = tanh(%x)  %k = matmul(%t, %w)
    %keys = concat(%past, %k) axis=0
    %a = attention(%q, %keys, %keys)
    %last = slice(%keys) starts=[s0,0] sizes=[1,16] steps=[1,1]  %after = tanh(%last)
    %h = matmul(%a, %w)  %n = softmax(%h) axis=1  %m = matmul(%n, %w)  %o = softmax(%m) axis=1  %y = matmul(%o, %w)
    %s = reduce(%keys) axes=[0]
    return )",
                       outputs, " }"),
           .runs = runs,
           .needs_fp32 = true});
  }
}

TEST_P(EveryBackend, AttentionOfEveryEdgeOfATile) {
  const Ints depths = {1, 3, 8, 16, 17, 32, 64, 65};
  const Ints value_depths = {1, 5, 15, 16, 33, 64, 67};
  int64_t turn = 0;
  for (const int64_t queries : {1, 2, 5, 6, 7, 13, 50}) {
    for (const int64_t keys : {1, 3, 15, 16, 17, 63, 65, 191, 192, 193, 257, 389}) {
      ++turn;
      Attention a = {queries, keys, depths[turn % depths.size()], value_depths[turn % value_depths.size()]};
      if (turn % 5 < 2) a.mask = {1, queries, keys};
      check(case_of(a));
    }
  }
}

TEST_P(EveryBackend, AttentionOfEmptyLongAndLargeSequences) {
  for (const Attention& a : std::vector<Attention>{{0, 5},
                                                   {5, 0},
                                                   {5, 7, 0, 3},
                                                   {5, 7, 3, 0},
                                                   {5, 7, 8, 8, {0}},
                                                   {5, 7, 8, 8, {}},
                                                   {1, 4099, 16, 16, {3}},
                                                   {7, 2003, 32, 32},
                                                   {197, 197, 32, 32},
                                                   {37, 41, 16, 16, {3, 7}},
                                                   {5, 19, 300, 270}}) {
    check(case_of(a));
  }
}

TEST_P(EveryBackend, AttentionBroadcastsItsMaskAndItsBatches) {
  for (const int64_t keys : {19, 211}) {
    const Ints full = {2, 3, 7, keys};
    for (int ones = 0; ones < 16; ++ones) {
      Ints mask = full;
      for (int axis = 0; axis < 4; ++axis) mask[axis] = (ones >> axis & 1) != 0 ? 1 : full[axis];
      check(case_of({.queries = 7, .keys = keys, .batch = {2, 3}, .mask = mask}));
    }
  }
  check(case_of({7, 19, 8, 8, {2, 3}, Ints{2, 1}}));
  check(case_of({7, 19, 8, 8, {1, 3}, Ints{2, 1}}));
  check(case_of({1, 19, 8, 8, {2, 2, 3}, Ints{2, 2, 1}}));
  check(case_of({7, 19, 8, 8, {1, 1}, Ints{1, 1}, Ints{2, 3, 1, 19}}));
}

/// Its rows hide: nothing, everything, all but the first key, all but the last, each half, and every other
/// key.
ir::Tensor hiding_mask(int64_t keys, float hidden) {
  std::vector<float> mask;
  for (int row = 0; row < 7; ++row) {
    for (int64_t key = 0; key < keys; ++key) {
      const std::array hides = {false,           true,        key > 0, key < keys - 1, key < keys / 2,
                                key >= keys / 2, key % 2 == 0};
      mask.push_back(hides[row] ? hidden : 0);
    }
  }
  return ir::Tensor::of({1, 7, keys}, mask);
}

TEST_P(EveryBackend, AttentionWithHiddenKeys) {
  for (const int64_t keys : {5, 64, 601}) {
    for (const float hidden : {-INFINITY, std::numeric_limits<float>::lowest(), -1e30F, NAN, INFINITY}) {
      for (const char* attributes : {"scale=0.5", "zero_nan_weights=true"}) {
        Case test = case_of(
            {.queries = 7, .keys = keys, .batch = {2}, .mask = Ints{1, 7, keys}, .attributes = attributes});
        test.inputs = {hiding_mask(keys, hidden)};
        check(test);
      }
    }
  }
}

TEST_P(EveryBackend, AttentionOfFewQueries) {
  int64_t turn = 0;
  for (const int64_t queries : {1, 2, 3, 4}) {
    for (const int64_t keys : {1, 7, 63, 64, 65, 200}) {
      ++turn;
      Attention a = {
          queries, keys, 5 + 6 * (turn % 3), 16 * (1 + turn % 5), {2, 3}, Ints{2, turn % 2 * 2 + 1}};
      if (turn % 4 < 2) a.mask = {1, turn % 3 == 0 ? 3 : 1, queries, keys};
      check(case_of(a));
    }
  }
}

TEST_P(EveryBackend, AttentionOfSingleQueriesWithHiddenKeys) {
  for (const int64_t keys : {5, 150}) {
    for (const float hidden : {-INFINITY, std::numeric_limits<float>::lowest(), NAN, INFINITY}) {
      for (const char* attributes : {"scale=0.5", "zero_nan_weights=true"}) {
        Case test = case_of({1, keys, 8, 16, {7}, Ints{1}, Ints{7, 1, keys}, attributes});
        test.inputs = {hiding_mask(keys, hidden).reshaped({7, 1, keys})};
        check(test);
      }
    }
  }
}

TEST_P(EveryBackend, AttentionWithExtremeScores) {
  for (const char* attributes : {"scale=0", "scale=-1.5", "scale=60"}) {
    Case test = case_of({.queries = 13, .keys = 401, .attributes = attributes});
    test.tolerance = 1e-4;  // A score of 200 is itself rounded by 1e-5.
    test.needs_fp32 = true;
    check(test);
  }
  for (const char* attributes : {"scale=1", "zero_nan_weights=true"}) {
    Case test = case_of({.queries = 13, .keys = 211, .attributes = attributes});
    test.inputs = {sprinkled({1, 13, 8}, 37, {NAN, INFINITY})};
    check(test);
  }
}

TEST_P(EveryBackend, AttentionOfHeadsSplitFromOneProjection) {
  check({.text = R"(graph (%qkv: float32[s0,s1,180], %mask: float32[s0,1,1,s1]) {
           %heads = reshape(%qkv) shape=[s0,s1,9,20]
           %first = transpose(%heads) perm=[0,2,1,3]
           %q = slice(%first) starts=[0,0,0,0] sizes=[s0,3,s1,20] steps=[1,1,1,1]
           %k = slice(%first) starts=[0,3,0,0] sizes=[s0,3,s1,20] steps=[1,1,1,1]
           %v = slice(%first) starts=[0,6,0,0] sizes=[s0,3,s1,20] steps=[1,1,1,1]
           %a = attention(%q, %k, %v, %mask) scale=0.25
           %back = transpose(%a) perm=[0,2,1,3]
           %y = reshape(%back) shape=[s0,s1,60]
           return %y
         })",
         .runs = {{1, 7}, {2, 1}, {1, 199}, {3, 17}, {2, 0}, {1, 7}}});
}

TEST_P(EveryBackend, AttentionOfViewsAndConstants) {
  check({R"(graph (%q0: float32[2,9,7], %k0: float32[2,9,19], %v0: float32[2,19,22], %m0: float32[2,19,7]) {
    %q = transpose(%q0) perm=[0,2,1]
    %k = transpose(%k0) perm=[0,2,1]
    %v = slice(%v0) starts=[1,18,21] sizes=[2,19,11] steps=[-1,-1,-2]
    %m = transpose(%m0) perm=[0,2,1]
    %a = attention(%q, %k, %v, %m)
    %turned = transpose(%a) perm=[2,0,1]
    %memory = constant float32[1,5,9] random(1)
    %bias = constant float32[2,7,5] random(2)
    %b = attention(%q, %memory, %memory, %bias)
    %self = attention(%k0, %k0, %k0)
    return %a, %turned, %b, %self
  })"});
}

TEST_P(EveryBackend, AttentionWhoseMaskBroadcastsOnlyInSomeRuns) {
  check({.text = R"(graph (%q: float32[s0,s1,8], %kv: float32[s2,s3,8], %mask: float32[s4,s5,s6]) {
           %y = attention(%q, %kv, %kv, %mask)
           return %y
         })",
         .runs = {{2, 7, 2, 19, 2, 7, 19},
                  {2, 7, 1, 19, 1, 1, 19},
                  {1, 7, 1, 19, 3, 7, 1},
                  {1, 1, 2, 200, 1, 1, 1}}});
}

}  // namespace
}  // namespace sprat::testing
