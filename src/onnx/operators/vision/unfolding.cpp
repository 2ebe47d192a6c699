// Operators that put what windows took back into a picture.
#include "onnx/operators/axes.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"
#include "onnx/operators/windows.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Shape;
using ir::Value;

Value* max_unpool(NodeContext& node) {
  Value* x = node.input_of_rank(0, 3);
  const int64_t axes = x->rank() - 2;
  const Ints window = required_per_axis(node, "kernel_shape", axes);
  const Ints strides = per_axis(node, "strides", axes, 1);
  const Ints pads = per_axis(node, "pads", 2 * axes, 0);
  Shape shape = x->shape();
  if (node.optional_input(2)) {
    shape = node.sizes_of(node.input(2), "output_shape");
    expect_length("output_shape", shape.size(), x->rank());
  } else {
    for (int64_t axis = 0; axis < axes; ++axis) {
      shape[2 + axis] = (shape[2 + axis] - 1) * strides[axis] + window[axis] - pads[axis] - pads[axes + axis];
      node.require_size(shape[2 + axis], "the result");
    }
  }
  const Dim size = ir::element_count(shape);
  const Shape flat = {ir::element_count(x->shape())};
  Value* indices =
      indices_below(node, with_shape(node, node.input(1), x->shape(), "the list of indices"), size);
  Value* blank = node.broadcast(node.scalar(x->dtype(), 0), {size});
  return node.reshape(
      node.add(Op::scatter_elements, {blank, node.reshape(indices, flat), node.reshape(x, flat)},
               ir::ScatterAttrs{}),
      shape);
}

// Each element of each block is added to a pixel of the padded picture, with all its channels at once.
Value* col2im(NodeContext& node) {
  const Term x = Term(node, node.input_of_rank(0, 3, 3)).widened();
  const Shape image = node.sizes_of(node.input(1), "image_shape");
  const Shape block = node.sizes_of(node.input(2), "block_shape");
  const int64_t axes = std::ssize(image);
  if (axes == 0) fail(ErrorCode::invalid_model, "image_shape is empty");
  expect_length("block_shape", block.size(), axes);
  const Ints strides = per_axis(node, "strides", axes, 1);
  const Ints dilations = per_axis(node, "dilations", axes, 1);
  const Ints pads = per_axis(node, "pads", 2 * axes, 0);

  Shape padded;
  Term pixels = Term(node, node.number(0)).reshape({1, 1});  // [elements of a block, blocks]
  for (int64_t axis = 0; axis < axes; ++axis) {
    padded.push_back(image[axis] + pads[axis] + pads[axes + axis]);
    const Dim reach = (block[axis] - 1) * dilations[axis] + 1;
    node.require(ir::Relation::at_most, 1, block[axis],
                 "a size in block_shape must be at least {}, but is {}");
    node.require(ir::Relation::at_most, reach, padded[axis],
                 "a block spans {} elements, but the padded image has {}");
    const Dim blocks = ir::floor_div(padded[axis] - reach, strides[axis]) + 1;
    const Shape before = pixels->shape();
    const Term along = pixels.with(node.iota(block[axis], 1, 4)) * static_cast<double>(dilations[axis]) +
                       pixels.with(node.iota(blocks, 3, 4)) * static_cast<double>(strides[axis]);
    pixels = pixels.reshape({before[0], 1, before[1], 1}) * pixels.with(node.number(padded[axis])) + along;
    pixels = pixels.reshape({before[0] * block[axis], before[1] * blocks});
  }
  const Dim channels = ir::floor_div(x->shape()[1], pixels->shape()[0]);
  const Dim planes = x->shape()[0] * channels;
  const Dim count = ir::element_count(pixels->shape());
  Value* columns =
      with_shape(node, x, {x->shape()[0], channels * pixels->shape()[0], pixels->shape()[1]}, "the input");
  Value* sums =
      node.add(Op::scatter_nd,
               {node.broadcast(x.like(0), {ir::element_count(padded), planes}), pixels.reshape({count, 1}),
                node.transpose(node.reshape(columns, {planes, count}), {1, 0})},
               ir::ScatterAttrs{0, ir::ScatterMode::add});
  padded.insert(padded.begin(), {x->shape()[0], channels});
  Value* y = node.reshape(node.transpose(sums, {1, 0}), padded);
  for (int64_t axis = 0; axis < axes; ++axis) y = node.slice(y, 2 + axis, pads[axis], image[axis]);
  return node.cast(y, node.input(0)->dtype());
}

constexpr Operator kUnfoldingOperators[] = {
    {"Col2Im", 3, col2im},
    {"MaxUnpool", 3, max_unpool},
};

}  // namespace

Family unfolding_operators() { return kUnfoldingOperators; }

}  // namespace sprat::onnx
