// Operators that move data, and the ways in which a value can become an output.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "backends/graph_text.h"
#include "backends/suite.h"
#include "base/arithmetic.h"

namespace sprat::testing {
namespace {

using ir::Ints;

/// One of each width.
constexpr std::array<std::string_view, 4> kTypes = {"float32", "uint8", "float16", "int64"};

Case moved(const Ints& shape, const std::vector<std::string>& operations,
           std::string_view dtype = "float32") {
  GraphText g;
  std::string x = g.input(shape, dtype);
  for (const std::string& operation : operations) x = g.node(operation, {x});
  return {.text = g.finish({x}), .match = Match::bits, .may_use_plain_loops = dtype != "float32"};
}

std::string transpose(const Ints& perm) { return "transpose perm=" + list(perm); }
std::string reshape(const Ints& shape) { return "reshape shape=" + list(shape); }
std::string slice(const Ints& starts, const Ints& sizes, const Ints& steps) {
  return cat("slice starts=", list(starts), " sizes=", list(sizes), " steps=", list(steps));
}

TEST_P(EveryBackend, TransposeOfEveryEdgeOfATile) {
  int64_t turn = 0;
  for (const int64_t rows : {0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 65}) {
    for (const int64_t columns : {1, 3, 5, 8, 15, 16, 17, 67}) {
      check(moved({rows, columns}, {transpose({1, 0})}));
      if (++turn % 5 == 0) check(moved({rows, columns}, {transpose({1, 0})}, kTypes[1 + turn % 3]));
    }
  }
  check(moved({331, 317}, {transpose({1, 0})}));
  check(moved({1, 3, 181, 191}, {transpose({0, 2, 3, 1})}));
  check(moved({1, 181, 191, 3}, {transpose({0, 3, 1, 2})}));
  check(moved({2, 131, 12, 32}, {transpose({0, 2, 1, 3})}));
}

TEST_P(EveryBackend, TransposeByEveryPermutationThenReshape) {
  Ints perm = {0, 1, 2, 3};
  do {
    check(moved({3, 17, 2, 19}, {transpose(perm)}));
    check(moved({5, 1, 9, 1}, {transpose(perm)}));
    for (const Ints& shape : {Ints{360}, Ints{6, 60}, Ints{2, 3, 2, 30}, Ints{12, 1, 5, 6}}) {
      check(moved({4, 3, 5, 6}, {transpose(perm), reshape(shape)}));
    }
  } while (std::next_permutation(perm.begin(), perm.end()));
  check(moved(Ints(12, 2), {transpose({11, 0, 9, 2, 7, 4, 5, 6, 3, 8, 1, 10})}));
  check(moved({}, {transpose({}), reshape({1, 1}), reshape({})}));
  check(moved({2, 12, 7},
              {reshape({2, 3, 4, 7}), transpose({0, 2, 1, 3}), reshape({2, 12, 7}), transpose({2, 0, 1})}));
}

TEST_P(EveryBackend, SliceWithAnySteps) {
  const std::vector<std::array<int64_t, 3>> cuts = {{0, 19, 1},        {2, 16, 1},  {1, 9, 2},
                                                    {18, 19, -1},      {17, 6, -3}, {5, 1, INT64_MAX},
                                                    {5, 1, INT64_MIN}, {40, 0, 1}};
  int64_t turn = 0;
  for (const auto& [row, rows, row_step] : cuts) {
    for (const auto& [column, columns, column_step] : cuts) {
      const std::string cut = slice({0, row, column}, {2, rows, columns}, {1, row_step, column_step});
      check(moved({2, 19, 19}, {cut}, kTypes[++turn % 7 % 4]));
      check(moved({2, 19, 19}, {transpose({0, 2, 1}), cut, reshape({2 * rows * columns})}));
    }
  }
  check(moved({401, 521}, {slice({400, 1}, {400, 260}, {-1, 2})}));
  check(moved({200'003}, {slice({3}, {199'999}, {1})}));
  check(moved({9, 9}, {slice({8, 8}, {9, 5}, {-1, -2}), slice({7, 4}, {4, 5}, {-2, -1})}));
}

TEST_P(EveryBackend, Broadcast) {
  for (const std::string_view dtype : kTypes) {
    for (const Ints& shape :
         std::vector<Ints>{{}, {1, 1, 1}, {3, 1, 1}, {1, 5, 1}, {1, 1, 19}, {3, 1, 19}, {3, 5, 1}}) {
      check(moved(shape, {"broadcast shape=[3,5,19]"}, dtype));
      check(moved(shape, {"broadcast shape=[3,5,19]", reshape({15, 19}), transpose({1, 0})}, dtype));
    }
  }
  check(moved({1, 3}, {"broadcast shape=[0,3]"}));
  check(moved({331, 1}, {"broadcast shape=[331,317]"}));
}

TEST_P(EveryBackend, ConcatAlongAnyAxis) {
  int64_t turn = 0;
  for (size_t axis = 0; axis < 3; ++axis) {
    for (const Ints& sizes :
         std::vector<Ints>{{5}, {1, 1}, {0, 3}, {0, 0}, {17, 0, 16, 1}, Ints(40, 2), {401, 397}}) {
      GraphText g;
      const std::string_view dtype = sizes[0] > 100 ? "float32" : kTypes[++turn % 5 % 4];
      std::vector<std::string> pieces;
      for (const int64_t size : sizes) {
        Ints shape = {7, 11, 13};
        shape[axis] = size;
        pieces.push_back(g.input(shape, dtype));
      }
      check({.text = g.finish({g.node(cat("concat axis=", axis), pieces)}),
             .match = Match::bits,
             .may_use_plain_loops = dtype != "float32"});
    }
  }
  check({.text = R"(graph (%x: float32[s0,s1]) {
           %t = transpose(%x) perm=[1,0]
           %w = constant float32[1,1] {3}
           %edge = broadcast(%w) shape=[s1,2]
           %n = neg(%t)
           %wide = concat(%t, %edge, %n, %t) axis=1
           %tall = concat(%wide, %wide) axis=0
           return %tall, %n
         })",
         .match = Match::bits,
         .runs = {{3, 17}, {0, 2}, {33, 1}, {3, 17}}});
}

TEST_P(EveryBackend, Pad) {
  const std::vector<std::array<Ints, 3>> paddings = {
      {{{3, 5, 17}, {0, 0, 0}, {0, 0, 0}}}, {{{3, 5, 17}, {1, 0, 0}, {2, 0, 0}}},
      {{{3, 5, 17}, {0, 2, 0}, {0, 1, 0}}}, {{{3, 5, 17}, {0, 0, 1}, {0, 0, 16}}},
      {{{3, 5, 1}, {1, 7, 3}, {2, 0, 4}}},  {{{47, 53, 37}, {1, 2, 0}, {1, 2, 3}}},
      {{{2, 0, 3}, {1, 2, 0}, {0, 1, 1}}}};
  int64_t turn = 0;
  for (const auto& [shape, before, after] : paddings) {
    for (const std::string_view mode : {"constant", "reflect", "edge", "wrap"}) {
      if (mode != "constant" && (product(shape) == 0 || product(shape) > 1000)) continue;
      for (const std::string_view dtype : {kTypes[0], kTypes[1 + ++turn % 3]}) {
        GraphText g;
        const std::string x = g.input(shape, dtype);
        const std::string fill = turn % 2 == 0 ? g.scalar("7", dtype) : g.input({}, dtype);
        const std::string operation =
            cat("pad before=", list(before), " after=", list(after), " mode=", mode);
        check({.text = g.finish({g.node(operation, {x, fill})}),
               .match = Match::bits,
               .may_use_plain_loops = mode != "constant" || dtype != "float32"});
      }
    }
  }
}

// Random indices lie in [-8, 8], so every indexed axis has 9 elements or more.
TEST_P(EveryBackend, PadsWithConstantZeros) {
  check({.text = R"(graph (%x: float32[2,3,5]) { %zero = constant float32[] {0}
           %y = pad(%x, %zero) before=[0,1,2] after=[1,0,3]  return %y })",
         .match = Match::bits});
}

TEST_P(EveryBackend, GatherAlongAnyAxis) {
  int64_t turn = 0;
  for (int axis = 0; axis < 3; ++axis) {
    for (const Ints& indices : std::vector<Ints>{{}, {0}, {1}, {17}, {3, 5}, {1009}}) {
      GraphText g;
      const std::string data = g.operand({9, 10, 11}, ++turn % 3 == 0);
      const std::string picks = g.input(indices, turn % 2 == 0 ? "int32" : "int64");
      check({g.finish({g.node(cat("gather axis=", axis), {data, picks})}), Match::bits});
    }
  }
  check({R"(graph (%x: float32[9,2,10], %i: int64[3,5], %bytes: uint8[9,3], %tuples: int32[2,4,2]) {
    %t = transpose(%x) perm=[1,2,0]
    %j = transpose(%i) perm=[1,0]
    %a = gather(%t, %j) axis=1
    %last = constant int64[] {-1}
    %b = gather(%t, %last) axis=2
    %c = gather(%bytes, %i)
    %d = gather_nd(%t, %tuples) axis=1
    %e = reshape(%x) shape=[9,10,2]
    %f = gather_nd(%e, %tuples)
    return %a, %b, %c, %d, %f
  })",
         Match::bits});
}

TEST_P(EveryBackend, AnIndexOutOfRangeNamesItsNode) {
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MIN}) {
    const std::string message = run_error(R"(graph (%i: int64[2]) {
      %table = constant float32[3,2] random(1)
      %y = gather(%table, %i) from Gather "embed"
      return %y
    })",
                                          {ir::Tensor::of<int64_t>({2}, {0, index})});
    EXPECT_THAT(message,
                ::testing::StartsWith(cat("Gather \"embed\": the index ", index, " is out of range")));
  }
}

TEST_P(EveryBackend, RareOperatorsBetweenKernels) {
  check({.text =
             R"(graph (%x: float32[9,9], %i: int64[9,4], %h: float16[3,8], %d: float64[3,8], %n: int32[4,4]) {
           %t = transpose(%x) perm=[1,0]
           %picked = gather_elements(%t, %i) axis=1
           %negated = neg(%picked)
           %put = scatter_elements(%t, %i, %negated) axis=1 mode=add
           %sums = cumsum(%put) axis=0
           %y = sigmoid(%sums)
           %at = arg_reduce(%t) axis=1
           %rows = scatter_nd(%t, %at, %y) mode=max
           %count = iota() shape=[5]
           %soft = softmax(%h) axis=1
           %norm = normalize(%d) axes=[1]
           %square = matmul(%n, %n)
           %total = reduce(%square) kind=sum axes=[0]
           return %y, %at, %rows, %count, %soft, %norm, %total
         })",
         .tolerance = 1e-3,
         .may_use_plain_loops = true});
}

TEST_P(EveryBackend, OutputsThatAreInputsConstantsOrTwins) {
  check({"graph (%x: float32[3,5], %unused: float32[2]) { return %x, %x }", Match::bits});
  check({"graph () { %c = constant float32[3,5] random(1) %t = transpose(%c) perm=[1,0] return %c, %t, %c }",
         Match::bits});
  check({.text = R"(graph (%x: float32[s0,6]) {
           %y = neg(%x)
           %flat = reshape(%y) shape=[6*s0]
           %again = reshape(%y) shape=[6*s0]
           %turned = transpose(%y) perm=[1,0]
           %part = slice(%y) starts=[0,0] sizes=[min(s0,2),6] steps=[1,1]
           %same = reshape(%x) shape=[s0,6]
           %later = mul(%flat, %flat)
           %sizes = dims() shape=[2] values=[s0,6*s0]
           return %y, %flat, %y, %again, %turned, %part, %same, %later, %sizes, %x
         })",
         .match = Match::bits,
         .runs = {{5}, {0}, {1}, {1031}, {5}}});
}

}  // namespace
}  // namespace sprat::testing
