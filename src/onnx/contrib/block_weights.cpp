// Weights of a few bits, packed into bytes, with a scale for each block.
#include "onnx/contrib/standard.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/types/narrow.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

int bit_width(NodeContext& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorCode::unsupported, "bits is ", bits, ", but must be 2, 4 or 8");
  return static_cast<int>(bits);
}

// The values along the last axis, a byte each. The low bits come first.
Value* unpacked_bits(NodeContext& node, Value* bytes, int bits) {
  if (bytes->dtype() != DType::u8 || bytes->rank() == 0)
    fail(ErrorCode::invalid_model, "its packed values are ", bytes->type(),
         ", but must be an array of uint8");
  const int count = 8 / bits;
  if (count == 1) return bytes;
  Shape shape = bytes->shape();
  shape.back() = shape.back() * count;
  if (const ir::Tensor* packed = bytes->constant()) {
    Memory memory(packed->size() * count);
    std::byte* next = memory.data();
    const auto mask = static_cast<std::byte>((1 << bits) - 1);
    for (const std::byte byte : packed->bytes()) {
      for (int shift = 0; shift < 8; shift += bits) *next++ = (byte >> shift) & mask;
    }
    packed->evict();
    return node.constant({DType::u8, ir::to_ints(shape), std::move(memory)});
  }
  std::vector<uint8_t> divisors;
  for (int shift = 0; shift < 8; shift += bits) divisors.push_back(1 << shift);
  const Term x(node, unsqueeze(node, bytes, {bytes->rank()}));
  const Term shifted = x / x.with(node.constant(ir::Tensor::of({count}, divisors)));
  return shifted.map(Op::trunc_mod, x.like(1 << bits)).reshape(std::move(shape));
}

// Old files store these flat.
Value* input_as(NodeContext& node, size_t index, std::string_view what, Shape shape) {
  node.require(Relation::equal, ir::element_count(node.input(index)->shape()), ir::element_count(shape),
               cat(what, " has {} elements, but K, N, bits and block_size make {}"));
  return node.reshape(node.input(index), std::move(shape));
}

Value* matmul_n_bits(NodeContext& node) {
  refuse_flag(node, "weight_prepacked");
  refuse_input(node, 4, "g_idx");
  // The level allows less precision, and asks for none. Only the last one, for int8, is put to use.
  const ir::Rounding rounding =
      node.integer("accuracy_level", 0) == 4 ? ir::Rounding::bytes : ir::Rounding::none;
  const int bits = bit_width(node);
  const int64_t inner = positive_integer(node, "K");
  const int64_t columns = positive_integer(node, "N");
  const int64_t block = positive_integer(node, "block_size");
  if (block * bits % 8 != 0)
    fail(ErrorCode::invalid_model, "a block of ", block, " does not fill whole bytes");
  const int64_t blocks = (inner + block - 1) / block;

  const Term x = Term(node, node.input_of_rank(0, 1)).widened();
  node.require(Relation::equal, x->shape().back(), inner, "the input has {} features, but K is {}");
  Value* bytes = input_as(node, 1, "B", {columns, blocks, block * bits / 8});
  // A back end that reads nibbles as they lie never has this call folded.
  Value* integers =
      bits == 4 && bytes->constant() && bytes->dtype() == DType::u8
          ? node.add(Op::call, {bytes}, ir::CallAttrs{"nibbles", DType::u8, {columns, blocks, block}})
          : unpacked_bits(node, bytes, bits);
  const Term scales = x.with(input_as(node, 2, "scales", {columns, blocks, 1})).widened();
  const auto dequantize = [&](Value* zero_points) {
    return x.with(node.add(Op::dequantize, {integers, scales, zero_points}));
  };
  const auto weight = [&] {
    const Value* given = node.optional_input(3);
    if (!given) return dequantize(node.scalar(DType::u8, 1 << (bits - 1)));
    if (is_float(given->dtype())) {
      const Term offsets = x.with(input_as(node, 3, "zero_points", {columns, blocks, 1})).widened();
      return dequantize(node.scalar(DType::u8, 0)) - offsets * scales;
    }
    Value* padded =
        unpacked_bits(node, input_as(node, 3, "zero_points", {columns, (blocks * bits + 7) / 8}), bits);
    return dequantize(unsqueeze(node, node.slice(padded, 1, 0, blocks), {2}));
  };
  Value* rows = node.slice(weight().reshape({columns, blocks * block}), 1, 0, inner);
  Shape shape = x->shape();
  shape.back() = columns;
  const Term y(node, node.add(Op::matmul, {x->rank() > 1 ? x : node.with_rank(x, 2), rows},
                              ir::MatMulAttrs{true, rounding}));
  return with_bias(node, y.reshape(std::move(shape)), 5).cast(node.input(0)->dtype());
}

// Only the rows that are asked for are unpacked.
Value* gather_block_quantized(NodeContext& node) {
  const bool is_packed = std::holds_alternative<Value*>(node.operand(0));
  const auto numbers = [&](size_t index) { return numbers_of(node, node.operand(index), "its data"); };
  Value* data = numbers(0);
  if (is_float(data->dtype())) fail(ErrorCode::unsupported, "its data must be integers, of 8 bits or fewer");
  const int64_t rank = data->rank();
  const int64_t axis = checked_axis(node.integer("gather_axis", 0), rank);
  const int64_t block_axis = checked_axis(node.integer("quantize_axis", 1), rank);
  const int64_t block = positive_integer(node, "block_size", 128);
  const int bits = bit_width(node);
  const int per_byte = is_packed ? 8 / bits : 1;
  if (per_byte > 1 && (axis == rank - 1 || block_axis != rank - 1))
    fail(ErrorCode::unsupported,
         "packed data must be quantised along its last axis, and gathered along another");
  Shape parameters = data->shape();
  parameters.back() = parameters.back() * per_byte;
  const Dim blocked_size = parameters[block_axis];
  parameters[block_axis] = ir::ceil_div(blocked_size, block);

  const Term given = Term(node, node.input(1)).cast(DType::i64);
  const Term size = given.with(node.number(data->shape()[axis]));
  const Term flat = given.reshape({ir::element_count(given->shape())});
  const Term in_range = less_equal(-size, flat).map(Op::logical_and, less(flat, size));
  const Term indices = in_range.select(less(flat, flat.like(0)).select(flat + size, flat), flat.like(0));
  const auto gather = [&](Value* x, Value* places, int64_t along) {
    return node.add(Op::gather, {x, places}, ir::AxisAttrs{along});
  };
  const auto rows_of = [&](Value* x, Value* places, bool unpacks) {
    Value* rows = gather(x, places, axis);
    return unpacks ? unpacked_bits(node, rows, bits) : rows;
  };
  const auto for_each_value = [&](Value* x, bool unpacks) {
    const auto steps = static_cast<double>(block);
    if (axis == block_axis) return rows_of(x, indices / steps, unpacks);
    return gather(rows_of(x, indices, unpacks), indices.with(node.iota(blocked_size)) / steps, block_axis);
  };
  Value* scales = for_each_value(input_shaped(node, 2, "scales", parameters), false);
  Value* zero_points = node.operand(3) == Operand()
                           ? node.scalar(data->dtype(), is_packed ? 1 << (bits - 1) : 0)
                           : for_each_value(numbers(3), is_packed);
  const Term rows(node, node.add(Op::dequantize, {rows_of(data, indices, is_packed), scales, zero_points}));

  // By its specification, an index out of range gives zeros.
  Shape along(rank, 1);
  along[axis] = flat->shape()[0];
  Shape shape = rows->shape();
  shape.insert(shape.erase(shape.begin() + axis), given->shape().begin(), given->shape().end());
  return in_range.reshape(std::move(along)).select(rows, rows.like(0)).reshape(std::move(shape));
}

constexpr Operator kBlockWeightOperators[] = {
    {"com.microsoft.GatherBlockQuantized", 4, gather_block_quantized},
    {"com.microsoft.MatMulNBits", 6, matmul_n_bits},
};

}  // namespace

Family block_weight_operators() { return kBlockWeightOperators; }

}  // namespace sprat::onnx
