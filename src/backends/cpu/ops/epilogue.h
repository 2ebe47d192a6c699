// The bias, residual and activation behind a product or a convolution; and where it works on integers, the
// scale before them and the quantise after.
#pragma once

#include <functional>
#include <optional>

#include "backends/cpu/fusion.h"
#include "backends/cpu/kernels/narrow_block.h"
#include "backends/cpu/lowering.h"

namespace sprat::cpu {

bool takes_epilogue(const ir::Node& node);

/// The nodes behind `head` that its kernel can take over.
struct EpilogueNodes {
  explicit EpilogueNodes(const ir::Node* head);

  /// Takes in the user of the result so far, if the kernel can.
  bool extend(const ir::Node* next);

  const ir::Value* result;
  /// Whether the head's kernel has a Finishing, and so can scale and quantise.
  bool finishes;
  /// One value, or one a column.
  const ir::Value* scale = nullptr;
  const ir::Node* quantize = nullptr;
  /// Behind that, for a depthwise convolution to read.
  const ir::Node* dequantize = nullptr;
  /// One value a column.
  const ir::Value* bias = nullptr;
  const ir::Value* residual = nullptr;
  Epilogue settings;
};

/// An epilogue with its sizes known. Any view may be absent.
struct BoundEpilogue {
  /// The residual of `settings` is not set yet.
  Epilogue settings;
  /// Dense, and readable to the end of a panel.
  View bias;
  /// Rows and columns, like the result.
  View residual;
  View scale;
  /// Of the quantise.
  View step;
  View zero_point;
  /// Of the dequantise.
  View second_step;
  /// Of the result.
  DType dtype = DType::f32;

  /// The views above, and then `result`.
  std::vector<View> operands(const View& result) const {
    return {bias, residual, scale, step, zero_point, second_step, result};
  }
  static constexpr int64_t kOperands = 7;
  /// For a block of a result with so many columns, in a call whose operands start with those.
  Finishing finishing(const Frame& frame, int64_t columns, int64_t row, int64_t column) const;

  /// For a block of the result, given where the residual starts in this run.
  Epilogue at(const float* residual_start, int64_t row, int64_t column) const;
};

using BindHead = std::function<View(Binder&, const Ints& shape, const BoundEpilogue&)>;

/// Joins the head of a group, whose result is dense, to the rest of it.
BindFunction with_epilogue(Lowering& lowering, const Group& group, BindHead head);

}  // namespace sprat::cpu
