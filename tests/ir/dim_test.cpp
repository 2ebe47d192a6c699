#include "ir/dim.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <random>
#include <thread>

#include "harness/errors.h"
#include "ir/text.h"

namespace sprat::ir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Dim s(int32_t id) { return Dim(Symbol{id}); }

Bindings bound_to(const Ints& values) {
  Bindings bindings;
  for (size_t id = 0; id < values.size(); ++id) bindings.set({static_cast<int32_t>(id)}, values[id]);
  return bindings;
}

TEST(Dim, EqualPolynomialsAreEqual) {
  const Dim square = (s(0) + 1) * (s(0) + 1);
  EXPECT_EQ(square, 1 + s(0) * s(0) + s(0) * 2);
  EXPECT_EQ(square.hash(), (1 + s(0) * s(0) + s(0) * 2).hash());
  EXPECT_EQ(to_string(square), "s0*s0+2*s0+1");
  EXPECT_EQ((s(0) + s(1) - s(0)).as_symbol(), Symbol{1});
  EXPECT_EQ((s(0) + 3 - s(0)).value(), 3);
  EXPECT_NE(s(0), s(1));
  EXPECT_FALSE((s(0) + 1).as_symbol());
}

TEST(Dim, DivisionCancels) {
  EXPECT_EQ(floor_div(6 * s(0) * s(1), 2 * s(0)), 3 * s(1));
  EXPECT_EQ(floor_div(4 * s(0) + 7, 2), 2 * s(0) + 3);
  EXPECT_EQ(floor_div(6 * s(0) * s(1), 4 * s(0)), floor_div(3 * s(1), 2));
  const Dim map = (floor_div(s(1), 2) + 1) * (floor_div(s(2), 2) - 1);
  EXPECT_EQ(floor_div(64 * s(0) * map, 8 * map), 8 * s(0));
  EXPECT_EQ(floor_mod(64 * s(0) * map, map), 0);
  EXPECT_EQ(floor_mod(6 * s(0) + 7, 3), 1);
}

TEST(Dim, AChainOfStridedLayersIsOneDivision) {
  Dim size = s(0);
  for (int layer = 0; layer < 5; ++layer) size = floor_div(size + 2 - 3, 2) + 1;
  EXPECT_EQ(to_string(size), "floor_div(s0+31,32)");
}

TEST(Dim, MinimaAndMaximaDropWhatCannotWin) {
  EXPECT_EQ(min(s(0), INT64_MAX), s(0));
  EXPECT_EQ(max(s(0) + INT64_MIN, 0), 0);
  EXPECT_EQ(max(s(0), 0), s(0));
  EXPECT_EQ(min(s(0), s(0) + s(1)), s(0));
  EXPECT_EQ(min(min(s(0), 512), 256), min(256, s(0)));
  EXPECT_NE(max(Dim(Symbol{0, false}), 0), Dim(Symbol{0, false}));
}

TEST(Dim, BroadcastsFormASet) {
  EXPECT_EQ(broadcast(broadcast(s(0), s(1)), s(0)), broadcast(s(1), s(0)));
  EXPECT_EQ(broadcast(broadcast(s(0), s(1)), s(2)), broadcast(s(0), broadcast(s(2), s(1))));
  EXPECT_EQ(broadcast(s(0), 1), s(0));
  EXPECT_EQ(broadcast(broadcast(s(0), s(1)), 4), 4);
  EXPECT_EQ(broadcast(s(0), s(1)).evaluate(bound_to({1, 0})), 0);
}

TEST(Dim, ProvesWhatSlicesNeed) {
  EXPECT_TRUE(provably_at_most(min(s(0), 5), s(0)));
  EXPECT_TRUE(provably_at_most(max(s(0) - 1, 0), s(0)));
  EXPECT_TRUE(provably_at_most(2 * floor_div(s(0), 2), s(0)));
  EXPECT_TRUE(provably_at_most(s(0), 2 * ceil_div(s(0), 2)));
  EXPECT_TRUE(provably_at_most(0, s(0) - min(s(0), s(1))));
  EXPECT_TRUE(provably_at_most(floor_mod(s(0), 8), 7));
  EXPECT_FALSE(provably_at_most(1, s(0)));
  EXPECT_FALSE(provably_at_most(s(0), s(0) * s(1)));
  EXPECT_FALSE(provably_at_most(s(0), broadcast(s(0), s(1))));  // 1 with 0 gives 0.
}

TEST(Dim, OverflowAndDivisionByZeroAreErrors) {
  EXPECT_THAT(testing::error_of([] { return s(0) * INT64_MAX * 2; }), HasSubstr("overflows"));
  EXPECT_THAT(testing::error_of([] { return floor_div(INT64_MIN, -1); }), HasSubstr("overflows"));
  EXPECT_EQ(floor_mod(INT64_MIN, -1), 0);
  EXPECT_THAT(testing::error_of([] { return floor_div(s(0), 0); }), HasSubstr("divided by zero"));
  EXPECT_THAT(testing::error_of([] { (s(0) * s(0)).evaluate(bound_to({int64_t{1} << 32})); }),
              StartsWith("invalid_input: a size overflows"));
  EXPECT_THAT(testing::error_of([] { floor_div(7, s(0)).evaluate(bound_to({0})); }),
              StartsWith("invalid_input: a size is divided by zero"));
}

constexpr int kRuns = 12;

/// A Dim, and beside it its value in each run by ordinary arithmetic; NaN where that is undefined.
struct Sample {
  Dim dim;
  std::array<double, kRuns> values{};
};

double apply(int operation, double a, double b) {
  if (std::isnan(a + b) || std::abs(a) > 1e4 || std::abs(b) > 1e4) return NAN;
  switch (operation) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return b == 0 ? NAN : std::floor(a / b);
    case 4: return b == 0 ? NAN : std::ceil(a / b);
    case 5: return b == 0 ? NAN : a - b * std::floor(a / b);
    case 6: return std::min(a, b);
    case 7: return std::max(a, b);
    default:
      if (a == 1) return b;
      return b == 1 || a == b ? a : NAN;
  }
}

class RandomDims {
 public:
  RandomDims() {
    for (int32_t id = 0; id < 3; ++id) {
      const Symbol symbol{.id = id, .is_size = id < 2};
      Sample& sample = symbols_.emplace_back(Sample{Dim(symbol)});
      for (int run = 0; run < kRuns; ++run) {
        const int value = below(run < 6 ? 3 : 30) - (symbol.is_size ? 0 : below(15));
        runs_[run].set(symbol, value);
        sample.values[run] = value;
      }
    }
  }

  const Bindings& run(int index) const { return runs_[index]; }

  Sample make(int depth) {
    if (depth == 0) {
      if (below(5) < 3) return symbols_[below(3)];
      Sample constant{below(11) - 3};
      constant.values.fill(static_cast<double>(constant.dim.value()));
      return constant;
    }
    using Function = Dim (*)(const Dim&, const Dim&);
    const std::array<Function, 9> functions = {operator+, operator-, operator*, floor_div, ceil_div,
                                               floor_mod, min,       max,       broadcast};
    const Sample a = make(depth - 1);
    const Sample b = make(below(depth));
    const int operation = below(b.dim == 0 ? 3 : 9);
    Sample result{functions[operation](a.dim, b.dim)};
    for (int i = 0; i < kRuns; ++i) result.values[i] = apply(operation, a.values[i], b.values[i]);
    return result;
  }

 private:
  int below(int limit) { return static_cast<int>(engine_() % limit); }

  std::mt19937 engine_{1};
  std::array<Bindings, kRuns> runs_;
  std::vector<Sample> symbols_;
};

TEST(Dim, SimplifyingKeepsTheValue) {
  RandomDims dims;
  int compared = 0;
  for (int i = 0; i < 6000; ++i) {
    const Sample sample = dims.make(1 + i % 5);
    for (int run = 0; run < kRuns; ++run) {
      if (std::isnan(sample.values[run])) continue;
      ASSERT_EQ(sample.dim.evaluate(dims.run(run)), sample.values[run]) << to_string(sample.dim);
      ++compared;
    }
  }
  EXPECT_GT(compared, 30000);
}

TEST(Dim, ProofsHoldInEveryRun) {
  RandomDims dims;
  int proofs = 0;
  for (int i = 0; i < 6000; ++i) {
    const Sample a = dims.make(i % 4);
    const Sample b = dims.make(i % 3);
    if (!provably_at_most(a.dim, b.dim)) continue;
    ++proofs;
    for (int run = 0; run < kRuns; ++run) {
      ASSERT_FALSE(a.values[run] > b.values[run]) << to_string(a.dim) << " <= " << to_string(b.dim);
    }
  }
  EXPECT_GT(proofs, 500);
}

Dim through_text(const std::string& text) {
  return parse(text).nodes().at(0)->attrs<DimsAttrs>().values.at(0);
}

TEST(Dim, ItsTextParsesToTheSameValue) {
  RandomDims dims;
  for (int i = 0; i < 1000; ++i) {
    const Sample sample = dims.make(1 + i % 4);
    const Dim parsed =
        through_text(cat("graph (%x: int8[s0,s1,i2]) { %d = dims() values=[", sample.dim, "] return %d }"));
    for (int run = 0; run < kRuns; ++run) {
      if (std::isnan(sample.values[run])) continue;
      ASSERT_EQ(parsed.evaluate(dims.run(run)), sample.values[run]) << to_string(sample.dim);
    }
  }
}

/// Each level reads the one below twice, so a walk that forgets what it has seen would never end.
Dim shared_tower(int levels) {
  Dim size = s(0);
  for (int level = 0; level < levels; ++level) size = floor_div(size + s(1), 2) + floor_mod(size, 7);
  return size;
}

TEST(Dim, SharedPartsAreVisitedOnce) {
  const Dim tower = shared_tower(300);
  EXPECT_TRUE(tower == shared_tower(300));
  EXPECT_EQ(tower.hash(), shared_tower(300).hash());
  EXPECT_FALSE(provably_at_most(tower, shared_tower(299)));

  int64_t expected = 1000;
  for (int level = 0; level < 300; ++level) expected = (expected + 37) / 2 + expected % 7;
  EXPECT_EQ(tower.evaluate(bound_to({1000, 37})), expected);

  std::vector<Symbol> symbols = {Symbol{1}};
  tower.collect_symbols(symbols);
  EXPECT_THAT(symbols, ElementsAre(Symbol{1}, Symbol{0}));
  EXPECT_LT(to_string(tower).size(), 20000);

  Graph graph;
  graph.add_input({DType::f32, {s(0), s(1)}});
  graph.add_output(graph.add_node({.op = Op::dims, .attributes = DimsAttrs{{}, {tower}}})->output());
  EXPECT_TRUE(through_text(print(graph)) == tower);
}

TEST(Dim, NestingHasALimit) {
  EXPECT_THAT(testing::error_of([] { shared_tower(2 * kMaxDimDepth); }),
              HasSubstr("nests more than 1000 deep"));
}

TEST(Dim, HugePolynomialsStayInBrackets) {
  Dim power = s(0) + s(1);
  for (int i = 0; i < 100; ++i) power = power * power;
  EXPECT_EQ(power.evaluate(bound_to({1, 0})), 1);

  Dim sum;
  for (int32_t id = 0; id < 1000; ++id) sum = sum + s(id);
  EXPECT_EQ(sum.evaluate(bound_to(Ints(1000, 3))), 3000);
}

TEST(Dim, ThreadsBuildEqualDims) {
  std::array<Dim, 4> towers;
  std::vector<std::thread> threads;
  threads.reserve(towers.size());
  for (Dim& tower : towers) {
    threads.emplace_back([&tower] {
      for (int i = 0; i < 50; ++i) tower = shared_tower(i % 10);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Dim& tower : towers) EXPECT_TRUE(tower == shared_tower(9));
}

}  // namespace
}  // namespace sprat::ir
