#include "backends/vulkan/part/support.h"

#include <algorithm>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {
namespace {

using ir::Op;

bool only_moves(Op op) { return op >= Op::reshape && op <= Op::scatter_nd; }

bool is_never_negative(const ir::Value* value) {
  constexpr int64_t kMostLookedAt = 8;  // A load must not read a weight.
  const ir::Tensor* constant = value->constant();
  if (!constant || constant->size() * size_of(constant->dtype()) > kMostLookedAt) return false;
  for (int64_t i = 0; i < constant->size(); ++i) {
    if (constant->number_at(i) < 0) return false;
  }
  return true;
}

std::optional<std::string> refusal_of_window(const ir::Node& node, const ir::Dim& taps) {
  if (node.output()->rank() > 5) return "its window moves along more than 3 axes";
  if (taps.is_constant() && taps.value() > kMostTaps)
    return cat("its window has more than ", kMostTaps, " elements");
  return std::nullopt;
}

}  // namespace

std::optional<std::string> refusal_of(const ir::Node& node) {
  const auto is_double = [](const ir::Value* value) { return value->dtype() == DType::f64; };
  const DType dtype = node.output()->dtype();
  if (!only_moves(node.op()) && (dtype == DType::f64 || std::ranges::any_of(node.inputs(), is_double))) {
    return "it has no float64 arithmetic";
  }
  switch (node.op()) {
    case Op::call: return cat("it has no kernel for ", in_quotes(node.attrs<ir::CallAttrs>().function));
    case Op::quantize:
      if (size_of(dtype) > 2) return "it quantises to at most 16 bits";
      break;
    case Op::pow:
      if (!is_float(dtype) && !is_never_negative(node.input(1)))
        return "it raises integers only to one constant power of 0 or more";
      break;
    case Op::matmul:
      if (!is_float(dtype)) return "it multiplies matrices of floats, or of 8-bit integers with zero points";
      break;
    case Op::conv:
    case Op::integer_conv:
      return refusal_of_window(node, ir::element_count(std::span(node.input(1)->shape()).subspan(2)));
    case Op::pool:
      if (!is_float(dtype) && size_of(dtype) > 2) return "it pools floats, and integers of up to 16 bits";
      return refusal_of_window(node, product(node.attrs<ir::PoolAttrs>().window));
    case Op::scatter_elements:
    case Op::scatter_nd:
      if (node.attrs<ir::ScatterAttrs>().mode != ir::ScatterMode::replace)
        return "it scatters only by replacing, since sums would race";
      if (node.op() == Op::scatter_elements) break;
      [[fallthrough]];
    case Op::gather_nd:
      if (const ir::Dim& length = node.input(1)->shape().back();
          !length.is_constant() || length.value() < 1 || length.value() > kLongestTuple) {
        return cat("it takes tuples of 1 to ", kLongestTuple, " indices");
      }
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace sprat::vulkan
