// Finding attention around a softmax, without changing the graph.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

/// Something done to the scores: a reshape of their batch axes, a mul or div by a positive scalar, or a
/// mask by add, sub or select.
struct ScoreStep {
  const ir::Node* node = nullptr;
  /// Which of its operands the scores are.
  size_t operand = 0;
  /// For a mul or div.
  double factor = 1;
};

struct AttentionMatch {
  /// Of q and k.
  const ir::Node* product = nullptr;
  /// In running order. Only a reshape can be behind the softmax.
  std::vector<ScoreStep> steps;
  /// The softmax and its guard against NaN.
  std::vector<const ir::Node*> others;
  bool zero_nan_weights = false;
  /// Of the weights and v. Nothing else reads any result between the two products.
  ir::Node* weighted_sum = nullptr;
};

std::optional<AttentionMatch> match_attention(const ir::Node* softmax);

}  // namespace sprat::passes
