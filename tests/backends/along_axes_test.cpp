// Softmax, normalisation and reductions.
#include <array>
#include <cmath>
#include <limits>

#include "backends/graph_text.h"
#include "backends/suite.h"

namespace sprat::testing {
namespace {

using ir::Ints;

constexpr std::array kLengths = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127, 129, 1031};

std::string one_node(std::string_view operation, const Ints& shape) {
  GraphText g;
  return g.finish({g.node(operation, {g.input(shape)})});
}

/// The axes whose bits are set.
Ints axes_in(int bits) {
  Ints axes;
  for (int axis = 0; bits >> axis != 0; ++axis) {
    if ((bits >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

Case softmax(const Ints& shape, int64_t axis, bool logarithm) {
  return {.text = one_node(cat("softmax axis=", axis, logarithm ? " logarithm=true" : ""), shape),
          .match = logarithm ? Match::each_or_one : Match::each,
          .tolerance = 1e-5,
          .scale = 8};
}

TEST_P(EveryBackend, SoftmaxAlongAnyAxis) {
  for (const bool logarithm : {false, true}) {
    for (const int64_t length : kLengths) {
      check(softmax({3, length}, 1, logarithm));
      check(softmax({2, length, 5}, 1, logarithm));
    }
    for (int64_t axis = 0; axis < 4; ++axis) check(softmax({3, 5, 7, 17}, axis, logarithm));
    check(softmax({0, 5}, 1, logarithm));
    check(softmax({50'021}, 0, logarithm));
  }
  check(softmax({503, 197}, 1, false));
  check(softmax({21, 3001}, 0, true));
}

TEST_P(EveryBackend, SoftmaxOfExtremeValues) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  for (const bool logarithm : {false, true}) {
    for (const int64_t length : {3, 19, 70}) {
      Case test = softmax({9, length}, 1, logarithm);
      for (const ir::Tensor& x :
           {sprinkled({9, length}, length + 2, {-INFINITY, kLowest, 1e30F, NAN, INFINITY, -200}),
            repeating({9, length}, {-INFINITY}), repeating({9, length}, {kLowest}),
            repeating({9, length}, {-1000, -1001.5F, -1050}), repeating({9, length}, {1000, 1001.5F})}) {
        test.inputs = {x};
        check(test);
      }
    }
  }
}

Case normalize(const Ints& shape, const Ints& axes, bool rms, const std::vector<Ints>& parameters,
               bool constant = true) {
  GraphText g;
  std::vector<std::string> operands = {g.input(shape)};
  for (const Ints& parameter : parameters) operands.push_back(g.operand(parameter, constant));
  const std::string operation = cat("normalize epsilon=1e-3 axes=", list(axes), rms ? " rms=true" : "");
  return {.text = g.finish({g.node(operation, operands)}), .match = Match::each_or_one, .tolerance = 1e-5};
}

TEST_P(EveryBackend, NormalizeRowsOfAnyLength) {
  for (const bool rms : {false, true}) {
    for (const int64_t length : kLengths) {
      for (size_t count = 0; count <= 2; ++count) {
        check(normalize({5, length}, {1}, rms, std::vector(count, Ints{1, length}), length % 3 != 0));
      }
    }
    check(normalize({0, 5}, {1}, rms, {}));
    check(normalize({263, 384}, {1}, rms, {{1, 384}, {1, 384}}));
  }
  check(normalize({2, 50'021}, {1}, false, {}));
}

TEST_P(EveryBackend, NormalizeOverAnyAxes) {
  const Ints shape = {3, 5, 4, 17};
  for (int bits = 0; bits < 16; ++bits) {
    const Ints axes = axes_in(bits);
    Ints within(4, 1);
    for (const int64_t axis : axes) within[axis] = shape[axis];
    check(normalize(shape, axes, bits % 3 == 0, {within, within}));
    check(normalize(shape, axes, false, {{1, 5, 1, 1}, {1, 5, 1, 1}}));
    check(normalize(shape, axes, false, {{1, 1, 1, 1}, within}, false));
  }
}

TEST_P(EveryBackend, NormalizeDownColumns) {
  for (const Ints& shape : {Ints{1, 2, 16}, {2, 64, 64}, {3, 65, 17}, {1, 333, 131}}) {
    check(normalize(shape, {1}, false, {}));
    check(normalize(shape, {1}, false, {{shape[0], 1, shape[2]}, {1, 1, shape[2]}}, false));
  }
  Case test = normalize({128, 17}, {0}, false, {});
  for (const ir::Tensor& x : {repeating({128, 17}, {4096.5F, 4095.5F, 4097, 4095}), repeating({128, 17}, {7}),
                              sprinkled({128, 17}, 700, {NAN, INFINITY})}) {
    test.inputs = {x};
    check(test);
  }
}

TEST_P(EveryBackend, NormalizeOfExtremeValues) {
  for (const bool rms : {false, true}) {
    // Sums of these are exact, so only the difference of two large sums could lose the variance.
    Case test = normalize({3, 64}, {1}, rms, {});
    for (const ir::Tensor& x : {repeating({3, 64}, {4096.5F, 4095.5F, 4097, 4095}), repeating({3, 64}, {7}),
                                repeating({3, 64}, {0}), sprinkled({3, 64}, 70, {NAN, INFINITY})}) {
      test.inputs = {x};
      check(test);
    }
  }
}

constexpr std::array<std::string_view, 5> kReduceKinds = {"sum", "mean", "product", "min", "max"};

Case reduce(std::string_view kind, const Ints& shape, const Ints& axes) {
  Case test = {.text = one_node(cat("reduce kind=", kind, " axes=", list(axes)), shape)};
  if (kind == "min" || kind == "max") {
    test.match = Match::bits;
  } else if (kind == "product") {
    // Random factors would soon give 0.
    test.inputs = {repeating(shape, {2, -0.5F, 1.25F, 0.8F, -1, 4, 0.25F})};
    test.tolerance = 1e-3;
  } else {
    test.match = Match::each_or_one;
    test.tolerance = kind == "sum" ? 1e-4 : 1e-6;
  }
  return test;
}

TEST_P(EveryBackend, ReduceOverAnyAxes) {
  for (const std::string_view kind : kReduceKinds) {
    for (int bits = 0; bits < 16; ++bits) check(reduce(kind, {3, 2, 5, 17}, axes_in(bits)));
    for (int bits = 1; bits < 8; ++bits) check(reduce(kind, {3, 0, 5}, axes_in(bits)));
    for (const int64_t length : kLengths) {
      check(reduce(kind, {3, length}, {1}));
      check(reduce(kind, {2, 5, length}, {1}));
    }
  }
}

TEST_P(EveryBackend, ReduceOfLargeTensors) {
  for (const std::string_view kind : {"mean", "max"}) {
    check(reduce(kind, {100'003}, {0}));
    check(reduce(kind, {331, 307}, {1}));
    check(reduce(kind, {331, 307}, {0}));
    check(reduce(kind, {2, 7, 7, 1031}, {1, 2}));
  }
  // One running sum of floats would be off by 1e-3.
  Case test = {.text = one_node("reduce kind=mean axes=[0]", {300'007}), .tolerance = 1e-4};
  test.inputs = {repeating({300'007}, {0.1F})};
  check(test);
}

TEST_P(EveryBackend, ReduceOfNaNAndInfinity) {
  for (const std::string_view kind : kReduceKinds) {
    for (const int64_t axis : {0, 1}) {
      Case test = reduce(kind, {19, 37}, {axis});
      test.inputs = {sprinkled({19, 37}, 53, {NAN, INFINITY, -INFINITY})};
      check(test);
      test.inputs = {repeating({19, 37}, {kind == "min" ? INFINITY : -INFINITY})};
      check(test);
    }
  }
}

TEST_P(EveryBackend, AlongAxesOfViewsOfDynamicSizes) {
  check({.text = R"(graph (%x: float32[s0,s1,s2], %scale: float32[1,1,s3]) {
           %t = transpose(%x) perm=[2,0,1]
           %back = slice(%t) starts=[0,0,s1-1] sizes=[s2,s0,s1] steps=[1,1,-1]
           %soft = softmax(%back) axis=2
           %norm = normalize(%back, %scale) axes=[2] epsilon=0.01
           %sum = reduce(%back) kind=sum axes=[0,2]
           %most = reduce(%soft) kind=max axes=[1]
           return %soft, %norm, %sum, %most
         })",
         .runs = {{2, 17, 3, 17}, {1, 1, 1, 1}, {5, 70, 33, 1}, {2, 0, 3, 0}, {2, 17, 3, 17}}});
}

}  // namespace
}  // namespace sprat::testing
