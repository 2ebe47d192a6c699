// The numeric operators of classical machine learning.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "onnx/operators/axes.h"
#include "onnx/operators/counted_loop.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Ints;
using ir::Op;
using ir::Value;

Value* array_feature_extractor(NodeContext& node) {
  Value* x = node.input_of_rank(0, 1);
  if (x->rank() == 1) x = node.with_rank(x, 2);
  Value* indices = node.reshape(node.input(1), {ir::element_count(node.input(1)->shape())});
  return node.add(Op::gather, {x, indices_below(node, indices, x->shape().back())},
                  ir::AxisAttrs{x->rank() - 1});
}

Value* binarizer(NodeContext& node) {
  const Term input(node, node.input(0));
  const Term x = is_float(input->dtype()) ? input : input.cast(DType::f64);
  return less(x.like(node.real("threshold", 0)), x).cast(input->dtype());
}

// A feature is less than a split, equal to it, greater, or NaN.
constexpr int64_t kOutcomes = 4;
constexpr int64_t kEqualMode = 4;
constexpr int64_t kMemberMode = 6;
// For each of ONNX's modes before that, the outcomes that take the true branch.
constexpr std::array<bool, kOutcomes> kTrueOutcomes[] = {
    {true, true, false, false},  {true, false, false, false}, {false, true, true, false},
    {false, false, true, false}, {false, true, false, false}, {true, false, true, true}};

// All the trees as one table of places: the nodes, the leaves, and then more nodes. A leaf leads to itself,
// and a test of membership is a chain of tests of equality.
struct Forest {
  explicit Forest(int64_t places) : features(places), splits(places) {
    for (int64_t place = 0; place < places; ++place) next.insert(next.end(), kOutcomes, place);
  }

  int64_t add_place() {
    next.insert(next.end(), kOutcomes, std::ssize(features));
    features.push_back(0);
    splits.push_back(0);
    return std::ssize(features) - 1;
  }

  // The most steps from any place to a leaf.
  int64_t depth() const {
    Ints waiting(features.size());
    for (int64_t i = 0; i < std::ssize(next); ++i) waiting[next[i]] += next[i] != i / kOutcomes ? 1 : 0;
    Ints ready;
    for (int64_t place = 0; place < std::ssize(waiting); ++place) {
      if (waiting[place] == 0) ready.push_back(place);
    }
    Ints steps(features.size());
    for (size_t i = 0; i < ready.size(); ++i) {
      const int64_t place = ready[i];
      for (const int64_t child : std::span(next).subspan(place * kOutcomes, kOutcomes)) {
        if (child == place) continue;
        steps[child] = std::max(steps[child], steps[place] + 1);
        if (--waiting[child] == 0) ready.push_back(child);
      }
    }
    if (ready.size() < features.size()) fail(ErrorCode::invalid_model, "its nodes form a cycle");
    return std::ranges::max(steps);
  }

  Ints features;
  std::vector<double> splits;
  Ints next;
};

std::vector<double> numbers_attribute(NodeContext& node, std::string_view name) {
  std::vector<double> numbers;
  const std::optional<ir::Tensor> tensor = node.tensor(name);
  for (int64_t i = 0; tensor && i < tensor->size(); ++i) numbers.push_back(tensor->number_at(i));
  return numbers;
}

Ints list_of_length(NodeContext& node, std::string_view name, size_t length) {
  Ints list = node.integers(name).value_or(Ints());
  expect_length(name, list.size(), static_cast<int64_t>(length));
  return list;
}

int64_t checked_entry(std::string_view name, int64_t entry, int64_t limit) {
  if (entry < 0 || entry >= limit)
    fail(ErrorCode::invalid_model, name, " holds ", entry, ", but must hold numbers from 0 to ", limit - 1);
  return entry;
}

Forest read_forest(NodeContext& node, int64_t leaves) {
  const std::vector<double> splits = numbers_attribute(node, "nodes_splits");
  const int64_t nodes = std::ssize(splits);
  const std::optional<ir::Tensor> modes = node.tensor("nodes_modes");
  expect_length("nodes_modes", modes ? modes->size() : 0, nodes);
  const Ints features = list_of_length(node, "nodes_featureids", nodes);
  const std::string_view tracks = "nodes_missing_value_tracks_true";
  const Ints nan_is_true = node.has(tracks) ? list_of_length(node, tracks, nodes) : Ints(nodes);
  const auto branches = [&](std::string_view ids_name, std::string_view leafs_name) {
    Ints places = list_of_length(node, ids_name, nodes);
    const Ints is_leaf = list_of_length(node, leafs_name, nodes);
    for (int64_t i = 0; i < nodes; ++i) {
      places[i] = is_leaf[i] != 0 ? nodes + checked_entry(ids_name, places[i], leaves)
                                  : checked_entry(ids_name, places[i], nodes);
      if (places[i] == i) fail(ErrorCode::invalid_model, "its nodes form a cycle");
    }
    return places;
  };
  const Ints if_true = branches("nodes_truenodeids", "nodes_trueleafs");
  const Ints if_false = branches("nodes_falsenodeids", "nodes_falseleafs");
  const std::vector<double> members = numbers_attribute(node, "membership_values");

  Forest forest(nodes + leaves);
  size_t member = 0;
  for (int64_t i = 0; i < nodes; ++i) {
    const auto set_test = [&](int64_t place, int64_t mode, double split, int64_t otherwise) {
      forest.features[place] = checked_entry("nodes_featureids", features[i], INT64_MAX);
      forest.splits[place] = split;
      for (int64_t outcome = 0; outcome < kOutcomes; ++outcome) {
        const bool holds = kTrueOutcomes[mode][outcome] || (outcome == kOutcomes - 1 && nan_is_true[i] != 0);
        forest.next[place * kOutcomes + outcome] = holds ? if_true[i] : otherwise;
      }
    };
    const int64_t mode = checked_entry("nodes_modes", modes.value().integer_at(i), kMemberMode + 1);
    if (mode != kMemberMode) {
      set_test(i, mode, splits[i], if_false[i]);
      continue;
    }
    // The NaN that ends a set equals nothing, so it can end the chain too.
    for (int64_t place = i; place != if_false[i]; ++member) {
      if (member == members.size()) fail(ErrorCode::invalid_model, "membership_values has too few sets");
      const int64_t otherwise = std::isnan(members[member]) ? if_false[i] : forest.add_place();
      set_test(std::exchange(place, otherwise), kEqualMode, members[member], otherwise);
    }
  }
  return forest;
}

// Moves each row one step down each tree.
Value* descend(Body& body, const Forest& forest, Term x, Value* places) {
  FoldingBuilder& inside = body.builder();
  const auto look_up = [&](const auto& list, DType dtype, Value* where) {
    Value* table = inside.cast(inside.constant(ir::Tensor::of({std::ssize(list)}, list)), dtype);
    return x.with(inside.add(Op::gather, {table, where}, ir::AxisAttrs{0}));
  };
  const Term feature = x.with(
      inside.add(Op::gather_elements, {x, look_up(forest.features, DType::i64, places)}, ir::AxisAttrs{1}));
  const Term split = look_up(forest.splits, x->dtype(), places);
  const Term place = x.with(places);
  const Term ordered =
      less(feature, split).select(place.like(0), equal(feature, split).select(place.like(1), place.like(2)));
  return look_up(forest.next, DType::i64,
                 place * kOutcomes + feature.map(Op::is_nan).select(place.like(3), ordered));
}

Term transformed_scores(NodeContext& node, Term scores) {
  const int64_t transform = node.integer("post_transform", 0);
  const auto softmax = [&](Term x) { return x.with(node.add(Op::softmax, {x}, ir::SoftmaxAttrs{1})); };
  if (transform == 0) return scores;
  if (transform == 1) return softmax(scores);
  if (transform == 2) return scores.map(Op::sigmoid);
  if (transform != 3)
    fail(ErrorCode::unsupported, "post_transform ", transform, " is not supported; 0 to 3 are");
  const Term is_zero = equal(scores, scores.like(0));
  return is_zero.select(
      scores, softmax(is_zero.select(scores.like(-std::numeric_limits<double>::infinity()), scores)));
}

Value* tree_ensemble(NodeContext& node) {
  const Term x = Term(node, node.input_of_rank(0, 2, 2)).widened();
  node.ignore("nodes_hitrates");  // A hint.
  const int64_t targets = node.positive("n_targets");
  std::vector<double> weights = numbers_attribute(node, "leaf_weights");
  Ints owners = list_of_length(node, "leaf_targetids", weights.size());
  for (const int64_t owner : owners) checked_entry("leaf_targetids", owner, targets);
  const Forest forest = read_forest(node, std::ssize(weights));
  const int64_t nodes = std::ssize(node.integers("nodes_featureids").value_or(Ints()));
  const Ints roots = node.integers("tree_roots").value_or(Ints());
  if (roots.empty()) fail(ErrorCode::invalid_model, "it has no tree_roots");
  for (const int64_t root : roots) checked_entry("tree_roots", root, nodes);
  node.require(ir::Relation::at_most, ir::Dim(std::ranges::max(forest.features)) + 1, x->shape()[1],
               "its trees read {} features, but the input has {}");

  const auto vector = [&](const auto& list) {
    return x.with(node.constant(ir::Tensor::of({std::ssize(list)}, list)));
  };
  Value* start = node.broadcast(vector(roots), {x->shape()[0], std::ssize(roots)});
  const Term ends(node, counted_loop(node, forest.depth(), start, [&](Body& body, Value*, Value* places) {
                    return std::vector{descend(body, forest, {body.builder(), body.capture(x)}, places)};
                  })[0]);
  const auto of_leaves = [&](Value* table) {
    return node.add(Op::gather, {table, ends - static_cast<double>(nodes)}, ir::AxisAttrs{0});
  };
  Value* places = of_leaves(vector(owners));
  Value* shares = of_leaves(vector(weights).cast(x->dtype()));
  const auto scatter = [&](Value* into, ir::ScatterMode mode) {
    return x.with(node.add(Op::scatter_elements, {into, places, shares}, ir::ScatterAttrs{1, mode}));
  };
  // 0 is the mean, 1 the sum, 2 the least and 3 the greatest. A target that no leaf names is 0.
  const int64_t aggregate = checked_entry("aggregate_function", node.integer("aggregate_function", 1), 4);
  Value* zeros = node.broadcast(x.like(0), {x->shape()[0], targets});
  const Term scores = aggregate < 2 ? scatter(zeros, ir::ScatterMode::add) /
                                          (aggregate == 0 ? static_cast<double>(roots.size()) : 1)
                                    : scatter(scatter(zeros, ir::ScatterMode::replace),
                                              aggregate == 2 ? ir::ScatterMode::min : ir::ScatterMode::max);
  return transformed_scores(node, scores).cast(node.input(0)->dtype());
}

constexpr Operator kClassicalOperators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", 2, array_feature_extractor},
    {"ai.onnx.ml.Binarizer", 1, binarizer},
    {"ai.onnx.ml.TreeEnsemble", 1, tree_ensemble},
};

}  // namespace

Family classical_operators() { return kClassicalOperators; }

}  // namespace sprat::onnx
