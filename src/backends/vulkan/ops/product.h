// What matrix products, convolutions and attention have in common.
#pragma once

#include <optional>

#include "backends/vulkan/ops/window.h"

namespace sprat::vulkan {

/// The operands of epilogue.glsl.
enum ProductSlot : uint8_t { kResult, kA, kB, kBias, kResidual, kScale, kAZero, kBZero };

struct Epilogue {
  uint32_t activation = code::kNone;
  ir::ClampAttrs bounds;
  bool residual_is_last = false;
  float result_scale = 1;
  int64_t result_zero = 0;

  Epilogue() = default;
  explicit Epilogue(const FusedProduct& fused);
  /// Begins a launch's constants and parameters.
  void write(Launch& launch) const;
};

struct Product {
  std::string_view name;
  /// By ProductSlot. All but `a` and `b` have the result's shape.
  Views operands;
  Epilogue epilogue;
  std::optional<Window> window;
  /// Each row of `b` has room for whole quads already.
  bool b_is_packed = false;

  bool is_integer() const { return !is_float(operands[kB].dtype); }
};

/// All the operands but `a` and `b`. `arrange` puts the channels of a view of the result's shape last.
Views epilogue_operands(Binder& binder, const FusedProduct& fused, const View& result,
                        const std::function<View(const View&)>& arrange);

/// The view with dense rows of whole quads: a weight if it is a constant, or else a copy. What repeats along
/// its first `batch_axes` is held once.
View packed_in_quads(Binder& binder, const View& view, int64_t batch_axes);

/// The result is [4 batch axes, 4 row axes, columns], `a` is [batch, rows or pictures, depth], and `b` is
/// [batch, 3 window axes, depth, columns].
void emit_product(Binder& binder, const Product& whole);

/// For the result [batch..., rows, columns], `a` [batch..., rows, depth] and `b` [batch..., depth, columns],
/// whose batch axes broadcast.
void emit_matmul(Binder& binder, Product matmul);

}  // namespace sprat::vulkan
