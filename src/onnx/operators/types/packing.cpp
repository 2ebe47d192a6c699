// Pack and Unpack: small codes to and from a stream of bits.
#include <bit>
#include <numeric>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Value;

// `size` codes are the digits of one number, which takes `bits` in the stream.
struct CodeGroups {
  int64_t radix;
  int64_t size;
  int64_t bits;
};

CodeGroups code_groups(NodeContext& node) {
  if (node.has("bits") == (node.has("radix") || node.has("group_size"))) {
    fail(ErrorCode::invalid_model, "it needs either bits, or radix and group_size");
  }
  if (node.has("bits")) {
    const int64_t bits = node.integer("bits");
    if (bits < 1 || bits > 8) fail(ErrorCode::invalid_model, "bits is ", bits, ", but must be from 1 to 8");
    return {int64_t{1} << bits, 1, bits};
  }
  const int64_t radix = node.integer("radix");
  const int64_t size = node.integer("group_size");
  bool fits = radix >= 2 && radix <= 256 && size >= 1;
  int64_t numbers = 1;
  for (int64_t i = 0; fits && i < size; ++i) fits = !__builtin_mul_overflow(numbers, radix, &numbers);
  if (!fits) {
    fail(ErrorCode::invalid_model, "radix is ", radix, " and group_size ", size,
         ", but the radix must be from 2 to 256, and its power from 2 to 2^63 - 1");
  }
  return {radix, size, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
}

Term place_values(NodeContext& node, int64_t radix, int64_t count, DType dtype) {
  ir::Ints values = {1};
  while (std::ssize(values) < count) values.push_back(values.back() * radix);
  return Term(node, node.constant(ir::Tensor::of({count}, values))).cast(dtype);
}

// Both work along the rows of a matrix, with the least digit first.

Term digits_of(NodeContext& node, Term numbers, int64_t radix, int64_t count) {
  if (count == 1) return numbers;
  const ir::Shape shape = numbers->shape();
  const Term shifted =
      numbers.reshape({shape[0], shape[1], 1}) / place_values(node, radix, count, numbers->dtype());
  return shifted.map(Op::floor_mod, shifted.like(static_cast<double>(radix)))
      .reshape({shape[0], shape[1] * count});
}

Term from_digits(NodeContext& node, Term digits, int64_t radix, int64_t count) {
  if (count == 1) return digits;
  const ir::Shape shape = digits->shape();
  const Dim length = ir::ceil_div(shape[1], count);
  digits = digits.with(pad_or_crop(node, digits, digits.like(0), {{0, 0}, {0, length * count - shape[1]}}));
  const Term parts = digits.cast(DType::i64).reshape({shape[0], length, count}) *
                     place_values(node, radix, count, DType::i64);
  return parts.reduce(ir::ReduceKind::sum, {2}).reshape({shape[0], length});
}

// Applies `change` to a matrix whose rows lie along the node's axis.
template <class Change>
Value* along_packed_axis(NodeContext& node, Value* x, const Change& change) {
  const int64_t last = x->rank() - 1;
  const int64_t axis = checked_axis(node.integer("axis", -1), x->rank());
  x = move_axis(node, x, axis, last);
  const Term rows = change(Term(node, flatten(node, x, last)));
  ir::Shape shape = x->shape();
  shape.back() = rows->shape()[1];
  return move_axis(node, rows.reshape(std::move(shape)), last, axis);
}

int64_t word_bits(DType dtype) {
  if (dtype != DType::u8 && dtype != DType::u32) {
    fail(ErrorCode::invalid_model, "packed words must be uint8 or uint32, not ", dtype);
  }
  return 8 * size_of(dtype);
}

Value* pack_codes(NodeContext& node) {
  Value* x = node.input_of_rank(0, 1);
  if (x->dtype() != DType::u8) fail(ErrorCode::invalid_model, "its input must be uint8, not ", x->dtype());
  const CodeGroups groups = code_groups(node);
  const DType word = dtype_from(node.integer("output_type", data_type_of(DType::u8)));
  const int64_t bits = word_bits(word);
  // The stream is cut into the longest pieces that no group's or word's edge falls into.
  const int64_t piece = std::gcd(groups.bits, bits);
  return along_packed_axis(node, x, [&](Term codes) {
    const Term numbers = from_digits(node, codes, groups.radix, groups.size);
    const Term pieces = digits_of(node, numbers, int64_t{1} << piece, groups.bits / piece);
    return from_digits(node, pieces, int64_t{1} << piece, bits / piece).cast(word);
  });
}

Value* unpack_codes(NodeContext& node) {
  Value* x = node.input_of_rank(0, 1);
  const CodeGroups groups = code_groups(node);
  const int64_t bits = word_bits(x->dtype());
  const int64_t piece = std::gcd(groups.bits, bits);
  const Dim given = node.dim_of(node.input(1), "the count");
  node.require_size(given, "the count");
  const Dim count = ir::max(given, 0);
  const Dim group_count = ir::ceil_div(count, groups.size);
  return along_packed_axis(node, x, [&](Term words) {
    node.require(ir::Relation::equal, words->shape()[1], ir::ceil_div(group_count * groups.bits, bits),
                 "the axis has {} words, but the count needs {}");
    const Term stream = digits_of(node, words, int64_t{1} << piece, bits / piece);
    const Term pieces = stream.with(node.slice(stream, 1, 0, group_count * (groups.bits / piece)));
    Term numbers = from_digits(node, pieces, int64_t{1} << piece, groups.bits / piece);
    if (groups.size > 1) numbers = numbers.cast(DType::i64);
    return numbers.with(node.slice(digits_of(node, numbers, groups.radix, groups.size), 1, 0, count))
        .cast(DType::u8);
  });
}

constexpr Operator kPackingOperators[] = {{"Pack", 1, pack_codes}, {"Unpack", 2, unpack_codes}};

}  // namespace

Family packing_operators() { return kPackingOperators; }

}  // namespace sprat::onnx
