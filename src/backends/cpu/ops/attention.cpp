// Attention reads its operands through whatever transposes and slices split the heads, and writes its result
// in the order in which its user merges them.
#include <cstring>
#include <numeric>

#include "backend/statistics.h"
#include "backends/cpu/copy.h"
#include "backends/cpu/ops/ops.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

enum Operand : uint8_t { kQ, kK, kV, kMask, kResult, kScratch };

// With more keys, the rows of the transposed values lie in many huge pages. A transpose that touched them
// all for the first time would be deaf to the signal while the system clears them, so each is touched first.
constexpr int64_t kKeysOfSpreadRows = 32768;

class Attention {
 public:
  /// The views are in the order of Operand, with their batch axes broadcast.
  Attention(const KernelSet& kernels, const ir::AttentionAttrs& attrs, std::vector<View> views)
      : kernels_(&kernels), views_(std::move(views)), batch_axes_(views_[kQ].rank() - 2) {
    in_place_ = views_[kQ].shape[batch_axes_] <= kFewRows && views_[kV].shape.back() % kPanel == 0;
    if (in_place_) take_shared_heads_as_queries();
    sizes_ = {.queries = views_[kQ].shape[batch_axes_],
              .keys = views_[kK].shape[batch_axes_],
              .depth = views_[kK].shape.back(),
              .value_depth = views_[kV].shape.back(),
              .q_stride = row_stride(kQ),
              .k_stride = row_stride(kK),
              .mask_stride = views_[kMask].buffer < 0 ? 0 : row_stride(kMask),
              .scale = attrs.scale,
              .zero_nan_weights = attrs.zero_nan_weights,
              .output_stride = row_stride(kResult)};
    // An odd number of cache lines, so that neighbouring rows fall into different sets.
    sizes_.v_stride = in_place_ ? row_stride(kV) : round_up(sizes_.keys, kPanel) | kPanel;
    heads_ = views_[kResult].size() / (sizes_.queries * sizes_.value_depth);
  }

  int64_t flops() const {
    return 2 * heads_ * sizes_.queries * sizes_.keys * (sizes_.depth + sizes_.value_depth);
  }

  /// For each thread: which head it holds, that head's keys and values, and the kernel's own.
  int64_t scratch_floats() const {
    if (in_place_) return round_up((sizes_.depth + kKeyBlock) * kFewRows, kPanel);
    return kPanel + key_floats() + sizes_.value_depth * sizes_.v_stride +
           (sizes_.depth + sizes_.value_depth + kKeyBlock) * kernels_->tile_columns;
  }

  void operator()(const Frame& frame) const {
    if (in_place_) return run_in_place(frame);
    backend::statistics().copied_bytes +=
        heads_ * sizes_.keys * (sizes_.depth + sizes_.value_depth) * size_of(DType::f32);
    const auto scratch_of = [&](int thread) { return frame.at(kScratch) + thread * scratch_floats(); };
    const auto head_held_by = [&](int thread) -> int64_t& {
      return *reinterpret_cast<int64_t*>(scratch_of(thread));
    };
    for (int thread = 0; thread < frame.pool().threads(); ++thread) head_held_by(thread) = -1;

    const int64_t tile = kernels_->tile_columns;
    const int64_t tiles = divide_up(sizes_.queries, tile);
    const int64_t cycles = tile * sizes_.keys * (sizes_.depth + sizes_.value_depth + 16) / 16;
    for_ranges(frame.pool(), heads_ * tiles, cycles, [&](int64_t begin, int64_t end, int thread) {
      float* keys = scratch_of(thread) + kPanel;
      float* values = keys + key_floats();
      AttentionBlock block = sizes_;
      block.k = keys;
      block.v = values;
      block.scratch = values + sizes_.value_depth * sizes_.v_stride;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t head = index / tiles;
        const int64_t query = index % tiles * tile;
        if (std::exchange(head_held_by(thread), head) != head)
          gather_head(row_of(frame, kK, head, 0), row_of(frame, kV, head, 0), keys, values);
        if (sizes_.keys > kKeysBetweenPolls && signal_is_due()) return;
        aim(block, frame, head, query, tile);
        kernels_->attend(block);
      }
    });
  }

 private:
  // Heads that have one query each and share their keys then read those once.
  void take_shared_heads_as_queries() {
    const int64_t heads = batch_axes_ - 1;
    if (heads < 0 || views_[kQ].shape[batch_axes_] != 1 || views_[kK].strides[heads] != 0 ||
        views_[kV].strides[heads] != 0) {
      return;
    }
    for (const Operand operand : {kQ, kMask, kResult}) {
      View& view = views_[operand];
      if (view.buffer < 0) continue;
      std::swap(view.shape[heads], view.shape[batch_axes_]);
      std::swap(view.strides[heads], view.strides[batch_axes_]);
    }
    views_[kK].shape[heads] = views_[kV].shape[heads] = 1;
  }

  void run_in_place(const Frame& frame) const {
    const int64_t tiles = divide_up(sizes_.queries, kFewRows);
    const int64_t cycles = sizes_.keys * (sizes_.depth + sizes_.value_depth + 16) / 2;
    for_ranges(frame.pool(), heads_ * tiles, cycles, [&](int64_t begin, int64_t end, int thread) {
      AttentionBlock block = sizes_;
      block.scratch = frame.at(kScratch) + thread * scratch_floats();
      for (int64_t index = begin; index < end; ++index) {
        const int64_t head = index / tiles;
        block.k = row_of(frame, kK, head, 0);
        block.v = row_of(frame, kV, head, 0);
        aim(block, frame, head, index % tiles * kFewRows, kFewRows);
        kernels_->attend_rows(block);
      }
    });
  }

  void aim(AttentionBlock& block, const Frame& frame, int64_t head, int64_t query, int64_t most) const {
    block.queries = std::min(most, sizes_.queries - query);
    block.q = row_of(frame, kQ, head, query);
    block.mask = frame.at(kMask) ? row_of(frame, kMask, head, query) : nullptr;
    block.output = row_of(frame, kResult, head, query);
  }

  float* row_of(const Frame& frame, Operand operand, int64_t head, int64_t row) const {
    return frame.at(operand) + offset_of(views_[operand], batch_axes_, head) + row * row_stride(operand);
  }

  int64_t row_stride(Operand operand) const { return views_[operand].strides[batch_axes_]; }
  int64_t key_floats() const { return round_up(sizes_.keys * sizes_.depth, kPanel); }

  // Where they lie, a head's rows are so far apart that they would crowd into a few sets of the cache.
  void gather_head(const float* k, const float* v, float* keys, float* values) const {
    for (int64_t first = 0; first < sizes_.keys; first += kKeysBetweenPolls) {
      if (first > 0 && signal_is_due()) return;
      const int64_t end = std::min(first + kKeysBetweenPolls, sizes_.keys);
      for (int64_t key = first; key < end && sizes_.depth > 0; ++key) {
        std::memcpy(keys + key * sizes_.depth, k + key * row_stride(kK), sizes_.depth * sizeof(float));
      }
      for (int64_t row = 0; sizes_.keys > kKeysOfSpreadRows && row < sizes_.value_depth; ++row) {
        if (signal_is_due()) return;
        values[row * sizes_.v_stride + end - 1] = 0;
      }
      kernels_->transpose(v + first * row_stride(kV), row_stride(kV), end - first, sizes_.value_depth,
                          values + first, sizes_.v_stride);
    }
  }

  const KernelSet* kernels_;
  std::vector<View> views_;
  int64_t batch_axes_;
  int64_t heads_ = 0;
  /// Keys and values are read where they lie.
  bool in_place_ = false;
  AttentionBlock sizes_;
};

// The order in which the result's axes should lie.
Ints wanted_order(const ir::Value* result) {
  const ir::Node* user = result->only_user();
  if (user != nullptr && user->op() == ir::Op::transpose) {
    const Ints& perm = user->attrs<ir::TransposeAttrs>().perm;
    if (perm.back() == result->rank() - 1) return perm;
  }
  Ints unchanged(result->rank());
  std::iota(unchanged.begin(), unchanged.end(), 0);
  return unchanged;
}

// A stack of matrices with the result's batch axes, whose rows are adjacent elements.
View stacked(Binder& binder, View x, Ints shape, int64_t rows, int64_t columns) {
  if (columns > 1 && (x.strides.back() != 1 || x.shape.back() == 1)) {
    Ints whole_rows = x.shape;
    whole_rows.back() = columns;
    x = binder.dense(x.broadcast(whole_rows));
  }
  shape.end()[-2] = rows;
  shape.back() = columns;
  return x.broadcast(shape);
}

}  // namespace

BindFunction lower_attention(Lowering& lowering, const ir::Node& node) {
  return [inputs = lowering.slots(node.inputs()), attrs = node.attrs<ir::AttentionAttrs>(),
          order = wanted_order(node.output())](Binder& binder, const Ints& shape) {
    const int64_t queries = shape.end()[-2];
    const int64_t keys = binder.view(inputs[kV]).shape.end()[-2];
    const int64_t depth = binder.view(inputs[kK]).shape.back();
    if (keys == 0)
      return emit_padded(binder, {.shape = Ints(shape.size(), 0), .strides = shape}, Ints(shape.size(), 0),
                         shape);
    const auto operand = [&](Operand which, int64_t rows, int64_t columns) {
      return which < inputs.size() ? stacked(binder, binder.view(inputs[which]), shape, rows, columns)
                                   : View();
    };
    std::vector<View> views = {
        operand(kQ, queries, depth), operand(kK, keys, depth), operand(kV, keys, shape.back()),
        operand(kMask, queries, keys),
        binder.allocate(permuted(shape, order)).transposed(inverse_permutation(order))};
    const Attention attention(binder.kernels(), attrs, views);
    views.push_back(binder.allocate({binder.threads(), attention.scratch_floats()}));
    binder.emit("attention", views, attention, attention.flops());
    return views[kResult];
  };
}

}  // namespace sprat::cpu
