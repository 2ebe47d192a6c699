#include <algorithm>
#include <cmath>

#include "backends/graph_text.h"
#include "backends/suite.h"

namespace sprat::testing {
namespace {

using ir::Ints;

struct Product {
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;
  Ints a_batch;
  Ints b_batch;
  bool constant_b = true;
  bool transpose_b = false;
  std::vector<std::string> epilogue;
  bool also_returned = false;
};

Case case_of(const Product& p) {
  GraphText g;
  const std::string a = g.input(matrices(p.a_batch, p.m, p.k));
  const std::string b =
      g.operand(p.transpose_b ? matrices(p.b_batch, p.n, p.k) : matrices(p.b_batch, p.k, p.n), p.constant_b);
  const std::string product = g.node(p.transpose_b ? "matmul transpose_b=true" : "matmul", {a, b});
  Ints shape = matrices(p.a_batch, p.m, p.n);
  for (size_t i = 0; i < p.b_batch.size(); ++i) shape[i] = shape[i] == 1 ? p.b_batch[i] : shape[i];
  std::vector<std::string> outputs = {g.epilogue(product, shape, shape.size() - 1, p.epilogue)};
  if (p.also_returned) outputs.push_back(product);
  // Sums of about 1 stay on the curved part of an activation, and cannot all cancel to nearly nothing.
  return {.text = g.finish(outputs),
          .match = Match::each_or_one,
          .scale = 3 / std::sqrt(static_cast<float>(std::max<int64_t>(p.k, 1)))};
}

/// One of the four forms of `b`.
Product in_form(Product p, int64_t form) {
  p.constant_b = form % 2 == 0;
  p.transpose_b = form / 2 % 2 == 1;
  return p;
}

TEST_P(EveryBackend, MatMulOfEveryEdgeOfATile) {
  const Ints depths = {1, 2, 3, 7, 15, 16, 17, 33, 67};
  int64_t turn = 0;
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 29}) {
    for (const int64_t n : {1, 3, 4, 5, 8, 9, 15, 16, 17, 31, 33, 47, 49, 63, 64, 65, 131}) {
      ++turn;
      Product p = {m, depths[turn % depths.size()], n};
      if (turn % 5 < 2) p.epilogue = {"bias", "residual", "clamp low=-1"};
      check(case_of(in_form(p, turn)));
    }
  }
}

TEST_P(EveryBackend, MatMulOfEmptyLongAndLargeMatrices) {
  const std::vector<Product> products = {
      {0, 5, 7},      {5, 7, 0},
      {7, 0, 17},     {.m = 7, .k = 0, .n = 17, .epilogue = {"bias", "residual", "gelu"}},
      {1, 1, 1},      {1, 4099, 1},
      {7, 4099, 17},  {.m = 13, .k = 4500, .n = 65, .epilogue = {"bias", "silu", "residual"}},
      {1, 521, 1009}, {2053, 31, 5},
      {1, 1, 5003},   {.m = 97, .k = 131, .n = 193, .epilogue = {"bias", "residual", "gelu"}},
  };
  for (const Product& p : products) {
    for (int form = 0; form < 4; ++form) check(case_of(in_form(p, form)));
  }
  check(case_of({.m = 211, .k = 401, .n = 263, .epilogue = {"bias"}}));
}

TEST_P(EveryBackend, MatMulOfBatches) {
  const std::vector<std::pair<Ints, Ints>> batches = {
      {{3}, {}},        {{2, 3}, {}},     {{3}, {3}},       {{3}, {1}}, {{1}, {3}}, {{2, 3}, {2, 3}},
      {{2, 1}, {1, 3}}, {{2, 3}, {2, 1}}, {{2, 3}, {1, 1}}, {{0}, {}},  {{0}, {1}}, {{1, 2}, {0, 2}}};
  for (const auto& [a, b] : batches) {
    for (int form = 0; form < 4; ++form) {
      check(case_of(in_form({7, 13, 17, a, b}, form)));
      check(case_of(in_form(
          {.m = 1, .k = 5, .n = 33, .a_batch = a, .b_batch = b, .epilogue = {"bias", "residual", "silu"}},
          form)));
    }
  }
  for (int form = 0; form < 4; ++form) check(case_of(in_form({37, 32, 41, {2, 11}, {2, 11}}, form)));
}

TEST_P(EveryBackend, MatMulWithEveryEpilogue) {
  for (const std::vector<std::string>& epilogue : all_epilogues()) {
    check(case_of({.m = 13, .k = 19, .n = 71, .epilogue = epilogue}));
    check(case_of({.m = 1,
                   .k = 7,
                   .n = 19,
                   .a_batch = {2},
                   .b_batch = {2},
                   .constant_b = false,
                   .epilogue = epilogue}));
    check(
        case_of({.m = 7, .k = 5, .n = 17, .transpose_b = true, .epilogue = epilogue, .also_returned = true}));
  }
}

TEST_P(EveryBackend, MatMulPlusAnAddendOfEveryShape) {
  for (const Ints& addend : std::vector<Ints>{{}, {1, 1, 1}, {1, 7, 1}, {2, 1, 1}, {2, 1, 17}, {1, 7, 17}}) {
    for (const bool is_constant : {false, true}) {
      GraphText g;
      const std::string product = g.node("matmul", {g.input({2, 7, 5}), g.constant({5, 17})});
      check({g.finish({g.node("gelu", {g.node("add", {product, g.operand(addend, is_constant)})})})});
    }
  }
  check({R"(graph (%x: float32[1,5], %wider: float32[7,17]) {
    %w = constant float32[5,17] random(1)
    %m = matmul(%x, %w)
    %y = add(%m, %wider)
    %n = matmul(%y, %w) transpose_b=true
    %twice = add(%n, %n)
    return %twice
  })"});
}

TEST_P(EveryBackend, MatMulOfViews) {
  check({R"(graph (%a: float32[3,13,7], %b: float32[17,3,26], %r: float32[3,17,7]) {
    %left = transpose(%a) perm=[0,2,1]
    %every_other = slice(%b) starts=[0,0,25] sizes=[17,3,13] steps=[1,1,-2]
    %right = transpose(%every_other) perm=[1,2,0]
    %m = matmul(%left, %right)
    %residual = transpose(%r) perm=[0,2,1]
    %sum = add(%m, %residual)
    %y = transpose(%sum) perm=[1,0,2]
    return %y
  })"});
  check({R"(graph (%x: float32[9,40], %row: float32[1,19]) {
    %w = constant float32[19,33] random(1)
    %inner = slice(%x) starts=[8,3] sizes=[7,19] steps=[-1,1]
    %y = matmul(%inner, %w)
    %same_rows = broadcast(%row) shape=[7,19]
    %z = matmul(%same_rows, %w)
    %gram = matmul(%x, %x) transpose_b=true
    %constant_first = matmul(%w, %y) transpose_b=true
    return %y, %z, %gram, %constant_first
  })"});
}

TEST_P(EveryBackend, MatMulKeepsNaNAndInfinityInTheirRows) {
  for (int form = 0; form < 4; ++form) {
    Case test = case_of(in_form({.m = 13, .k = 9, .n = 19, .epilogue = {"bias", "clamp low=0"}}, form));
    test.inputs = {sprinkled({13, 9}, 31, {NAN, INFINITY, -INFINITY})};
    check(test);
  }
}

TEST_P(EveryBackend, MatMulOfDynamicSizes) {
  check({.text = R"(graph (%x: float32[s0,s1,19], %r: float32[s2,s3,33]) {
           %w = constant float32[19,33] random(1)
           %b = constant float32[1,1,33] random(2)
           %m = matmul(%x, %w)
           %biased = add(%m, %b)
           %sum = add(%biased, %r)
           %y = gelu(%sum)
           return %y
         })",
         .runs = {{2, 7, 2, 7}, {1, 1, 3, 5}, {3, 301, 1, 301}, {0, 4, 1, 1}, {2, 7, 1, 1}, {2, 7, 2, 7}}});
  check({.text = "graph (%a: float32[s0,s1,s2], %b: float32[s3,s2,s4]) { %y = matmul(%a, %b) return %y }",
         .runs = {{2, 7, 5, 2, 17}, {1, 13, 65, 3, 2}, {3, 2, 0, 1, 9}, {2, 7, 5, 2, 17}}});
}

}  // namespace
}  // namespace sprat::testing
