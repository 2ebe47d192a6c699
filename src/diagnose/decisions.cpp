#include "diagnose/decisions.h"

#include <algorithm>
#include <cmath>

#include "diagnose/disturbance.h"
#include "diagnose/running.h"

namespace sprat::diagnose {
namespace {

// A near tie goes either way in about half of them, so this many miss one in millions.
constexpr int kDraws = 24;

bool rounds_to_whole(const std::string& type) {
  return type == "Round" || type == "Floor" || type == "Ceil" || type == "Sign" || type == "Cast";
}

}  // namespace

Decisions::Decisions(const Dataflow& flow, const Tensors& truth, double tolerance, bool narrow_floats)
    : flow_(flow), truth_(truth), tolerance_(tolerance) {
  for (const size_t position : flow.working_nodes()) {
    const Decision kind = classify(position, narrow_floats);
    if (kind == Decision::none) continue;
    kinds_[position] = kind;
    const onnx::OutlineNode& node = flow.node(position);
    for (const std::string& name : node.writes) {
      if (truth.contains(name)) results_.insert(name);
    }
    // Kernels fuse a dynamic quantise with its reader, and any other with what comes before.
    for (const std::string& name : node.op_type == "DynamicQuantizeLinear" ? node.reads : node.writes) {
      if (flow.is_computed_from_data(name) && truth.contains(name)) sync_points_.insert(name);
    }
  }
}

Decision Decisions::classify(size_t node, bool narrow_floats) const {
  const onnx::OutlineNode& outline = flow_.node(node);
  const std::string& type = outline.op_type;
  if (!flow_.is_computed_from_data(outline.writes[0])) return Decision::none;
  if (flow_.is_quantized(outline.writes[0]) || type == "DynamicQuantizeLinear") return Decision::quantize;
  // Whether a number is NaN does not hang on its last bit.
  if (type == "IsNaN" || type == "IsInf") return Decision::none;
  const auto is_inexact = [&](const std::string& name) {
    return truth_.contains(name) && is_float(truth_.at(name).dtype()) &&
           (narrow_floats ? flow_.dependence(name) == Dependence::data : flow_.is_computed_from_data(name));
  };
  const auto is_whole = [&](const std::string& name) {
    return truth_.contains(name) && !is_float(truth_.at(name).dtype());
  };
  const bool leaps = (rounds_to_whole(type) && type != "Cast") || type == "Hardmax" ||
                     std::ranges::any_of(outline.writes, is_whole);
  return leaps && std::ranges::any_of(outline.reads, is_inexact) ? Decision::leap : Decision::none;
}

Decision Decisions::of(size_t node) const {
  const auto found = kinds_.find(node);
  return found == kinds_.end() ? Decision::none : found->second;
}

Decisions::Spread Decisions::spread_of(size_t node, const std::string& tensor) const {
  const ir::Tensor& expected = truth_.at(tensor);
  Spread spread;
  for (int64_t i = 0, size = expected.size(); i < size; ++i) spread.low.push_back(expected.number_at(i));
  spread.high = spread.low;
  const onnx::Excerpt piece = flow_.cut({node}, {tensor}, {}, truth_);
  const onnx::Source source = flow_.outline().view(piece);
  for (int draw = 0; draw < kDraws; ++draw) {
    Tensors inputs;
    for (const auto& [name, type] : piece.inputs)
      inputs.emplace(
          name, within_tolerance(truth_.at(name), tolerance_, draw * piece.inputs.size() + inputs.size()));
    const ir::Tensor result = run_once({.source = source}, reference_options({}), inputs).at(tensor);
    spread.changes_shape |= result.shape() != expected.shape();
    for (int64_t i = 0; result.shape() == expected.shape() && i < std::ssize(spread.low); ++i) {
      spread.low[i] = std::min(spread.low[i], result.number_at(i));
      spread.high[i] = std::max(spread.high[i], result.number_at(i));
    }
  }
  return spread;
}

bool Decisions::is_near_tie(const std::string& tensor, const ir::Tensor& actual) const {
  const std::optional<size_t> node = flow_.writer_of(tensor);
  if (!node || of(*node) != Decision::leap) return false;
  const std::string& type = flow_.node(*node).op_type;
  const ir::Tensor& expected = truth_.at(tensor);
  // The values of a TopK, say, do not leap as its indices do.
  if (is_float(expected.dtype()) && !rounds_to_whole(type) && type != "Hardmax") return false;
  if (!spreads_.contains(tensor)) spreads_.emplace(tensor, spread_of(*node, tensor));
  const Spread& spread = spreads_.at(tensor);
  if (spread.changes_shape || actual.shape() != expected.shape()) return spread.changes_shape;
  for (int64_t i = 0; i < std::ssize(spread.low); ++i) {
    const double value = actual.number_at(i);
    const double slack = is_float(actual.dtype()) && std::isfinite(value) ? tolerance_ * std::abs(value) : 0;
    const bool is_within = spread.low[i] - slack <= value && value <= spread.high[i] + slack;
    // An index may be any of the rivals', of which the draws have seen only some.
    const bool has_rivals = !rounds_to_whole(type) && spread.low[i] < spread.high[i];
    if (!is_within && !has_rivals && !(std::isnan(value) && std::isnan(spread.low[i]))) return false;
  }
  return true;
}

}  // namespace sprat::diagnose
