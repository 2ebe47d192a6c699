#include "backends/cpu/ops/quantization.h"

#include <algorithm>
#include <array>
#include <map>

#include "backends/cpu/ops/conv.h"
#include "backends/cpu/ops/elementwise.h"
#include "backends/cpu/parallel.h"
#include "host/evaluate.h"
#include "ir/patterns.h"

namespace sprat::cpu {
namespace {

BindFunction lower_dequantize(Lowering& lowering, const ir::Node& node, BindFunction whole) {
  const int64_t rows_at_once = has_one_byte_scale(node) ? rows_read_at_once(node.output()) : 0;
  if (rows_at_once == 0) return whole;
  return [=, slots = lowering.slots(node.inputs()), result = lowering.slot(node.output())](
             Binder& binder, const Ints& shape) {
    if (binder.shape(slots[0]) != shape || !rows_stay_in_cache(shape, rows_at_once))
      return whole(binder, shape);
    const View x = binder.dense(slots[0]);
    const auto compute = [&kernels = binder.kernels(), length = shape[2] * shape[3], dtype = x.dtype](
                             const Frame& frame, int64_t row, float* floats) {
      kernels.dequantize(frame.at<uint8_t>(0) + row * length, length,
                         read_byte_scale(frame.at(1), frame.at<uint8_t>(2), dtype), floats);
    };
    return binder.defer(result,
                        {"dequantize", {x, binder.view(slots[1]), binder.view(slots[2])}, 0, compute});
  };
}

bool is_sum_of_bytes(const Group& group) {
  const auto converts = [](const ir::Node* node, ir::Op op) {
    return node->op() == op && has_one_byte_scale(*node);
  };
  return (group.size() == 4 || (group.size() == 5 && group[3]->op() == ir::Op::clamp &&
                                group[3]->input(0) == group[2]->output())) &&
         converts(group[0], ir::Op::dequantize) && converts(group[1], ir::Op::dequantize) &&
         group[2]->op() == ir::Op::add && group[0]->output()->only_user() == group[2] &&
         group[1]->output()->only_user() == group[2] && converts(group.back(), ir::Op::quantize) &&
         group.back()->input(0)->producer() == group.end()[-2] &&
         group[2]->output()->only_user() == group[3] &&
         group.end()[-2]->output()->only_user() == group.back();
}

BindFunction lower_sum_of_bytes(Lowering& lowering, const Group& group, BindFunction otherwise) {
  // Where each conversion's operands start among the step's: its bytes, its scale and its zero point.
  static constexpr size_t kLeft = 0;
  static constexpr size_t kRight = 3;
  static constexpr size_t kSum = 6;
  static constexpr size_t kScale = 1;
  static constexpr size_t kZeroPoint = 2;
  std::vector<Slot> slots;
  for (const ir::Node* node : {group[0], group[1], group.back()}) {
    for (const ir::Value* input : node->inputs()) slots.push_back(lowering.slot(input));
  }
  return [=, otherwise = std::move(otherwise),
          bounds = group.size() == 5 ? group[3]->attrs<ir::ClampAttrs>() : ir::ClampAttrs()](
             Binder& binder, const Ints& shape) {
    std::vector<View> views;
    views.reserve(slots.size());
    for (const Slot slot : slots) views.push_back(views.size() == kSum ? View() : binder.view(slot));
    const auto is_whole = [&](const View& view) { return view.shape == shape && view.is_dense(); };
    if (!is_whole(views[kLeft]) || !is_whole(views[kRight])) return otherwise(binder, shape);
    // The result takes the place of the float sum, which never exists.
    views[kSum] = binder.allocate(shape, views[kSum + kZeroPoint].dtype);
    binder.emit(
        "add_bytes", views,
        [&kernels = binder.kernels(), bounds, count = product(shape), left = views[kLeft].dtype,
         right = views[kRight].dtype, sum = views[kSum].dtype](const Frame& frame) {
          constexpr int64_t kPiece = 256;
          const auto scale_of = [&](size_t bytes, DType dtype) {
            return read_byte_scale(frame.at(bytes + kScale), frame.at<uint8_t>(bytes + kZeroPoint), dtype);
          };
          for_ranges(frame.pool(), divide_up(count, kPiece), kPiece / 2, [&](int64_t begin, int64_t end) {
            const int64_t first = begin * kPiece;
            kernels.add_bytes({frame.at<uint8_t>(kLeft) + first, frame.at<uint8_t>(kRight) + first,
                               frame.at<uint8_t>(kSum) + first, std::min(count, end * kPiece) - first,
                               scale_of(kLeft, left), scale_of(kRight, right), scale_of(kSum, sum),
                               bounds.low, bounds.high});
          });
        });
    return views[kSum];
  };
}

}  // namespace

ByteScale read_byte_scale(const float* step, const uint8_t* zero_point, DType dtype) {
  const bool is_signed = dtype == DType::i8;
  return {step != nullptr ? *step : 1, is_signed ? (*zero_point ^ 0x80) - 128 : *zero_point, is_signed};
}

BindFunction lower_chain_of_any_type(Lowering& lowering, const Group& group) {
  BindFunction chain = lower_chain(lowering, group);
  if (is_sum_of_bytes(group)) return lower_sum_of_bytes(lowering, group, std::move(chain));
  if (group.size() == 1 && group[0]->op() == ir::Op::dequantize)
    return lower_dequantize(lowering, *group[0], std::move(chain));
  return chain;
}

// Threads find the ranges of pieces, once for the scale and the zero point, and the plain loop takes those
// for the data.
BindFunction lower_dynamic_parameter(Lowering& lowering, const ir::Node& node) {
  // Enough to repay the folding of the lanes.
  static constexpr int64_t kPiece = 8192;
  return [input = lowering.slot(node.input(0)), op = node.op(), dtype = node.output()->dtype()](
             Binder& binder, const Ints& shape) {
    View& ranges = binder.shared_for(input);
    if (ranges.buffer < 0) {
      // The order of the elements does not matter.
      const View x = binder.dense(binder.view(input).transposed(memory_order(binder.view(input))));
      const int64_t count = x.size();
      const int64_t pieces = divide_up(count, kPiece);
      ranges = binder.allocate({2 * pieces});
      binder.emit("range", {x, ranges}, [=, &kernels = binder.kernels()](const Frame& frame) {
        for_ranges(frame.pool(), pieces, kPiece / 2, [&](int64_t begin, int64_t end) {
          for (int64_t piece = begin; piece < end; ++piece)
            kernels.find_range(frame.at(0) + piece * kPiece, std::min(kPiece, count - piece * kPiece),
                               frame.at(1) + 2 * piece);
        });
      });
    }
    View result = binder.allocate(shape, dtype);
    binder.emit(std::string(to_string(op)), {ranges, result}, [=, sizes = ranges.shape](const Frame& frame) {
      const host::ConstArray operand = {DType::f32, sizes, frame.at<std::byte>(0)};
      host::evaluate(op, {}, {&operand, 1}, {dtype, {}, frame.at<std::byte>(1)});
    });
    return result;
  };
}

void merge_dequantizes(ir::Graph& graph) {
  std::map<std::array<int64_t, 3>, ir::Node*> originals;
  for (ir::Node* node : graph.nodes()) {
    if (node->erased() || node->op() != ir::Op::dequantize) continue;
    const std::array operands = {node->input(0)->id(), node->input(1)->id(), node->input(2)->id()};
    ir::Node* original = originals.emplace(operands, node).first->second;
    if (original == node) continue;
    original->origin = original->origin.merged(node->origin);
    graph.replace_uses(node->output(), original->output());
    graph.erase(node);
  }
}

}  // namespace sprat::cpu
