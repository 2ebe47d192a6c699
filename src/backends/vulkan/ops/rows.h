// Work along one axis, which rows.comp and scan.comp see as the columns.
#pragma once

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {

/// Views a tensor as rows, each of all the elements along some of its axes.
class RowsAlong {
 public:
  RowsAlong(const Ints& shape, const Ints& axes);

  /// It has the other axes, and then the row. The view broadcasts to the shape, and is copied if it must be.
  View rows_of(Binder& binder, const View& view) const;
  /// A new tensor of the shape, whose rows need no copy.
  View allocate(Binder& binder, DType dtype) const;

 private:
  Ints shape_;
  Ints order_;
  Ints rows_shape_;
  bool are_neighbours_ = true;
};

/// The parameters of rows.comp.
struct RowWork {
  std::string_view name;
  uint32_t operation = code::kAdd;
  bool variant = false;
  float number = 1;
  /// The result, the input, and perhaps the addend and the scale.
  Views operands;
  /// See Launch.
  uint32_t ragged = 0;
};

void emit_rows(Binder& binder, const RowWork& work);

}  // namespace sprat::vulkan
