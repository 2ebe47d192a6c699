// Convolutions and pools.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/graph_text.h"
#include "backends/suite.h"
#include "base/arithmetic.h"

namespace sprat::testing {
namespace {

using ir::Ints;

/// An empty list stands for strides and dilations of 1, and for padding that keeps the size.
struct Windows {
  Ints map;
  Ints window;
  Ints strides;
  Ints dilations;
  Ints before;
  Ints after;

  Windows completed() const {
    Windows all = *this;
    all.strides.resize(map.size(), 1);
    all.dilations.resize(map.size(), 1);
    for (size_t i = before.size(); i < map.size(); ++i)
      all.before.push_back(window[i] / 2 * all.dilations[i]);
    if (after.empty()) all.after = all.before;
    return all;
  }

  std::string attributes(bool channels_last) const {
    const Windows all = completed();
    return cat(" strides=", list(all.strides), " dilations=", list(all.dilations),
               " before=", list(all.before), " after=", list(all.after),
               channels_last ? " channels_last=true" : "");
  }

  Ints result_map() const {
    Windows all = completed();
    for (size_t i = 0; i < map.size(); ++i) {
      const int64_t extent = (window[i] - 1) * all.dilations[i] + 1;
      all.map[i] = (map[i] + all.before[i] + all.after[i] - extent) / all.strides[i] + 1;
    }
    return all.map;
  }
};

Ints pictures(int64_t batch, int64_t channels, Ints map, bool channels_last) {
  map.insert(channels_last ? map.end() : map.begin(), channels);
  map.insert(map.begin(), batch);
  return map;
}

struct Conv {
  int64_t channels = 1;
  int64_t filters = 1;
  Windows windows;
  int64_t groups = 1;
  int64_t batch = 1;
  bool bias = true;
  bool constant_weights = true;
  bool channels_last = true;
  std::vector<std::string> epilogue;
  bool also_returned = false;
};

Conv depthwise(int64_t channels, Windows windows, int64_t multiplier = 1) {
  return {channels, channels * multiplier, std::move(windows), channels};
}

Case case_of(const Conv& c) {
  GraphText g;
  const Ints weight = pictures(c.filters, c.channels / c.groups, c.windows.window, false);
  std::vector<std::string> operands = {g.input(pictures(c.batch, c.channels, c.windows.map, c.channels_last)),
                                       g.operand(weight, c.constant_weights)};
  if (c.bias) operands.push_back(g.operand({c.filters}, c.constant_weights));
  const std::string conv =
      g.node(cat("conv groups=", c.groups, c.windows.attributes(c.channels_last)), operands);
  const Ints shape = pictures(c.batch, c.filters, c.windows.result_map(), c.channels_last);
  std::vector<std::string> outputs = {
      g.epilogue(conv, shape, c.channels_last ? shape.size() - 1 : 1, c.epilogue)};
  if (c.also_returned) outputs.push_back(conv);
  // Scaled so that sums are about 1. A 3x3 window may go through Winograd's transforms, which round more.
  const int64_t terms = std::max<int64_t>(product(std::span(weight).subspan(1)), 1);
  return {.text = g.finish(outputs),
          .match = Match::each_or_one,
          .tolerance = c.windows.window == Ints{3, 3} ? 1e-4 : 2e-5,
          .scale = 3 / std::sqrt(static_cast<float>(terms))};
}

/// Cycles through batches, biases and epilogues, so that each meets many sizes.
Conv varied(Conv c, int64_t turn) {
  c.batch = turn % 3 == 1 ? 2 : 1;
  c.bias = turn % 4 != 3;
  if (turn % 5 == 1) c.epilogue = {"residual", "clamp low=0"};
  if (turn % 5 == 3) c.epilogue = {"hard_swish", "residual"};
  return c;
}

/// One small convolution of each kind.
std::vector<Conv> conv_kinds() {
  return {
      {7, 19, {{5, 3}, {1, 1}}},  {7, 19, {{7, 8}, {1, 1}, {2, 2}}}, {5, 17, {{7, 6}, {3, 3}, {2, 2}}},
      {32, 33, {{9, 8}, {3, 3}}}, {6, 34, {{5, 4}, {3, 3}}, 2},      depthwise(19, {{5, 9}, {3, 3}}),
  };
}

TEST_P(EveryBackend, ConvolvesLongSequencesOfManyChannels) {
  for (const auto& [taps, dilation] : {std::pair<int64_t, int64_t>{4, 1}, {7, 5}, {11, 3}}) {
    GraphText g;
    const std::string x = g.input({2, 400, 25});
    const int64_t reach = (taps - 1) * dilation;
    const int64_t filters = taps == 4 ? 70 : 20;
    const std::string y = g.node(cat("conv channels_last=true strides=[1] dilations=[", dilation,
                                     "] before=[", reach - 1, "] after=[2]"),
                                 {x, g.constant({filters, 25, taps})});
    const std::string text =
        g.finish({g.epilogue(y, {2, 401, filters}, 2, {"bias", "residual", "clamp low=-1"})});
    check({.text = text});
    if (taps == 7 && !GetParam().is_gpu)
      check({.text = text, .inputs = {sprinkled({2, 400, 25}, 6007, {INFINITY, NAN})}, .needs_fp32 = true});
  }
}

TEST_P(EveryBackend, WidensAPictureAndThenFiltersEachChannel) {
  for (const char* window : {"strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1]",
                             "strides=[4,2] dilations=[2,1] before=[7,0] after=[0,2]"}) {
    GraphText g;
    const std::string x = g.input({2, 26, 19, 2});
    const std::string wide =
        g.node("conv strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] channels_last=true",
               {x, g.constant({139, 2, 1, 1}), g.constant({139})});
    check({.text = g.finish({g.node(cat("conv groups=139 channels_last=true ", window),
                                    {g.node("clamp low=0", {wide}), g.constant({139, 1, 3, 3})})})});
  }
}

TEST_P(EveryBackend, ConvPointwise) {
  int64_t turn = 0;
  for (const int64_t filters : {1, 5, 16, 17, 63, 65}) {
    for (const int64_t channels : {1, 3, 17}) {
      check(case_of(varied({channels, filters, {{1 + turn % 4, 1 + turn % 7}, {1, 1}}}, turn)));
      check(case_of(varied({channels, filters, {{5, 4 + turn % 11}, {1, 1}, {2, 2 + turn % 2}}}, turn)));
      ++turn;
    }
  }
  check(case_of({5, 9, {{4, 5}, {1, 1}, {}, {}, {1, 2}, {0, 1}}}));
  check(case_of(varied({67, 97, {{13, 14}, {1, 1}}}, 1)));
  check(case_of(varied({67, 97, {{27, 28}, {1, 1}, {2, 2}}}, 3)));
  check(case_of({4101, 17, {{2, 4}, {1, 1}}}));
}

TEST_P(EveryBackend, ConvOfLongSequences) {
  int64_t turn = 0;
  for (const Windows& windows :
       {Windows{{2100}, {7}, {}, {3}}, Windows{{2060}, {3}}, Windows{{6301}, {5}, {3}, {}, {4}, {2}},
        Windows{{2080}, {2}, {}, {}, {9}, {0}}, Windows{{4203}, {3}, {2}, {2}, {0}, {11}}}) {
    check(case_of(varied({3, 5, windows}, turn++)));
  }
}

TEST_P(EveryBackend, ConvThreeByThree) {
  const std::vector<std::array<int64_t, 4>> sizes = {
      {16, 16, 4, 4},   {16, 17, 30, 30},  {17, 16, 5, 29},  {24, 40, 13, 14}, {31, 33, 9, 6},
      {32, 32, 28, 28}, {33, 65, 16, 8},   {48, 31, 17, 19}, {64, 64, 14, 14}, {65, 63, 7, 7},
      {67, 80, 12, 11}, {130, 17, 10, 15}, {16, 130, 8, 9},  {128, 128, 7, 7}, {130, 129, 4, 5},
      {64, 48, 1, 23},  {48, 64, 21, 2}};
  int64_t turn = 0;
  for (const auto& [channels, filters, height, width] : sizes) {
    check(case_of(varied({channels, filters, {{height, width}, {3, 3}}}, turn++)));
  }
  check(case_of({64, 35, {{15, 14}, {3, 3}, {}, {}, {0, 0}}}));
  check(case_of({35, 64, {{13, 12}, {3, 3}, {}, {}, {2, 0}, {0, 3}}}));
  check(case_of({.channels = 64, .filters = 64, .windows = {{6, 6}, {3, 3}}, .batch = 5}));
  check(case_of(
      {.channels = 64, .filters = 64, .windows = {{15, 13}, {3, 3}}, .epilogue = {"silu", "residual"}}));
  check(case_of({470, 17, {{3, 4}, {3, 3}}}));
}

/// Of one to three axes, with the awkward ways in which a window can meet the edge.
std::vector<Windows> awkward_windows() {
  return {
      {{1, 1}, {3, 3}},
      {{3, 3}, {3, 3}, {}, {}, {0, 0}},
      {{2, 3}, {7, 7}},
      {{9, 13}, {3, 3}, {2, 2}},
      {{8, 14}, {3, 3}, {2, 2}, {}, {0, 0}, {1, 1}},
      {{7, 17}, {5, 5}},
      {{11, 12}, {2, 2}, {2, 2}, {}, {0, 0}},
      {{11, 19}, {2, 3}, {4, 5}},
      {{6, 13}, {1, 7}},
      {{13, 6}, {7, 1}},
      {{9, 11}, {3, 3}, {}, {2, 2}},
      {{13, 17}, {3, 2}, {2, 1}, {3, 5}, {1, 4}, {3, 0}},
      {{5, 7}, {4, 4}, {1, 3}, {}, {3, 0}, {0, 3}},
      {{1}, {1}},
      {{37}, {3}},
      {{53}, {10}, {5}, {}, {0}},
      {{29}, {4}, {}, {3}, {9}, {0}},
      {{3, 4, 7}, {3, 3, 3}},
      {{5, 6, 9}, {2, 3, 1}, {2, 1, 2}, {1, 2, 1}, {1, 0, 0}, {0, 2, 0}},
  };
}

TEST_P(EveryBackend, ConvOfAwkwardWindows) {
  int64_t turn = 0;
  for (const Windows& windows : awkward_windows()) {
    for (Conv c : {Conv{1, 1, windows}, Conv{3, 17, windows}, Conv{17, 65, windows}, Conv{6, 15, windows, 3},
                   depthwise(17, windows), depthwise(3, windows, 2)}) {
      c.channels_last = turn % 7 != 0;
      check(case_of(varied(c, turn++)));
    }
  }
  const Windows mostly_padding = {{2, 3}, {2, 2}, {}, {}, {4, 9}, {3, 8}};
  check(case_of({3, 17, mostly_padding}));
  check(case_of(depthwise(17, mostly_padding)));
  Case four_axes = case_of({2, 3, {{2, 3, 2, 3}, {2, 1, 2, 3}}});
  four_axes.may_leave_gpu = true;
  check(four_axes);
}

TEST_P(EveryBackend, ConvStemsAndPatches) {
  for (const bool channels_last : {true, false}) {
    for (Conv c :
         {Conv{3, 64, {{37, 41}, {7, 7}, {2, 2}}}, Conv{3, 24, {{63, 66}, {3, 3}, {2, 2}}},
          Conv{3, 97, {{48, 67}, {16, 16}, {16, 16}, {}, {0, 0}}},
          Conv{3, 40, {{29, 32}, {4, 4}, {4, 4}, {}, {0, 0}}}, Conv{1, 33, {{4001}, {10}, {5}, {}, {0}}},
          Conv{40, 47, {{301}, {3}, {2}}}, Conv{8, 19, {{7, 8, 9}, {3, 3, 3}}}}) {
      c.channels_last = channels_last;
      check(case_of(c));
    }
  }
}

TEST_P(EveryBackend, ConvInGroups) {
  int64_t turn = 0;
  for (const int64_t filters : {1, 4, 16, 17, 65}) {
    for (const int64_t channels : {2, 8}) {
      check(case_of(varied({3 * channels, 3 * filters, {{5, 7}, {1, 1}}, 3}, turn++)));
      check(case_of(varied({2 * channels, 2 * filters, {{7, 9}, {3, 3}, {1 + turn % 2, 1}}, 2}, turn)));
    }
  }
  check(case_of({128, 128, {{14, 15}, {3, 3}}, 32}));
  check(case_of({64, 96, {{12, 12}, {3, 3}}, 2}));
}

TEST_P(EveryBackend, ConvInNarrowGroups) {
  int64_t turn = 0;
  for (const int64_t width : {4, 8}) {
    for (const int64_t groups : {2, 3, 5}) {
      for (const int64_t map : {1, 7, 8, 31}) {
        const Windows windows = {{1 + turn % 5, map}, {1 + turn % 3, 3}, {1, 1 + turn / 4 % 2}};
        check(case_of(varied({groups * width, groups * width, windows, groups}, turn++)));
      }
    }
    check(case_of({3 * width, 3 * width, {{40}, {3}, {2}}, 3}));
    check(case_of({3 * width, 3 * width, {{9, 24}, {3, 3}, {2, 1}, {2, 1}}, 3}));
  }
}

TEST_P(EveryBackend, ConvDepthwise) {
  const Ints channels = {2, 3, 4, 7, 8, 15, 16, 17, 33, 65};
  int64_t turn = 0;
  for (const int64_t window : {1, 3, 5, 7, 9}) {
    for (const int64_t stride : {1, 2, 3}) {
      for (const int64_t width : {1, 2, 5, 7, 8, 13, 23}) {
        const Windows windows = {{1 + turn % 8, width}, {window, window}, {stride, stride}};
        check(case_of(
            varied(depthwise(channels[turn % channels.size()], windows, turn % 11 == 0 ? 3 : 1), turn)));
        ++turn;
      }
    }
  }
  check(case_of(varied(depthwise(97, {{29, 31}, {3, 3}}), 3)));
  check(case_of(depthwise(48, {{37, 41}, {5, 5}, {2, 2}})));
  check(case_of(depthwise(530, {{7, 7}, {7, 7}})));
  check(case_of(depthwise(40, {{1201}, {15}})));
}

TEST_P(EveryBackend, ConvWithEveryEpilogue) {
  int64_t turn = 0;
  for (const std::vector<std::string>& epilogue : all_epilogues()) {
    for (Conv c : conv_kinds()) {
      c.epilogue = epilogue;
      c.bias = turn % 5 == 0;
      c.also_returned = turn % 7 == 0;
      c.channels_last = turn++ % 11 != 0;
      check(case_of(c));
    }
  }
}

TEST_P(EveryBackend, ConvWithRunTimeWeights) {
  for (Conv c : conv_kinds()) {
    c.constant_weights = false;
    for (int turn = 0; turn < 4; ++turn) check(case_of(varied(c, turn)));
    c.channels_last = false;
    check(case_of(c));
  }
}

TEST_P(EveryBackend, ConvOfNothing) {
  for (Conv c : conv_kinds()) {
    c.batch = 0;
    check(case_of(c));
  }
  const Windows only_padding = {{0, 3}, {3, 3}, {}, {}, {2, 1}};
  for (Conv c : {Conv{0, 17, {{3, 4}, {3, 3}}}, Conv{0, 17, {{3, 4}, {1, 1}}}, Conv{5, 0, {{3, 4}, {3, 3}}},
                 Conv{5, 17, only_padding}, depthwise(5, only_padding)}) {
    check(case_of(c));
    c.constant_weights = false;
    check(case_of(c));
  }
}

// Not the 3x3 of stride 1, for which a transform may spread them over a tile.
TEST_P(EveryBackend, ConvKeepsNaNAndInfinityInTheirWindows) {
  for (const Conv& c : {Conv{5, 17, {{9, 11}, {1, 1}}}, Conv{5, 17, {{9, 11}, {3, 3}, {2, 2}}},
                        Conv{6, 10, {{9, 11}, {2, 2}}, 2}, depthwise(5, {{9, 11}, {3, 3}})}) {
    Case test = case_of(c);
    test.inputs = {sprinkled({1, 9, 11, c.channels}, 157, {NAN, INFINITY, -INFINITY})};
    check(test);
  }
}

TEST_P(EveryBackend, ConvsAndPoolsOfDynamicSizes) {
  check({.text = R"(graph (%x: float32[s0,3,s1,s2]) {
           %w1 = constant float32[32,3,3,3] random(1)
           %stem = conv(%x, %w1) strides=[2,2] dilations=[1,1] before=[1,1] after=[1,1]
           %relu = clamp(%stem) low=0
           %w2 = constant float32[32,32,3,3] random(2)
           %full = conv(%relu, %w2) strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1]
           %sum = add(%full, %relu)
           %w3 = constant float32[32,1,3,3] random(3)
           %each = conv(%sum, %w3) strides=[2,2] dilations=[1,1] before=[floor_mod(s1,2),1] after=[2,1] groups=32
           %y = pool(%each) window=[2,2] strides=[2,2] dilations=[1,1] before=[0,0] after=[0,0] ceil_mode=true
           return %y, %sum
         })",
         .tolerance = 1e-4,
         .runs = {{1, 9, 12}, {2, 1, 1}, {1, 40, 37}, {0, 5, 5}, {3, 6, 19}, {1, 9, 12}}});
}

TEST_P(EveryBackend, ConvOfViews) {
  check({.text = R"(graph (%x: float32[2,9,11,40]) {
           %some = slice(%x) starts=[0,8,1,3] sizes=[2,8,5,17] steps=[1,-1,2,1]
           %w1 = constant float32[19,17,1,1] random(1)
           %a = conv(%some, %w1) strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] channels_last=true
           %w2 = constant float32[19,17,3,3] random(2)
           %b = conv(%some, %w2) strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] channels_last=true
           %turned = transpose(%some) perm=[0,2,1,3]
           %w3 = constant float32[17,1,3,3] random(3)
           %c = conv(%turned, %w3) strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] groups=17 channels_last=true
           %d = pool(%some) window=[2,2] strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0] channels_last=true
           return %a, %b, %c, %d
         })",
         .tolerance = 1e-4});
}

Case pool_case(std::string_view kind, const Ints& shape, const Windows& windows, bool channels_last) {
  GraphText g;
  const std::string operation =
      cat("pool ", kind, " window=", list(windows.window), windows.attributes(channels_last));
  return {.text = g.finish({g.node(operation, {g.input(shape)})}),
          .match = Match::each_or_one,
          .tolerance = kind.starts_with("kind=max") ? 0 : 1e-6};
}

constexpr std::array<std::string_view, 6> kPoolKinds = {
    "kind=max",     "kind=max ceil_mode=true",     "kind=average count_padding=true",
    "kind=average", "kind=average ceil_mode=true", "kind=average count_padding=true ceil_mode=true"};

TEST_P(EveryBackend, PoolOfAwkwardWindows) {
  const Ints channels = {1, 3, 8, 15, 16, 17, 65};
  std::vector<Windows> all = awkward_windows();
  all.push_back({{7, 7}, {7, 7}, {}, {}, {0, 0}});
  all.push_back({{2, 4}, {3, 3}, {2, 2}, {}, {0, 0}, {1, 0}});
  all.push_back({{2, 3}, {2, 2}, {}, {}, {3, 2}, {2, 4}});  // Some windows hold only padding.
  int64_t turn = 0;
  for (const Windows& windows : all) {
    for (const std::string_view kind : kPoolKinds) {
      const bool channels_last = ++turn % 5 != 0;
      const Ints shape = pictures(1 + turn % 2, channels[turn % channels.size()], windows.map, channels_last);
      check(pool_case(kind, shape, windows, channels_last));
    }
  }
}

TEST_P(EveryBackend, PoolOfEmptyLargeAndSpecialData) {
  for (const std::string_view kind : {"kind=max", "kind=average"}) {
    check(pool_case(kind, {0, 4, 4, 3}, {{4, 4}, {2, 2}}, true));
    check(pool_case(kind, {1, 4, 4, 0}, {{4, 4}, {2, 2}}, true));
    check(pool_case(kind, {1, 41, 43, 67}, {{41, 43}, {3, 3}, {2, 2}}, true));
    check(pool_case(kind, {1, 7, 7, 2053}, {{7, 7}, {7, 7}, {}, {}, {0, 0}}, true));
    Case special = pool_case(kind, {1, 9, 9, 19}, {{9, 9}, {3, 3}, {2, 2}}, true);
    special.inputs = {sprinkled({1, 9, 9, 19}, 23, {NAN, INFINITY, -INFINITY})};
    check(special);
    special.inputs = {repeating({1, 9, 9, 19}, {-INFINITY})};
    check(special);
  }
}

}  // namespace
}  // namespace sprat::testing
