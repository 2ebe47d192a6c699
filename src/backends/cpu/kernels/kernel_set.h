// The one list of kernels. Each is written once, in generic/, and compiled once for each instruction
// set, in isa/. A kernel runs on one thread, and its result for an element never depends on how the work
// around that element was split. Strides count elements. Pointers need only a float's alignment.
// Once the thread's signal is due, a kernel with long work may return with it undone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sprat::cpu {

/// Packed weights are panels of this many output channels, [panel][depth][kPanel], on every instruction set.
inline constexpr int64_t kPanel = 16;

enum class Activation : uint8_t { none, clamp, gelu, gelu_tanh, silu, hard_swish, sigmoid, tanh };

/// What happens to a result while it is still in a register or the first cache.
struct Epilogue {
  Activation activation = Activation::none;
  float low = 0;
  float high = 0;
  /// Added before the activation, or after it.
  const float* residual = nullptr;
  int64_t residual_stride = 0;
  bool residual_last = false;
};

/// c = epilogue(bias + a @ b). Each sum runs in the order of the depth, whatever the tile.
struct ProductBlock {
  int64_t rows = 0;
  int64_t columns = 0;

  /// Row r starts at `a + row_offsets[r]`, or without that table at `a + r * a_stride`. It is made of
  /// `segments` runs of `depth` elements, which start at `segment_offsets` if there is such a table. That is
  /// how a convolution reads its windows in place.
  const float* a = nullptr;
  int64_t a_stride = 0;
  const int64_t* row_offsets = nullptr;
  const int64_t* segment_offsets = nullptr;
  int64_t segments = 1;
  int64_t depth = 0;

  /// b(k, n) is at `k * b_stride + n / kPanel * panel_stride + n % kPanel`. Like the bias, it is readable
  /// to the end of the last panel.
  const float* b = nullptr;
  int64_t b_stride = kPanel;
  int64_t panel_stride = 0;
  /// The block of `b` that comes next, to be fetched from memory meanwhile; and its panel_stride, if another.
  int64_t next_panel_stride = 0;
  const float* next_b = nullptr;
  const float* bias = nullptr;

  float* c = nullptr;
  int64_t c_stride = 0;
  /// Starts from `c` and not from the bias.
  bool accumulate = false;
  /// Each element of `a` and `b` is two int16, and each of `c` an int32. There is no bias or epilogue.
  bool in_pairs = false;
  Epilogue epilogue;
};

/// One output row of a channels-last depthwise convolution, or of one whose groups are narrow.
struct DepthwiseRow {
  /// The `window_rows` input rows that lie inside the picture, and the first one's row of the weights,
  /// which are [channel of a group][window row][window column][channels rounded up to kPanel].
  const float* const* inputs = nullptr;
  const float* weights = nullptr;
  const float* bias = nullptr;
  int64_t window_rows = 0;
  /// For input that is not in the nearest caches.
  bool fetches_ahead = true;

  int64_t window_width = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
  int64_t input_width = 0;
  int64_t output_width = 0;
  int64_t channels = 0;
  /// Channels in and out of each group: 1; or 4 or 8, with a window 3 wide, no dilation and a stride up to 2.
  int64_t group_width = 1;
  int64_t group_weight_stride = 0;

  float* output = nullptr;
  Epilogue epilogue;
};

/// The input of one tile of a 3 x 3 convolution. What lies outside the dense, channels-last picture is zero.
struct WinogradTile {
  const float* picture = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t top = 0;
  int64_t left = 0;
};

/// A run of filters of one tile, which starts at a panel.
struct WinogradOutput {
  const float* points = nullptr;
  int64_t point_stride = 0;
  int64_t filters = 0;
  /// [panel][point][channel][kPanel]
  const float* weights = nullptr;
  const float* bias = nullptr;

  /// The tile's first pixel, and how much of the tile exists.
  float* output = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t output_width = 0;
  int64_t pixel_stride = 0;
  Epilogue epilogue;
};

/// A tile with a side of n pixels has (n + 2) * (n + 2) points.
struct WinogradKernels {
  /// From [channel][tap][kPanel] to [point][channel][kPanel].
  void (*filters)(const float* taps, int64_t channels, float* points, int64_t point_stride);
  /// To [point][channels rounded up to kPanel].
  void (*input)(const WinogradTile&, float* points);
  void (*output)(const WinogradTile&, const WinogradOutput&);
};

/// A run of filters of one tile of a sequence; see line_transform.h.
struct LineOutput {
  const float* points = nullptr;
  int64_t point_stride = 0;
  const float* bias = nullptr;
  float* output = nullptr;
  int64_t output_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  Epilogue epilogue;
};

/// A run of queries of one head, against all its keys.
struct AttentionBlock {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;

  const float* q = nullptr;
  int64_t q_stride = 0;
  /// [keys][depth], dense for `attend`.
  const float* k = nullptr;
  int64_t k_stride = 0;
  /// [value_depth][keys] for `attend`, and [keys][value_depth] for `attend_rows`.
  const float* v = nullptr;
  int64_t v_stride = 0;
  /// [queries][keys], or null.
  const float* mask = nullptr;
  int64_t mask_stride = 0;
  float scale = 1;
  bool zero_nan_weights = false;

  float* output = nullptr;
  int64_t output_stride = 0;
  /// (depth + value_depth + kKeyBlock) * tile_columns floats.
  float* scratch = nullptr;
};

/// So few rows or queries do not repay packing what they are multiplied by.
inline constexpr int64_t kFewRows = 4;
/// The most keys whose scores exist at once: few enough to stay in the nearest caches.
inline constexpr int64_t kKeyBlock = 256;
/// A fraction of a millisecond's work, after which attention asks for the signal.
inline constexpr int64_t kKeysBetweenPolls = 4 * kKeyBlock;

/// Dense rows. Scale and bias are as long as a row, or null.
struct NormalizeRows {
  const float* input = nullptr;
  const float* scale = nullptr;
  const float* bias = nullptr;
  float* output = nullptr;
  int64_t rows = 0;
  int64_t length = 0;
  float epsilon = 0;
  bool rms = false;
};

enum class Fold : uint8_t { sum, product, min, max };

/// output[c] = fold(input[c + i * strides[0] + j * strides[1] + k * strides[2]]) / divisor
struct FoldColumns {
  Fold fold = Fold::sum;
  const float* input = nullptr;
  int64_t counts[3] = {1, 1, 1};
  int64_t strides[3] = {};
  float divisor = 1;
  float* output = nullptr;
  int64_t columns = 0;
};

struct KernelSet;

/// An elementwise operator over a block, of any element type.
struct MapBlock {
  struct Operand {
    const void* data = nullptr;
    int64_t row_stride = 0;
    /// 1, or 0 for one value a row.
    int64_t step = 1;
  };
  Operand inputs[3];
  /// Dense. It may be a dense input of the same element size.
  void* output = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  float low = 0;
  float high = 0;
  /// For a loop that leaves its usual case to a vector kernel.
  const KernelSet* kernels = nullptr;
};
using MapKernel = void (*)(const MapBlock&);

struct MapKernels {
  MapKernel abs, neg, sign, floor, ceil, round, sqrt, exp, log, sin, cos, tanh, erf, sigmoid, clamp;
  MapKernel gelu, gelu_tanh, silu, hard_swish;
  MapKernel add, sub, mul, div, min, max;
  MapKernel from_halves, to_halves;
};

/// value = (byte - zero_point) * step
struct ByteScale {
  float step = 1;
  int32_t zero_point = 0;
  bool is_signed = false;
};

/// output = quantize(clamp(dequantize(a) + dequantize(b)))
struct ByteSum {
  const uint8_t* a = nullptr;
  const uint8_t* b = nullptr;
  uint8_t* output = nullptr;
  int64_t count = 0;
  ByteScale a_scale;
  ByteScale b_scale;
  ByteScale result;
  float low = 0;
  float high = 0;
};

// See narrow_block.h.
struct Finishing;
struct NarrowBlock;
struct RoundedRun;
using NarrowKernel = void (*)(const NarrowBlock&);

/// The products for which a processor may have instructions beyond its level. Null for one that it has not.
struct DotKernels {
  NarrowKernel bytes = nullptr;
  /// For activations as RoundedRun.
  NarrowKernel nibbles = nullptr;
  NarrowKernel bfloats = nullptr;
};

struct KernelSet {
  const char* name;
  /// The tile that a product keeps in registers. Blocks are best cut at its multiples.
  int64_t tile_rows;
  int64_t tile_columns;

  void (*multiply)(const ProductBlock&);
  /// For up to kFewRows dense rows, with b(k, n) at `k + n * b_stride`. It does not accumulate. `next_b` has
  /// a row for each column, `panel_stride` apart.
  void (*dot)(const ProductBlock&);
  /// For floats with weights of any encoding.
  NarrowKernel multiply_expanded;
  DotKernels dots;
  void (*round_runs)(const float* x, int64_t runs, RoundedRun* result);
  /// Overwrites the dense `sums`.
  void (*finish)(float* sums, int64_t rows, int64_t columns, const Finishing&);
  void (*quantize)(const float* x, int64_t count, ByteScale scale, uint8_t* y);
  void (*dequantize)(const uint8_t* x, int64_t count, ByteScale scale, float* y);
  void (*add_bytes)(const ByteSum&);
  /// Writes the lowest and the highest of the elements and 0. One is NaN if any element is.
  void (*find_range)(const float* x, int64_t count, float* range);
  void (*depthwise)(const DepthwiseRow&);
  WinogradKernels winograd2;
  WinogradKernels winograd4;
  /// From kLinePoints pixels, of which those in the padding are null.
  void (*line_input)(const float* const* pixels, int64_t channels, float* points, int64_t point_stride);
  /// False, with the work undone, if a sum is not finite.
  bool (*line_output)(const LineOutput&);
  void (*attend)(const AttentionBlock&);
  /// For up to kFewRows queries, and a value_depth that is a multiple of kPanel.
  void (*attend_rows)(const AttentionBlock&);
  void (*normalize)(const NormalizeRows&);
  void (*softmax)(const float* input, float* output, int64_t rows, int64_t length, bool logarithm);
  void (*fold_rows)(Fold fold, const float* input, int64_t rows, int64_t length, float divisor,
                    float* output);
  void (*fold_columns)(const FoldColumns&);
  /// to[c][r] = from[r][c], for elements of four bytes at any alignment.
  void (*transpose)(const void* from, int64_t from_stride, int64_t rows, int64_t columns, void* to,
                    int64_t to_stride);
  MapKernels map;
  /// Does nothing but multiply and add, `rounds` times, and returns the count of operations.
  int64_t (*spin)(int64_t rounds);

  const WinogradKernels& winograd_for(int64_t side) const { return side == 2 ? winograd2 : winograd4; }
};

/// `set` under another name, with those of `dots` that are not null.
KernelSet extended(KernelSet set, const char* name, const DotKernels& dots);

/// Those that this processor can run, the best last.
std::vector<const KernelSet*> runnable_kernels();

/// The best that this processor can run and that SPRAT_MAX_ISA allows.
const KernelSet& best_kernels();

}  // namespace sprat::cpu
