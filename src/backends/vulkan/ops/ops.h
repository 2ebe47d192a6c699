// Each function adds the dispatches that compute a result with elements, and says where that will lie.
#pragma once

#include <optional>
#include <vector>

#include "backends/vulkan/plan/binder.h"

namespace sprat::vulkan {

inline constexpr int64_t kMostTaps = 8192;
inline constexpr int64_t kLongestTuple = 4;

/// A product or a convolution, with what it has taken over. Null is for what it lacks.
struct FusedProduct {
  const ir::Node* head = nullptr;
  const ir::Value* a = nullptr;
  const ir::Value* b = nullptr;
  /// With these the operands are integers, and so are the sums.
  const ir::Value* a_zero = nullptr;
  const ir::Value* b_zero = nullptr;

  // The epilogue, in its order. The first two vary only by channel.
  const ir::Value* scale = nullptr;
  const ir::Value* bias = nullptr;
  const ir::Value* residual = nullptr;
  const ir::Node* activation = nullptr;
  bool residual_is_last = false;
  const ir::Node* quantize = nullptr;
};

/// One node, or several that are fused. The last gives the result.
struct Step {
  std::vector<const ir::Node*> nodes;
  std::optional<FusedProduct> product;
  ir::Origin origin;
  ir::Dim flops;
};

View bind_step(Binder& binder, const Step& step);

// layout.cpp
View bind_layout(Binder& binder, const ir::Node& node, const Ints& shape);
/// The shapes are equal. So are the types, unless both are floats.
void emit_copy(Binder& binder, const View& from, const View& to);
View dense_copy(Binder& binder, const View& view);
/// As unsigned integers, which move without a change; a 64-bit element is two along a new last axis.
View as_bits(View view);

// elementwise.cpp
View bind_chain(Binder& binder, std::span<const ir::Node* const> nodes, const Ints& shape);
View bind_iota(Binder& binder, const Ints& shape);
/// 8-bit integers less their zero points, as int16.
View centred(Binder& binder, const View& x, const View& zero_point);
/// A constant that a kernel takes as a parameter.
bool is_number(const ir::Value* value);
bool is_activation(ir::Op op);
bool divides_integers(const ir::Node& node);
uint32_t code_of(const ir::Node& elementwise);

// indexing.cpp
View bind_indexing(Binder& binder, const ir::Node& node, const Ints& shape);
/// Makes the run fail if an index is outside that axis; or with no axis, if a value is zero.
void emit_check(Binder& binder, View values, std::optional<int64_t> axis = {}, int64_t axis_size = 0);

// rows.cpp and reduce.cpp
View bind_softmax(Binder& binder, const ir::Node& node);
View bind_normalize(Binder& binder, const ir::Node& node);
View bind_reduce(Binder& binder, const ir::Node& node, const Ints& shape);
View bind_cumsum(Binder& binder, const ir::Node& node);

View bind_matmul(Binder& binder, const FusedProduct& fused, const ir::Value* result);
View bind_conv(Binder& binder, const FusedProduct& fused, const ir::Value* result);
View bind_pool(Binder& binder, const ir::Node& node, const Ints& shape);
View bind_attention(Binder& binder, const ir::Node& node, const Ints& shape);
View bind_lstm(Binder& binder, const ir::Node& node, const Ints& shape);

}  // namespace sprat::vulkan
