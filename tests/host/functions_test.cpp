// A damaged binary may call any function with anything. Under the sanitisers, this also finds stray reads.
#include "host/functions/functions.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>
#include <vector>

#include "base/arithmetic.h"

namespace sprat::host {
namespace {

struct Argument {
  DType dtype;
  ir::Ints shape;
};

struct GoodCall {
  std::string_view function;
  /// The operands, then the result.
  std::vector<Argument> arguments;
  ir::Ints integers;
};

std::vector<GoodCall> good_calls() {
  using enum DType;
  return {
      {"common_bits", {{i16, {3}}, {i16, {3}}, {i16, {3}}}},
      {"count_true", {{boolean, {5}}, {i64, {}}}},
      {"determinants", {{f64, {2, 3, 3}}, {f64, {2}}}},
      {"indices_below", {{i64, {3}}, {i64, {}}, {i64, {3}}}},
      {"places_of_true", {{boolean, {3, 3}}, {i64, {2, 2}}}},
      {"pool_regions",
       {{f32, {4, 3, 2, 2}}, {i64, {2}}, {f64, {2, 1, 3}}, {f64, {2, 2, 3}}, {f32, {2, 1, 2, 2}}},
       {0}},
      {"row_order", {{f16, {4, 2}}, {i64, {4}}}},
      {"running_product", {{f64, {2, 3, 2}}, {f64, {2, 3, 2}}}},
      {"same_bits", {{f32, {3}}, {i32, {3}}}},
      {"suppress_boxes",
       {{f32, {1, 3, 4}}, {f32, {1, 2, 3}}, {i64, {}}, {f32, {}}, {f32, {}}, {i64, {7}}},
       {1}},
      {"top_places", {{i32, {2, 4, 2}}, {i64, {2, 3, 2}}}, {1}},
  };
}

void damage(GoodCall& call, std::mt19937& random) {
  Argument& argument = call.arguments[random() % call.arguments.size()];
  switch (random() % 8) {
    case 0:
      argument.dtype = static_cast<DType>(random() % (static_cast<unsigned>(DType::boolean) + 1));
      break;
    case 1: argument.shape.resize(random() % 5, 2); break;
    case 2: call.integers.assign(random() % 3, static_cast<int64_t>(random() % 6) - 1); break;
    case 3: call.arguments.resize(1 + random() % 6, {DType::i64, {}}); break;
    default:
      if (!argument.shape.empty())
        argument.shape[random() % argument.shape.size()] = static_cast<int64_t>(random() % 6);
  }
}

// False if it is refused.
bool runs(const GoodCall& call, std::mt19937& random) {
  constexpr double kElements[] = {0, 0, 1, 1, 0.5, 3, -1, 1e30, std::numeric_limits<double>::quiet_NaN()};
  std::vector<std::vector<std::byte>> memory;
  std::vector<ConstArray> operands;
  for (const auto& [dtype, shape] : call.arguments) {
    std::vector<std::byte>& bytes = memory.emplace_back();
    for (int64_t i = 0; i < product(shape); ++i) {
      const ir::Tensor element = ir::Tensor::scalar(DType::f64, kElements[random() % std::size(kElements)]);
      const ir::Tensor cast = fold(ir::Op::cast, ir::CastAttrs{dtype}, {&element, 1}, {dtype, {}});
      bytes.insert(bytes.end(), cast.bytes().begin(), cast.bytes().end());
    }
    bytes.shrink_to_fit();
    operands.push_back({dtype, shape, bytes.data()});
  }
  const Array y{operands.back().dtype, operands.back().shape, memory.back().data()};
  operands.pop_back();
  try {
    evaluate(ir::Op::call, ir::CallAttrs{.function = std::string(call.function), .integers = call.integers},
             operands, y);
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_input) << error.what();
    return false;
  }
}

TEST(HostFunctions, RefuseOrSurviveAnyOperands) {
  constexpr int kTries = 300;
  std::mt19937 random(1);
  for (const GoodCall& good : good_calls()) {
    int good_runs = 0;
    int refusals = 0;
    for (int i = 0; i < kTries; ++i) {
      good_runs += runs(good, random) ? 1 : 0;
      GoodCall damaged = good;
      for (int changes = 0; changes <= i % 2; ++changes) damage(damaged, random);
      refusals += runs(damaged, random) ? 0 : 1;
    }
    EXPECT_GT(good_runs, 0) << good.function;
    EXPECT_GT(refusals, kTries / 8) << good.function;
  }
}

}  // namespace
}  // namespace sprat::host
