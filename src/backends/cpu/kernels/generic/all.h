// Every kernel, for the vector type of the file that includes this. See vector.h.
#pragma once

#include "backends/cpu/kernels/generic/attention.h"
#include "backends/cpu/kernels/generic/attention_rows.h"
#include "backends/cpu/kernels/generic/depthwise.h"
#include "backends/cpu/kernels/generic/dot.h"
#include "backends/cpu/kernels/generic/exact_bytes.h"
#include "backends/cpu/kernels/generic/fold.h"
#include "backends/cpu/kernels/generic/map.h"
#include "backends/cpu/kernels/generic/product.h"
#include "backends/cpu/kernels/generic/product_expanded.h"
#include "backends/cpu/kernels/generic/product_of_nibbles.h"
#include "backends/cpu/kernels/generic/rowwise.h"
#include "backends/cpu/kernels/generic/transpose.h"
#include "backends/cpu/kernels/generic/winograd.h"
#include "backends/cpu/kernels/generic/winograd_line.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {
namespace {

constexpr KernelSet make_kernel_set(const char* name) {
  return {.name = name,
          .tile_rows = kTileRows,
          .tile_columns = kTileVectors * kLanes,
          .multiply = multiply,
          .dot = dot,
          .multiply_expanded = multiply_expanded,
          .dots = {.bytes = multiply_bytes_exactly, .nibbles = multiply_nibbles<NibblesInShorts>},
          .round_runs = round_runs,
          .finish = finish_floats,
          .quantize = quantize,
          .dequantize = dequantize,
          .add_bytes = add_bytes,
          .find_range = find_range,
          .depthwise = depthwise,
          .winograd2 = kWinogradKernels<2>,
          .winograd4 = kWinogradKernels<4>,
          .line_input = line_input,
          .line_output = line_output,
          .attend = attend,
          .attend_rows = attend_rows,
          .normalize = normalize,
          .softmax = softmax,
          .fold_rows = fold_rows,
          .fold_columns = fold_columns,
          .transpose = transpose,
          .map = kMapKernels,
          .spin = spin};
}

}  // namespace
}  // namespace sprat::cpu
