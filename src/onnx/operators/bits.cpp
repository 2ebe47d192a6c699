// Operators on the bits of numbers.
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

Term integer_input(NodeContext& node, size_t index) {
  const Term x(node, node.input(index));
  if (!is_integer(x->dtype()))
    fail(ErrorCode::invalid_model, "its inputs must be integers, not ", x->dtype());
  return x;
}

// A bit that both have counts twice in a + b, once in a | b, and not at all in a ^ b.
template <Op kLogical>
Value* bitwise(NodeContext& node) {
  // Beyond the specification, but PyTorch writes it for masks.
  if (node.input(0)->dtype() == DType::boolean) return node.map(kLogical, {node.input(0), node.input(1)});
  const Term a = integer_input(node, 0);
  const Term b = integer_input(node, 1);
  const Term sum = a + b;
  const Term both = a.with(node.call({"common_bits", sum->dtype(), sum->shape()},
                                     {node.broadcast(a, sum->shape()), node.broadcast(b, sum->shape())}));
  if (kLogical == Op::logical_and) return both;
  return kLogical == Op::logical_or ? sum - both : sum - both - both;
}

Value* bit_shift(NodeContext& node) {
  const Term x = integer_input(node, 0);
  const Term amount = integer_input(node, 1);
  node.text("direction");  // It has no default.
  const bool is_left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const bool is_signed = x->dtype() <= DType::i64;
  // To the right, the last step of a signed type leaves only the sign, as all longer shifts do.
  const int64_t steps = 8 * size_of(x->dtype()) - (is_signed && !is_left ? 1 : 0);
  std::vector<uint64_t> powers(steps);
  for (int64_t i = 0; i < steps; ++i) powers[i] = uint64_t{1} << i;
  const Term table = x.with(node.constant(ir::Tensor::of({steps}, powers))).cast(x->dtype());

  const Term place =
      amount.map(Op::max, amount.like(0)).map(Op::min, amount.like(static_cast<double>(steps - 1)));
  const Term power = x.with(node.add(Op::gather, {table, place.cast(DType::i64)}, ir::AxisAttrs{0}));
  const Term in_range = equal(place, amount);
  if (is_left) return x * in_range.select(power, x.like(0));
  if (!is_signed) return in_range.select(x / power, x.like(0));
  return in_range.select((x - x.map(Op::floor_mod, power)) / power, -less(x, x.like(0)).cast(x->dtype()));
}

// A narrow integer is held as its value, so only a signed one differs from its bits, by its sign extension.
Value* bit_cast(NodeContext& node) {
  const int64_t data_type = node.integer("to");
  const Coding* from = coding_of(node.operand(0));
  const Coding* to = find_coding(data_type);
  if (from == &kText || to == &kText) fail(ErrorCode::invalid_model, "it cannot take or give strings");
  Term x(node, as_tensor_or_codes(node.operand(0), "its input"));
  const DType dtype = to ? to->carrier() : dtype_from(data_type);
  const int64_t bits = from ? from->bits : 8 * size_of(x->dtype());
  if (const int64_t wanted = to ? to->bits : 8 * size_of(dtype); wanted != bits)
    fail(ErrorCode::invalid_model, "its input has ", bits, " bits an element, but the new type has ", wanted);

  if (bits < 8) {
    const Term count = x.with(node.scalar(DType::i32, 1 << bits));
    x = x.cast(DType::i32).map(Op::floor_mod, count);
    if (dtype == DType::i8) x = less(x + x, count).select(x, x - count);
  }
  const bool moves_bits = x->dtype() != dtype && (is_float(x->dtype()) || is_float(dtype));
  node.set_output(
      0, with_coding(moves_bits ? node.call({"same_bits", dtype, x->shape()}, {x}) : x.cast(dtype), to));
  return nullptr;
}

constexpr Operator kBitOperators[] = {
    {"BitCast", 1, bit_cast},
    {"BitShift", 2, bit_shift},
    {"BitwiseAnd", 2, bitwise<Op::logical_and>},
    {"BitwiseOr", 2, bitwise<Op::logical_or>},
    {"BitwiseXor", 2, bitwise<Op::logical_xor>},
};

}  // namespace

Family bit_operators() { return kBitOperators; }

}  // namespace sprat::onnx
