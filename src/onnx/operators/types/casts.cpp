// Cast and CastLike, between all element types.
#include "onnx/coded_moves.h"
#include "onnx/operators/table.h"
#include "onnx/operators/types/narrow.h"

namespace sprat::onnx {
namespace {

using ir::Value;

// Any double fits, as in -1.7976931348623157e+308.
constexpr int64_t kLongestNumber = 24;

// The host reads and writes numbers of these types alone.
DType read_as(DType dtype) {
  if (is_float(dtype)) return DType::f64;
  return dtype == DType::u64 ? dtype : DType::i64;
}

// A narrower float would show the further digits of a double.
DType written_as(DType dtype) { return is_float(dtype) && dtype != DType::f64 ? DType::f32 : read_as(dtype); }

Value* cast_to_data_type(NodeContext& node, int64_t data_type) {
  const std::string_view mode = node.choice("round_mode", {"up", "down", "nearest"});
  const Narrowing how = {.saturate = node.flag("saturate", true),
                         .rounding = mode == "up"     ? Narrowing::Rounding::up
                                     : mode == "down" ? Narrowing::Rounding::down
                                                      : Narrowing::Rounding::nearest};
  const Operand x = node.operand(0);
  const Coding* from = coding_of(x);
  const Coding* to = find_coding(data_type);
  if (from == &kText && to == &kText) {
    node.set_output(0, x);
    return nullptr;
  }
  const DType dtype = to ? DType::f64 : dtype_from(data_type);
  Value* bytes = from == &kText ? std::get<Coded>(x).codes : nullptr;
  Value* numbers = bytes ? node.call({"parse_numbers", read_as(dtype), shape_of_strings(bytes)}, {bytes})
                         : numbers_of(node, x, "its input");
  if (!to) return node.cast(numbers, dtype);
  if (to == &kText) {
    ir::Shape shape = numbers->shape();
    shape.emplace_back(kLongestNumber);
    numbers = node.cast(numbers, written_as(numbers->dtype()));
    node.set_output(0, Coded{node.call({"print_numbers", DType::u8, std::move(shape)}, {numbers}), to});
  } else {
    node.set_output(0, narrowed(node, numbers, *to, how));
  }
  return nullptr;
}

Value* cast(NodeContext& node) { return cast_to_data_type(node, node.integer("to")); }

Value* cast_like(NodeContext& node) {
  const Coding* coding = coding_of(node.operand(1));
  return cast_to_data_type(node, coding ? coding->data_type : data_type_of(node.input(1)->dtype()));
}

constexpr Operator kCastOperators[] = {{"Cast", 1, cast}, {"CastLike", 2, cast_like}};

}  // namespace

Family cast_operators() { return kCastOperators; }

}  // namespace sprat::onnx
