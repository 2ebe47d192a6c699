// The bias, residual and activation behind a product or a convolution.
#pragma once

#include <functional>
#include <optional>

#include "backends/cpu/fusion.h"
#include "backends/cpu/lowering.h"

namespace sprat::cpu {

bool takes_epilogue(const ir::Node& node);

/// The nodes behind `head` that its kernel can take over.
struct EpilogueNodes {
  explicit EpilogueNodes(const ir::Node* head);

  /// Takes in the user of the result so far, if the kernel can.
  bool extend(const ir::Node* next);

  const ir::Value* result;
  /// One value a column.
  const ir::Value* bias = nullptr;
  const ir::Value* residual = nullptr;
  Epilogue settings;
};

/// An epilogue with its sizes known. Either view may be absent.
struct BoundEpilogue {
  /// The residual of `settings` is not set yet.
  Epilogue settings;
  /// Dense, and readable to the end of a panel.
  View bias;
  /// Rows and columns, like the result.
  View residual;

  /// For a block of the result, given where the residual starts in this run.
  Epilogue at(const float* residual_start, int64_t row, int64_t column) const;
};

using BindHead = std::function<View(Binder&, const Ints& shape, const BoundEpilogue&)>;

/// Joins the head of a group, whose result is dense, to the rest of it.
BindFunction with_epilogue(Lowering& lowering, const Group& group, BindHead head);

}  // namespace sprat::cpu
