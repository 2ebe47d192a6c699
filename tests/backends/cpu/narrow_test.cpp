// Weights of 16 bits or fewer, on every instruction set and each extension of one.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "backends/cpu/cpu_backend.h"
#include "backends/graph_text.h"
#include "backends/reloading.h"
#include "backends/suite.h"
#include "base/arithmetic.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::testing {
namespace {

using ir::Ints;
using ::testing::ElementsAre;

class EveryCpu : public EveryBackend {};

// Whole numbers from `low` to `high`, times `step`.
std::vector<float> steps_for(const Ints& shape, int low, int high, float step = 1) {
  std::mt19937 engine(product(shape) + low);
  std::vector<float> numbers(product(shape));
  for (float& number : numbers)
    number = static_cast<float>(low + static_cast<int>(engine() % (high - low + 1))) * step;
  return numbers;
}

std::vector<float> bytes_for(const Ints& shape, std::string_view dtype) {
  return dtype == "int8" ? steps_for(shape, -128, 127) : steps_for(shape, 0, 255);
}

ir::Tensor byte_input(const Ints& shape, std::string_view dtype) {
  std::vector<uint8_t> bytes;
  for (const float number : steps_for(shape, 0, 255)) bytes.push_back(static_cast<uint8_t>(number));
  return ir::Tensor::copy_of(dtype_named(dtype).value(), shape, std::as_bytes(std::span(bytes)));
}

std::vector<std::string> kernels_in(const std::string& text) {
  const auto backend = cpu::make_backend();
  ThreadPool pool(1);
  runtime::Session session(compile_for(*backend, ir::parse(text), pool), pool);
  runtime::Profile profile;
  run_on(session, random_inputs(ir::parse(text)), &profile);
  std::vector<std::string> kernels;
  for (const runtime::StepRecord& step : profile.steps()) kernels.push_back(step.info.kernel);
  return kernels;
}

TEST_P(EveryCpu, MultipliesBytesByPackedWeightsExactly) {
  int turn = 0;
  for (const Ints& sizes : std::vector<Ints>{{1, 1, 1},
                                             {1, 70, 65},
                                             {2, 3, 16},
                                             {3, 21, 33},
                                             {4, 64, 48},
                                             {5, 1030, 7},
                                             {13, 9, 300},
                                             {260, 6, 17}}) {
    for (const auto& [left, right] : {std::pair{"uint8", "int8"}, {"int8", "uint8"}}) {
      const bool transposed = ++turn % 3 == 0;
      const auto [rows, depth, columns] = std::tuple(sizes[0], sizes[1], sizes[2]);
      const Ints weight = transposed ? Ints{columns, depth} : Ints{depth, columns};
      const Ints by_column = transposed ? Ints{columns, 1} : Ints{1, columns};
      GraphText g;
      const std::string a = g.input({rows, depth}, left);
      const std::string b = g.constant(weight, right, bytes_for(weight, right));
      std::vector<std::string> results;
      for (const std::string& zero : {g.scalar("0", right), g.scalar("77", right),
                                      g.constant(by_column, right, bytes_for(by_column, right))})
        results.push_back(g.node(transposed ? "integer_matmul transpose_b=true" : "integer_matmul",
                                 {a, b, g.scalar("101", left), zero}));
      check({.text = g.finish(results), .inputs = {byte_input({rows, depth}, left)}});
    }
  }
}

TEST_P(EveryCpu, LargeActivationsAmongSmallOnesAreExact) {
  // The usual bytes are the largest whose products cannot saturate.
  for (const auto& [zero, usual, weight] :
       {std::tuple("0", 128, -128), {"128", 192, 125}, {"128", 64, 125}}) {
    GraphText g;
    const std::vector operands = {g.input({5, 1100}, "uint8"),
                                  g.constant({1100, 20}, "int8", steps_for({1100, 20}, weight, weight + 2)),
                                  g.scalar(zero, "uint8"), g.scalar("0", "int8")};
    const std::string text = g.finish({g.node("integer_matmul", operands)});
    for (const size_t period : {5000, 211, 23}) {
      std::vector<uint8_t> bytes(5500, usual);
      for (size_t i = 0; i < bytes.size(); i += period) bytes[i] += usual > 64 ? 1 + i % 63 : -1 - i % 63;
      check({.text = text, .inputs = {ir::Tensor::of({5, 1100}, bytes)}});
    }
  }
}

TEST_P(EveryCpu, TheLargestBytesDoNotSaturate) {
  const std::string text =
      R"(graph (%a: uint8[2,300]) { %w = constant int8[300,3] {-128}  %z = constant uint8[] {0}
    %y = constant int8[] {0}  %s = integer_matmul(%a, %w, %z, %y)  return %s })";
  ThreadPool pool(1);
  const auto backend = GetParam().make();
  runtime::Session session(compile_for(*backend, ir::parse(text), pool), pool);
  const std::vector inputs = {ir::Tensor::of({2, 300}, std::vector<uint8_t>(600, 255))};
  EXPECT_EQ(session.run(inputs).at(0), ir::Tensor::of({2, 3}, std::vector<int32_t>(6, -128 * 255 * 300)));
}

struct ConvShapes {
  Ints x, weight;
  const char* attributes;
};

std::vector<ConvShapes> narrow_convolutions() {
  return {{{1, 9, 8, 3},
           {18, 3, 5, 5},
           "strides=[2,1] dilations=[1,1] before=[2,2] after=[2,1] channels_last=true"},
          {{2, 4, 4, 120},
           {5, 120, 3, 3},
           "strides=[1,1] dilations=[1,2] before=[1,1] after=[1,1] channels_last=true"},
          {{1, 5, 6, 14},
           {38, 7, 3, 2},
           "groups=2 strides=[1,2] dilations=[1,1] before=[1,0] after=[1,1] channels_last=true"},
          {{1, 2100, 2}, {3, 2, 3}, "strides=[1] dilations=[2] before=[2] after=[2] channels_last=true"},
          {{1, 301, 5}, {4, 301, 2}, "strides=[1] dilations=[1] before=[0] after=[0]"}};
}

TEST_P(EveryCpu, ConvolvesBytesWithPackedWeightsExactly) {
  std::vector<ConvShapes> cases = narrow_convolutions();
  cases.push_back({{2, 9, 7, 19},
                   {19, 1, 3, 3},
                   "groups=19 strides=[2,1] dilations=[1,1] before=[1,1] after=[1,1] channels_last=true"});
  for (const ConvShapes& shapes : cases) {
    for (const auto& [left, right] : {std::pair{"uint8", "int8"}, {"int8", "uint8"}}) {
      GraphText g;
      const Ints filters = {shapes.weight[0]};
      const std::vector operands = {
          g.input(shapes.x, left), g.constant(shapes.weight, right, bytes_for(shapes.weight, right)),
          g.scalar("101", left),
          *left == 'u' ? g.scalar("0", right) : g.constant(filters, right, bytes_for(filters, right))};
      check({.text = g.finish({g.node(cat("integer_conv ", shapes.attributes), operands)}),
             .inputs = {byte_input(shapes.x, left)},
             .reloads_rewritten = true});
    }
  }
}

TEST_P(EveryCpu, ScalesAndQuantizesSumsToTheBit) {
  const Ints result = {7, 37};
  const std::vector<std::vector<std::string>> epilogues = {{},
                                                           {"bias", "clamp low=-3 high=40.5"},
                                                           {"residual", "clamp low=0"},
                                                           {"bias", "clamp low=0", "residual"},
                                                           {"row"}};
  for (const std::vector<std::string>& steps : epilogues) {
    for (const auto& [dtype, scales] : {std::pair{"uint8", Ints{1, 37}}, {"int8", {}}}) {
      GraphText g;
      const std::vector operands = {g.input({7, 20}, "uint8"),
                                    g.constant({20, 37}, "int8", bytes_for({20, 37}, "int8")),
                                    g.scalar("120", "uint8"), g.scalar("0", "int8")};
      const std::string scale = g.constant(scales, "float32", steps_for(scales, 1, 9, 1.0F / 2048));
      std::vector<std::string> results;
      for (const char* step : {"", "1", "0.5"}) {
        const std::string zero = *step ? g.scalar(cat(std::size(results) + 40), "uint8") : operands[2];
        const std::string sums = g.node("integer_matmul", {operands[0], operands[1], zero, operands[3]});
        const std::string y =
            g.epilogue(g.node("mul", {g.node("cast to=float32", {sums}), scale}), result, 1, steps);
        results.push_back(*step ? g.node("quantize", {y, g.scalar(step), g.scalar("33", dtype)}) : y);
      }
      check({.text = g.finish(results),
             .match = Match::each,
             .tolerance = 0,
             .inputs = {byte_input({7, 20}, "uint8")}});
    }
  }
}

// A mobile block as a quantiser writes it. Each scale is a power of two, so that no rounding can differ.
std::string quantized_block(const std::string& dtype, const Ints& input) {
  GraphText g;
  const std::string zero = g.scalar(dtype == "int8" ? "-21" : "107", dtype);
  const std::string scale = g.scalar("0.0625");
  const auto rounded = [&](const std::string& x) {
    return g.node("dequantize", {g.node("quantize", {x, scale, zero}), scale, zero});
  };
  const auto conv = [&](const std::string& x, const Ints& weight, std::string_view attributes) {
    const Ints filters = {weight[0]};
    const Ints by_filter = {weight[0], 1, 1, 1};
    const std::string weights =
        g.node("dequantize", {g.constant(weight, "int8", bytes_for(weight, "int8")),
                              g.constant(by_filter, "float32", steps_for(by_filter, 1, 2, 1.0F / 1024)),
                              g.scalar("0", "int8")});
    const std::string bias =
        g.node("dequantize", {g.constant(filters, "int32", steps_for(filters, -900, 900)),
                              g.scalar("0.0009765625"), g.scalar("0", "int32")});
    return g.node(cat("conv channels_last=true strides=[1,1] dilations=[1,1] ", attributes),
                  {x, weights, bias});
  };
  const int64_t channels = input.back();
  const std::string x = g.node("dequantize", {g.input(input, dtype), scale, zero});
  const std::string pooled = rounded(g.node(
      "pool channels_last=true window=[2,2] strides=[1,1] dilations=[1,1] before=[1,0] after=[0,1]", {x}));
  const std::string wide =
      rounded(g.node("clamp low=0 high=6", {conv(pooled, {21, channels, 1, 1}, "before=[0,0] after=[0,0]")}));
  const std::string mixed = rounded(conv(wide, {21, 1, 3, 3}, "groups=21 before=[1,1] after=[1,1]"));
  const std::string sum = rounded(
      g.node("add", {rounded(conv(mixed, {channels, 21, 1, 1}, "before=[0,0] after=[0,0]")), pooled}));
  return g.finish({g.node("quantize", {g.node("concat axis=3", {sum, x}), scale, zero})});
}

TEST_P(EveryCpu, RunsAQuantizedBlockToTheBit) {
  const Ints shape = {2, 9, 10, 6};
  for (const char* dtype : {"uint8", "int8"})
    check({.text = quantized_block(dtype, shape),
           .match = Match::bits,
           .inputs = {byte_input(shape, dtype)},
           .reloads_rewritten = true});
}

TEST_P(EveryCpu, RunsALargeQuantizedBlockRowByRow) {
  const Ints shape = {1, 26, 250, 1};
  const std::string text = quantized_block("uint8", shape);
  EXPECT_THAT(kernels_in(text), ::testing::Contains("conv_bytes+depthwise"));
  check({.text = text,
         .match = Match::bits,
         .inputs = {byte_input(shape, "uint8")},
         .reloads_rewritten = true});
}

TEST(NarrowSteps, AQuantizedBlockStaysInBytesFromLayerToLayer) {
  EXPECT_THAT(kernels_in(quantized_block("uint8", {1, 9, 10, 6})),
              ElementsAre("pool", "conv_bytes", "depthwise", "conv_bytes", "add_bytes", "copy", "copy"));
}

struct Blocks {
  int64_t rows, blocks, size, columns;
  const char* dtype = "uint8";
  int bits = 4;
  bool transposed = true;
  bool many_zero_points = false;
  /// Only a power of two gives scales that halves hold.
  float scale_step = 1.0F / 512;
};

std::string product_in_blocks(const Blocks& b, std::string_view attributes = "") {
  const int low = *b.dtype == 'u' ? 0 : -(1 << (b.bits - 1));
  const int high = low + (1 << b.bits) - 1;
  const int64_t depth = b.blocks * b.size;
  const Ints shape = b.transposed ? Ints{b.columns, b.blocks, b.size} : Ints{b.blocks, b.size, b.columns};
  const Ints table = b.transposed ? Ints{b.columns, b.blocks, 1} : Ints{b.blocks, 1, b.columns};
  GraphText g;
  const std::string x = g.input({b.rows, depth});
  const std::string weights =
      g.node("dequantize", {g.constant(shape, b.dtype, steps_for(shape, low, high)),
                            g.constant(table, "float32", steps_for(table, -40, 90, b.scale_step)),
                            b.many_zero_points ? g.constant(table, b.dtype, steps_for(table, low, high))
                                               : g.scalar(cat(low + 9), b.dtype)});
  const std::string matrix = g.node(
      cat("reshape shape=", list(b.transposed ? Ints{b.columns, depth} : Ints{depth, b.columns})), {weights});
  const std::string y =
      g.node(cat(b.transposed ? "matmul transpose_b=true " : "matmul ", attributes), {x, matrix});
  return g.finish({g.epilogue(y, {b.rows, b.columns}, 1, {"bias", "clamp low=-9", "residual"})});
}

TEST_P(EveryCpu, MultipliesByWeightsInBlocks) {
  for (const Blocks& blocks : std::vector<Blocks>{{1, 1, 8, 1},
                                                  {1, 3, 32, 83},
                                                  {1, 2, 16, 70, "int8", 4, false, true, 0.001F},
                                                  {1, 2, 24, 64, "int8", 8, true, true},
                                                  {7, 11, 48, 19, "uint8", 4, false, true},
                                                  {2, 1, 600, 5, "uint8", 8, false, false, 0.001F},
                                                  {9, 2, 16, 67, "int8", 4},
                                                  {3, 2, 8, 17, "uint8", 8, true, true, 0.001F}}) {
    check({.text = product_in_blocks(blocks), .reloads_rewritten = true});
  }
}

TEST_P(EveryCpu, RoundsActivationsForNibblesWhereThatIsAllowed) {
  for (const Blocks& blocks : std::vector<Blocks>{{1, 3, 32, 83},
                                                  {2, 2, 64, 5, "int8", 4, false, true, 0.001F},
                                                  {7, 1, 96, 65, "uint8", 4, true, true}}) {
    // Each run has 127 steps as its largest, so the rounding loses nothing.
    const Ints shape = {blocks.rows, blocks.blocks * blocks.size};
    std::vector<float> exact = steps_for(shape, -127, 127, 1.0F / 64);
    for (size_t i = 0; i < exact.size(); i += 32)
      exact[i + i / 32 % 32] = (i % 64 == 0 ? 127.0F : -127.0F) / 64;
    const std::string text = product_in_blocks(blocks, "rounding=bytes");
    check({.text = text, .inputs = {ir::Tensor::of(shape, exact)}});
    check({.text = text, .inputs = {repeating(shape, {127})}});
    check({.text = text, .inputs = {repeating(shape, {0})}});
    check({.text = text, .tolerance = 2e-2});
  }
}

TEST_P(EveryCpu, ANaNIsNotRoundedAway) {
  check({.text = product_in_blocks({2, 2, 32, 3}, "rounding=bytes"),
         .tolerance = 2e-2,
         .inputs = {sprinkled({2, 64}, 100, {NAN})}});
}

TEST(NarrowSteps, WeightsInBlocksAreNeverExpanded) {
  EXPECT_THAT(kernels_in(product_in_blocks({3, 4, 32, 16})), ElementsAre("matmul_nibbles"));
  EXPECT_THAT(kernels_in(product_in_blocks({3, 4, 32, 16, "int8", 8, false})), ElementsAre("matmul_bytes"));
  EXPECT_THAT(kernels_in(product_in_blocks({3, 4, 32, 16}, "rounding=bytes")),
              ElementsAre("round", "matmul_nibbles"));
}

std::string product_of_halves(std::string_view dtype, int64_t rows, const Ints& weight, bool transposed) {
  GraphText g;
  const std::string x = g.input({rows, weight[transposed ? 1 : 0]});
  const std::string w =
      g.node("cast to=float32", {g.constant(weight, dtype, steps_for(weight, -200, 200, 1.0F / 128))});
  const std::string y = g.node(transposed ? "matmul transpose_b=true" : "matmul", {x, w});
  return g.finish({g.epilogue(y, {rows, weight[transposed ? 0 : 1]}, 1, {"bias", "residual", "tanh"})});
}

TEST_P(EveryCpu, CastsEveryHalfAndEveryTieBetweenTwo) {
  std::vector<uint16_t> halves;
  std::vector<float> floats = {65520, 65519.99F, 1e9F, INFINITY, 1e-30F};
  for (uint16_t bits = 0; bits <= 0x7C00; ++bits) {
    halves.push_back(bits % 3 == 0 ? bits | 0x8000 : bits);
    const auto value = static_cast<float>(std::bit_cast<Float16>(bits));
    const float tie =
        (value + static_cast<float>(std::bit_cast<Float16>(static_cast<uint16_t>(bits + 1)))) / 2;
    if (bits < 0x7BFF) floats.insert(floats.end(), {-tie, std::nextafter(tie, bits % 2 == 0 ? INFINITY : 0)});
  }
  GraphText g;
  const std::string narrow = g.input({std::ssize(halves)}, "float16");
  const std::string wide = g.input({std::ssize(floats)});
  check({.text = g.finish({g.node("cast to=float32", {narrow}), g.node("cast to=float16", {wide})}),
         .match = Match::bits,
         .inputs = {ir::Tensor::copy_of(DType::f16, {std::ssize(halves)}, std::as_bytes(std::span(halves))),
                    ir::Tensor::of({std::ssize(floats)}, floats)}});
}

TEST_P(EveryCpu, WidensHalvesAsItMultiplies) {
  for (const char* dtype : {"float16", "bfloat16"}) {
    check({.text = product_of_halves(dtype, 1, {71, 69}, false), .reloads_rewritten = true});
    check({.text = product_of_halves(dtype, 8, {19, 261}, true), .reloads_rewritten = true});
    for (const ConvShapes& shapes : narrow_convolutions()) {
      GraphText g;
      const std::string x = g.input(shapes.x);
      const std::string w =
          g.node("cast to=float32",
                 {g.constant(shapes.weight, dtype, steps_for(shapes.weight, -200, 200, 1.0F / 128))});
      check({.text = g.finish(
                 {g.node(cat("conv ", shapes.attributes), {x, w, g.constant({shapes.weight[0]})})})});
    }
  }
}

TEST_P(EveryCpu, MultipliesInBfloatsWhereThatIsAllowed) {
  const auto exact = [](const Ints& shape) { return steps_for(shape, -255, 255, 1.0F / 256); };
  std::vector<ConvShapes> cases = narrow_convolutions();
  cases.insert(cases.end(),
               {{{1, 33}, {33, 70}, nullptr}, {{11, 515}, {515, 9}, nullptr}, {{7, 32}, {32, 270}, nullptr}});
  for (const ConvShapes& shapes : cases) {
    for (const bool is_exact : {true, false}) {
      GraphText g;
      const std::string x = g.input(shapes.x);
      const std::string w =
          is_exact ? g.constant(shapes.weight, "float32", exact(shapes.weight)) : g.constant(shapes.weight);
      const std::string y =
          shapes.attributes ? g.node(cat("conv rounding=bfloat16 ", shapes.attributes),
                                     {x, w, g.constant({shapes.weight[0]})})
                            : g.epilogue(g.node("matmul rounding=bfloat16", {x, w}),
                                         {shapes.x[0], shapes.weight[1]}, 1, {"bias", "residual", "silu"});
      check({.text = g.finish({y}),
             .tolerance = is_exact ? 2e-5 : 1e-2,
             .inputs = {ir::Tensor::of(shapes.x, exact(shapes.x))}});
    }
  }
}

std::string product_by(const std::vector<float>& cycle) {
  std::vector<float> elements;
  while (elements.size() < 1 << 16) elements.push_back(cycle[elements.size() % cycle.size()]);
  GraphText g;
  const std::string x = g.input({1, 256});
  return g.finish({g.node("matmul", {x, g.constant({256, 256}, "float32", elements)})});
}

TEST(NarrowSteps, FloatsThatSixteenBitsHoldExactlyAreKeptSo) {
  EXPECT_THAT(kernels_in(product_by({1.5F, -0x1.02p-99F, 0})), ElementsAre("matmul_bfloats"));
  EXPECT_THAT(kernels_in(product_by({0x1.004p0F, -0x1p-24F, 65504})), ElementsAre("matmul_halves"));
  for (const float misfit : {0x1.002p0F, 0x1p-25F, 0x1.004p-15F, 65536.0F})
    EXPECT_THAT(kernels_in(product_by({0x1.004p0F, misfit})), ElementsAre("matmul")) << misfit;
}

TEST_P(EveryCpu, FloatsKeptInHalvesKeepTheirValues) {
  std::vector<float> one_hot(256);
  one_hot[3] = 1;
  check({.text = product_by({0x1.004p0F, -0x1p-24F, 0x1.ff8p-15F, 0x1p-14F, -65504, 0, 0x1.8p-20F}),
         .match = Match::each,
         .tolerance = 0,
         .inputs = {ir::Tensor::of({1, 256}, one_hot)}});
}

TEST(NarrowSteps, PanelsOfAnotherWidthAreRepacked) {
  const auto ours = cpu::make_backend();
  const auto other = cpu::make_backend(cpu::best_kernels(), {.saved_panel = 8});
  ThreadPool pool(1);
  for (const std::string& text :
       {quantized_block("int8", {1, 4, 4, 6}), product_in_blocks({2, 3, 16, 27, "uint8", 4, true, true}),
        product_of_halves("bfloat16", 2, {71, 69}, false)}) {
    const auto program = compile_for(*other, ir::parse(text), pool);
    const std::vector<ir::Tensor> inputs = random_inputs(ir::parse(text));
    std::vector<std::string> warnings;
    EXPECT_TRUE(identical(runtime::Session(reloaded(*program, *ours, &warnings), pool).run(inputs),
                          runtime::Session(program, pool).run(inputs)));
    EXPECT_EQ(warnings.size(), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryCpu, ::testing::ValuesIn(cpu_backends(true)),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace sprat::testing
