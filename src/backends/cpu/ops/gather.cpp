// `gather` and `gather_nd`: both copy the runs of elements that tuples of indices pick.
#include <algorithm>
#include <cstring>

#include "backends/cpu/ops/ops.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// The data is [outer][indexed axes...][run], and the result [outer][picks][run].
struct Gather {
  int64_t outer = 0;
  Ints indexed;
  int64_t picks = 0;
  int64_t run_bytes = 0;
  /// Each outer position has its own indices.
  bool batched = false;

  template <class Index>
  void check(const Index* indices) const {
    SignalMeter meter;
    for (int64_t pick = 0; pick < (batched ? outer : 1) * picks; ++pick) {
      meter.add();
      for (const int64_t size : indexed) {
        const int64_t index = *indices++;
        if (index >= -size && index < size) continue;
        fail(ErrorCode::invalid_input, "the index ", index, " is out of range for an axis of size ", size);
      }
    }
  }

  template <class Index>
  void run(const std::byte* data, const Index* indices, std::byte* result, ThreadPool& pool) const {
    check(indices);
    for_ranges(pool, outer * picks, run_bytes / 8 + 8, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin, position = begin / picks, pick = begin % picks; i < end; ++i) {
        const Index* tuple = indices + (batched ? i : pick) * indexed.size();
        int64_t source = position;
        for (const int64_t size : indexed) {
          const int64_t index = *tuple++;
          source = source * size + (index < 0 ? index + size : index);
        }
        if (run_bytes == sizeof(float)) {  // A size that the compiler knows makes the copy one move.
          std::memcpy(result + i * run_bytes, data + source * run_bytes, sizeof(float));
        } else if (run_bytes / 8 > kMostTaskCycles) {
          copy_checking_signal(data + source * run_bytes, run_bytes, result + i * run_bytes);
        } else {
          std::memcpy(result + i * run_bytes, data + source * run_bytes, run_bytes);
        }
        if (++pick == picks) {
          pick = 0;
          ++position;
        }
      }
    });
  }
};

// As a language model's last layer multiplies by its table of embeddings.
bool is_also_packed(const ir::Node& gather) {
  const ir::Value* table = gather.input(0);
  const auto packs_it = [](const ir::Use& use) {
    return use.node != nullptr && use.node->op() == ir::Op::matmul && use.index == 1 &&
           use.node->attrs<ir::MatMulAttrs>().transpose_b;
  };
  return gather.op() == ir::Op::gather && gather.attrs<ir::AxisAttrs>().axis == 0 && table->constant() &&
         table->dtype() == DType::f32 && table->rank() == 2 && std::ranges::any_of(table->uses(), packs_it);
}

// Picks the rows out of the product's panels, so that the table is held only once.
BindFunction lower_packed_gather(Lowering& lowering, const ir::Node& node) {
  const ir::Tensor& table = *node.input(0)->constant();
  const int64_t rows = table.shape()[0];
  const int64_t width = table.shape()[1];
  return [=, picks = lowering.slot(node.input(1)),
          weight = lowering.weights().request(table.reshaped({1, rows, width, 1}), WeightLayout::filters)](
             Binder& binder, const Ints& shape) {
    const View indices = binder.dense(picks);
    View result = binder.allocate(shape);
    const auto run = [=, gather = Gather{.outer = 1, .indexed = {rows}, .picks = indices.size()},
                      panels = binder.weights().floats(weight)](const auto* picked, const Frame& frame) {
      gather.check(picked);
      for_ranges(frame.pool(), gather.picks, 8 * width, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t row = picked[i] < 0 ? picked[i] + rows : picked[i];
          const float* from = panels + row / kPanel * width * kPanel + row % kPanel;
          for (int64_t k = 0; k < width; ++k) frame.at(1)[i * width + k] = from[k * kPanel];
        }
      });
    };
    binder.emit("gather", {indices, result}, [run, wide = indices.dtype == DType::i64](const Frame& frame) {
      wide ? run(frame.at<int64_t>(0), frame) : run(frame.at<int32_t>(0), frame);
    });
    return result;
  };
}

}  // namespace

BindFunction lower_gather(Lowering& lowering, const ir::Node& node) {
  if (is_also_packed(node)) return lower_packed_gather(lowering, node);
  return [inputs = lowering.slots(node.inputs()), axis = node.attrs<ir::AxisAttrs>().axis,
          tuples = node.op() == ir::Op::gather_nd](Binder& binder, const Ints& shape) {
    const View data = binder.dense(inputs[0]);
    const View indices = binder.dense(inputs[1]);
    View result = binder.allocate(shape, data.dtype);
    const auto first = data.shape.begin() + axis;
    const auto last = first + (tuples ? indices.shape.back() : 1);
    Gather gather = {
        .outer = product({data.shape.begin(), first}), .indexed = {first, last}, .batched = tuples};
    const int64_t run = product({last, data.shape.end()});
    gather.picks = result.size() / (gather.outer * run);
    gather.run_bytes = run * size_of(data.dtype);
    binder.emit("gather", {data, indices, result},
                [gather, wide = indices.dtype == DType::i64](const Frame& frame) {
                  const auto run_with = [&](const auto* picked) {
                    gather.run(frame.at<std::byte>(0), picked, frame.at<std::byte>(2), frame.pool());
                  };
                  wide ? run_with(frame.at<int64_t>(1)) : run_with(frame.at<int32_t>(1));
                });
    return result;
  };
}

}  // namespace sprat::cpu
