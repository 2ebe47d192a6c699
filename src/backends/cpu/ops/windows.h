// A convolution as a product with a row for each output pixel. A row is not gathered into a buffer: it is
// a list of segments of the input, and where taps are adjacent a whole row of the window is one segment.
#pragma once

#include "backends/cpu/ops/blocking.h"
#include "backends/cpu/ops/conv.h"

namespace sprat::cpu {

struct Windows {
  /// `input` is channels-last, and has its margin already.
  Windows(const View& input, std::span<const Slide> slides, int64_t groups);

  void list_rows(Blocking::Rows rows, int64_t* offsets) const;

  /// The first element of each output pixel's window.
  View corners;
  Ints segment_offsets;
  /// Of a segment.
  int64_t depth;
};

/// Calls `emit(convolution, its input within a margin of `fill`, its result)` for parts that make up the
/// whole.
using EmitPadded = std::function<void(const Convolution&, const View& input, const View& result)>;
void emit_with_margins(Binder& binder, const Convolution& conv, const View& fill, const View& result,
                       const EmitPadded& emit);

/// So that each group's bias is readable to the end of a panel.
View bias_by_group(Binder& binder, const View& bias, int64_t groups, int64_t filters);

}  // namespace sprat::cpu
