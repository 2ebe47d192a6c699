// What the rules of type inference share.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace sprat::ir {

/// The node whose types are being inferred. A failed check throws without the origin, which infer() adds.
struct Inference {
  Op op;
  std::span<Value* const> operands;
  const Attributes& attributes;
  std::span<const Graph> regions;
  std::vector<Requirement> requirements;

  template <class Attrs>
  const Attrs& attrs() const {
    return std::get<Attrs>(attributes);
  }
  const TensorType& type(size_t operand) const { return operands[operand]->type(); }

  template <class... Parts>
  static void check(bool holds, const Parts&... complaint) {
    if (!holds) fail(ErrorCode::invalid_model, complaint...);
  }
  void takes(size_t least, size_t most) const;
  void takes(size_t count) const { takes(count, count); }
  /// The element type of all operands from `first` on.
  DType common_dtype(size_t first = 0) const;
  static void check_float(DType dtype);
  static void check_number(DType dtype);
  static void check_axis(int64_t axis, const TensorType& type);
  static void check_same_rank(const TensorType& a, const TensorType& b);
  static void check_zero_point(DType zero_point, DType data);
  static void check_bytes_with_zero_point(const TensorType& x, const TensorType& zero_point);
  static void check_rank_from(int64_t least, const TensorType& x);
  static void check_entries(std::string_view list, size_t entries, int64_t axes);

  // A complaint has a `{}` for each side in turn.
  void require(Relation relation, const Dim& left, const Dim& right, std::string complaint);
  /// Requires that they are equal, and gives the simpler.
  Dim same(const Dim& a, const Dim& b, std::string complaint);
  /// Requires that they broadcast, and gives the result.
  Dim broadcast_sizes(const Dim& a, const Dim& b, int64_t axis);
};

TensorType infer_reshape(Inference& node);
TensorType infer_broadcast(Inference& node);
TensorType infer_transpose(Inference& node);
TensorType infer_slice(Inference& node);
TensorType infer_concat(Inference& node);
TensorType infer_pad(Inference& node);
TensorType infer_gather(Inference& node);
TensorType infer_gather_elements(Inference& node);
TensorType infer_gather_nd(Inference& node);
TensorType infer_scatter_elements(Inference& node);
TensorType infer_scatter_nd(Inference& node);

TensorType infer_elementwise(Inference& node);
TensorType infer_reduce(Inference& node);
TensorType infer_arg_reduce(Inference& node);
TensorType infer_cumsum(Inference& node);
TensorType infer_dynamic_parameter(Inference& node);
TensorType infer_matmul(Inference& node);
TensorType infer_integer_matmul(Inference& node);
TensorType infer_lstm(Inference& node);
TensorType infer_softmax(Inference& node);
TensorType infer_normalize(Inference& node);
TensorType infer_attention(Inference& node);

TensorType infer_conv(Inference& node);
TensorType infer_integer_conv(Inference& node);
TensorType infer_pool(Inference& node);

}  // namespace sprat::ir
