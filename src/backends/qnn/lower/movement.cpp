#include <algorithm>

#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"
#include "base/arithmetic.h"

namespace sprat::qnn {
namespace {

// A run of positions along one axis, as a range of a matrix's columns.
TensorId cut_columns(SpecBuilder& builder, TensorId x, int64_t axis, int64_t start, const ir::Ints& result) {
  const ir::Ints shape = builder.shape(x);
  const auto rows = static_cast<int32_t>(product(std::span(shape).first(axis)));
  const auto inner = static_cast<int32_t>(product(std::span(shape).subspan(axis + 1)));
  const auto first = static_cast<int32_t>(start) * inner;
  const auto columns = static_cast<int32_t>(result[axis]) * inner;
  const auto ranges = ir::Tensor::of<int32_t>({2, 3}, {0, rows, 1, first, first + columns, 1});
  const TensorId matrix = builder.reshape(x, {rows, shape[axis] * inner});
  return builder.reshape(builder.add_move("StridedSlice", {matrix}, {{"ranges", ranges}}, {rows, columns}),
                         result);
}

TensorId lower_slice(SpecBuilder& builder, const ir::Node& node, TensorId x) {
  const auto& [starts, sizes, steps] = node.attrs<ir::SliceAttrs>();
  const ir::Ints shape = builder.shape(x);
  const ir::Ints result = result_shape(node);
  // QNN takes a first axis for a batch, and compiles a long one several times more slowly.
  const int64_t cut = std::ranges::mismatch(result, shape).in1 - result.begin();
  if (shape[0] > 1 && cut > 0 && cut + 2 < std::ssize(result) &&
      std::ranges::count(steps, 1) == std::ssize(steps) &&
      std::equal(result.begin() + cut + 1, result.end(), shape.begin() + cut + 1)) {
    return cut_columns(builder, x, cut, starts[cut].value(), result);
  }
  std::vector<int32_t> ranges;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const int64_t size = sizes[axis].value();
    const int64_t step = size == 1 ? 1 : steps[axis];
    if (step < 0) refuse("it slices only forward");
    if (step > 1 && builder.format(x).dtype == DType::i32)
      refuse("it slices wide integers only with a step of 1");
    const int64_t start = starts[axis].value();
    for (const int64_t number : {start, start + (size - 1) * step + 1, step})
      ranges.push_back(static_cast<int32_t>(number));
  }
  return builder.add_move("StridedSlice", {x}, {{"ranges", ir::Tensor::of({std::ssize(steps), 3}, ranges)}},
                          result_shape(node));
}

TensorId lower_broadcast(SpecBuilder& builder, const ir::Node& node, TensorId x) {
  const ir::Ints shape = result_shape(node);
  if (node.input(0)->rank() == 0) x = builder.reshape(x, ir::Ints(shape.size(), 1));
  ir::Ints multiples = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) multiples[axis] /= builder.shape(x)[axis];
  return product(multiples) == 1
             ? x
             : builder.add_move("Tile", {x}, {{"multiples", unsigned_list(multiples)}}, shape);
}

TensorId add_zeros(SpecBuilder& builder, TensorId x, const ir::Ints& before, const ir::Ints& after) {
  ir::Ints amounts;
  ir::Ints shape = builder.shape(x);
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] < 0 || after[axis] < 0) refuse("it pads only outward");
    amounts.insert(amounts.end(), {before[axis], after[axis]});
    shape[axis] += before[axis] + after[axis];
  }
  if (shape == builder.shape(x)) return x;
  std::vector<Parameter> parameters = {{"scheme", uint32_t{0}},
                                       {"pad_amount", unsigned_list(amounts, {std::ssize(before), 2})}};
  if (const std::optional<Quantization> fixed = builder.format(x).quantization)
    parameters.push_back({"pad_constant_value", fixed->zero_points[0]});
  return builder.add_move("Pad", {x}, parameters, shape);
}

TensorId lower_pad(Lowering& lowering, const ir::Node& node, TensorId x) {
  const auto& [before, after, mode] = node.attrs<ir::PadAttrs>();
  const ir::Tensor* fill = node.input(1)->constant();
  if (mode != ir::PadMode::constant || !fill || fill->number_at(0) != 0 || !is_float(fill->dtype()))
    refuse("it pads only floats, with zeros");
  return add_zeros(lowering.builder(), x, ir::to_ints(before), ir::to_ints(after));
}

TensorId lower_concat(Lowering& lowering, const ir::Node& node) {
  std::vector<TensorId> inputs;
  for (const ir::Value* input : node.inputs()) inputs.push_back(lowering.operand(input));
  if (inputs.size() == 1) return inputs[0];
  return lowering.add("Concat", inputs, {{"axis", static_cast<uint32_t>(node.attrs<ir::AxisAttrs>().axis)}},
                      result_shape(node));
}

// QNN's gather is wrong along an inner axis, so it gets the rows of a matrix, and a vector of indices.
TensorId gathered(SpecBuilder& builder, TensorId x, int64_t axis, TensorId indices, const ir::Ints& result) {
  const ir::Ints shape = builder.shape(x);
  const int64_t outer = product(std::span(shape).first(axis));
  const int64_t inner = product(std::span(shape).subspan(axis + 1));
  const int64_t count = builder.shape(indices)[0];
  if (outer > 1) x = builder.transpose(builder.reshape(x, {outer, shape[axis], inner}), {1, 0, 2});
  TensorId rows = builder.add_move("Gather", {builder.reshape(x, {shape[axis], outer * inner}), indices},
                                   {{"axis", int32_t{0}}}, {count, outer * inner});
  if (outer > 1) rows = builder.transpose(builder.reshape(rows, {count, outer, inner}), {1, 0, 2});
  return builder.reshape(rows, result);
}

TensorId lower_gather(Lowering& lowering, const ir::Node& node, TensorId x) {
  const int64_t axis = node.attrs<ir::AxisAttrs>().axis;
  const TensorId indices = lowering.indices(node.input(1), node.input(0)->shape()[axis].value(),
                                            {ir::element_count(node.input(1)->shape()).value()});
  return gathered(lowering.builder(), x, axis, indices, result_shape(node));
}

// With constant tuples, it is a gather along the indexed axes as one.
TensorId lower_gather_nd(Lowering& lowering, const ir::Node& node, TensorId x) {
  const std::optional<Weight> tuples = lowering.constant(node.input(1));
  if (!tuples || node.attrs<ir::AxisAttrs>().axis != 0)
    refuse("it gathers only by constant tuples, with no batch axes");
  const ir::Ints shape = ir::to_ints(node.input(0)->shape());
  const std::span indexed = std::span(shape).first(tuples->shape().back());
  std::vector<int32_t> rows;
  bool is_in_order = true;
  for (int64_t next = 0; next < tuples->data.size();) {
    int64_t row = 0;
    for (const int64_t size : indexed) {
      const int64_t index = tuples->data.integer_at(next++);
      if (index < -size || index >= size) refuse("the index ", index, " is out of range");
      row = row * size + (index < 0 ? index + size : index);
    }
    is_in_order &= row == std::ssize(rows);
    rows.push_back(static_cast<int32_t>(row));
  }
  SpecBuilder& builder = lowering.builder();
  if (is_in_order && std::ssize(rows) == product(indexed)) return builder.reshape(x, result_shape(node));
  return gathered(builder, builder.reshape(x, {product(indexed), product(shape) / product(indexed)}), 0,
                  builder.add_constant({ir::Tensor::of({std::ssize(rows)}, rows)}), result_shape(node));
}

}  // namespace

TensorId lower_movement(Lowering& lowering, const ir::Node& node) {
  using ir::Op;
  SpecBuilder& builder = lowering.builder();
  const auto x = [&] { return lowering.operand(node.input(0)); };
  switch (node.op()) {
    case Op::reshape: return builder.reshape(x(), result_shape(node));
    case Op::transpose: return builder.transpose(x(), node.attrs<ir::TransposeAttrs>().perm);
    case Op::slice: return lower_slice(builder, node, x());
    case Op::broadcast: return lower_broadcast(builder, node, x());
    case Op::pad: return lower_pad(lowering, node, x());
    case Op::concat: return lower_concat(lowering, node);
    case Op::gather: return lower_gather(lowering, node, x());
    case Op::gather_nd: return lower_gather_nd(lowering, node, x());
    default: refuse("it has no ", node.op());
  }
}

}  // namespace sprat::qnn
