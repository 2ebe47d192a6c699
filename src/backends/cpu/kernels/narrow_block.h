// What the kernels for weights of fewer than 32 bits are given. weight_layout.h describes the layouts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {

/// In the layouts of bytes and of nibbles, the depth is padded with zeros to a multiple of this.
inline constexpr int64_t kDepthUnit = 8;
/// A line of a panel has one word for each column.
inline constexpr int64_t kLineBytes = kPanel * sizeof(uint32_t);

enum class Output : uint8_t { sums, floats, bytes, dequantized_bytes };

/// output = epilogue(sum * scale + bias), with two roundings on every instruction set. Bytes are that value
/// quantised; Output::sums are the int32 sums themselves.
struct Finishing {
  const float* scales = nullptr;
  /// 1, or 0 for one scale.
  int64_t scale_step = 0;
  const float* bias = nullptr;
  Epilogue epilogue;

  Output type = Output::floats;
  ByteScale bytes;
  /// For Output::dequantized_bytes, which are floats.
  float second_step = 1;
  std::byte* output = nullptr;
  int64_t output_stride = 0;
};

enum class Encoding : uint8_t { halves, bfloats, bytes, nibbles };

/// weight = (integer - zero point) * scale, where each run of `size` along the depth has its own two.
/// Both tables are [panel][block][kPanel].
struct BlockScales {
  int64_t size = 0;
  int64_t count = 0;
  /// Halves, or else floats.
  const std::byte* scales = nullptr;
  bool halves = false;
  /// As the model has them, and one for all unless `many_zero_points`.
  const uint8_t* zero_points = nullptr;
  bool many_zero_points = false;
  /// (zero point ^ flip) - excess is what a weight of 0 is stored as, read as unsigned.
  uint32_t flip = 0;
  uint32_t excess = 0;
};

/// So many activations share a scale when they are rounded to 8 bits.
inline constexpr int64_t kRoundedRun = 32;

struct RoundedRun {
  int8_t steps[kRoundedRun];
  float scale;
  /// Of the values that the steps stand for.
  float sum;
};

/// A product with packed, narrow weights. Its columns start at a panel.
struct NarrowBlock {
  int64_t rows = 0;
  int64_t columns = 0;

  /// As in ProductBlock, but both tables are always there. Nothing may be read from `a_end` on.
  const void* a = nullptr;
  const void* a_end = nullptr;
  const int64_t* row_offsets = nullptr;
  const int64_t* segment_offsets = nullptr;
  int64_t segments = 1;
  int64_t depth = 0;

  Encoding encoding = Encoding::bytes;
  const std::byte* b = nullptr;
  int64_t panel_bytes = 0;
  /// The panels that come next, to be fetched from memory meanwhile.
  const std::byte* next_b = nullptr;

  // Where `a` is of bytes.
  bool signed_a = false;
  int32_t a_zero_point = 0;
  /// Null if packing has made them all 0.
  const uint8_t* b_zero_points = nullptr;
  int64_t b_zero_point_step = 0;
  /// Whether the weights were signed before they were packed, as their zero points still are.
  bool signed_b = false;

  // Where it is not. Then there are no scales in `finishing`, and the output is of floats.
  BlockScales blocks;

  Finishing finishing;
};

}  // namespace sprat::cpu
