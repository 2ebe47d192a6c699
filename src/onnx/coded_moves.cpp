#include "onnx/coded_moves.h"

#include <algorithm>

namespace sprat::onnx {
namespace {

struct Mover {
  std::string_view op_type;
  /// A bit for each input that is data. The last stands for all later inputs too.
  uint8_t data = 0b1;
  bool gives_data = true;
};

constexpr Mover kMovers[] = {
    {"CenterCropPad"},
    {"Compress"},
    {"Concat", 0xFF},
    {"DepthToSpace"},
    {"Expand"},
    {"Flatten"},
    {"Gather"},
    {"GatherElements"},
    {"GatherND"},
    {"OneHot", 0b100},
    {"Pad", 0b101},
    {"Reshape"},
    {"ReverseSequence"},
    {"Scatter", 0b101},
    {"ScatterElements", 0b101},
    {"ScatterND", 0b101},
    {"Shape", 0b1, false},
    {"Size", 0b1, false},
    {"Slice"},
    {"SpaceToDepth"},
    {"Split"},
    {"Squeeze"},
    {"TensorScatter", 0b11},
    {"Tile"},
    {"Transpose"},
    {"Trilu"},
    {"Unsqueeze"},
    {"Where", 0b110},
};

bool asks_for_arithmetic(const NamedAttribute& attribute) {
  return (attribute.name == "reduction" && attribute.value->text != "none") || attribute.name == "value";
}

}  // namespace

CodedMove::CodedMove(FoldingBuilder builder, std::string_view op_type, const NamedAttributes& attributes,
                     std::vector<Operand>& inputs)
    : builder_(std::move(builder)) {
  const Mover* mover = std::ranges::find(kMovers, op_type, &Mover::op_type);
  if (mover == std::end(kMovers) || std::ranges::any_of(attributes, asks_for_arithmetic)) return;
  std::vector<Operand*> data;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_data = (mover->data >> std::min<size_t>(i, 7) & 1) != 0;
    if (is_data && inputs[i] != Operand()) data.push_back(&inputs[i]);
  }
  const Coding* coding = data.empty() ? nullptr : coding_of(*data[0]);
  if (!coding) return;
  if (std::ranges::any_of(data, [&](const Operand* operand) { return coding_of(*operand) != coding; })) {
    fail(ErrorCode::invalid_model, "one of its inputs is ", coding->name, ", and another must be but is not");
  }
  if (coding == &kText) {
    number_strings(data);
  } else {
    for (Operand* operand : data) *operand = Operand(std::get<Coded>(*operand).codes);
  }
  if (mover->gives_data) coding_ = coding;
}

void CodedMove::number_strings(const std::vector<Operand*>& data) {
  std::vector<ir::Value*> padded;
  padded.reserve(data.size());
  for (const Operand* operand : data) padded.push_back(std::get<Coded>(*operand).codes);
  pad_to_one_width(builder_, padded);
  const ir::Dim width = padded[0]->shape().back();
  // Operators fill with 0, so that is the empty string's number.
  std::vector<ir::Value*> lists = {builder_.broadcast(builder_.scalar(DType::u8, 0), {1, width})};
  ir::Dim first = 1;
  for (size_t i = 0; i < data.size(); ++i) {
    const ir::Shape shape = shape_of_strings(padded[i]);
    const ir::Dim count = ir::element_count(shape);
    lists.push_back(builder_.reshape(padded[i], {count, width}));
    *data[i] =
        builder_.reshape(builder_.map(ir::Op::add, {builder_.iota(count), builder_.number(first)}), shape);
    first = first + count;
  }
  strings_ = builder_.add(ir::Op::concat, std::move(lists), ir::AxisAttrs{0});
}

void CodedMove::restore(std::vector<Operand>& outputs) {
  if (!coding_) return;
  for (Operand& output : outputs) {
    if (output == Operand()) continue;
    ir::Value* moved = as_tensor(output, "a result");
    if (strings_) moved = builder_.add(ir::Op::gather, {strings_, moved}, ir::AxisAttrs{0});
    output = Coded{moved, coding_};
  }
}

ir::Shape shape_of_strings(const ir::Value* bytes) {
  return {bytes->shape().begin(), bytes->shape().end() - 1};
}

ir::Value* padded_strings(ir::Builder& builder, ir::Value* bytes, const ir::Dim& width) {
  if (bytes->shape().back() == width) return bytes;
  ir::PadAttrs amounts = {.before = ir::Shape(bytes->rank(), 0), .after = ir::Shape(bytes->rank(), 0)};
  amounts.after.back() = width - bytes->shape().back();
  return builder.add(ir::Op::pad, {bytes, builder.scalar(DType::u8, 0)}, std::move(amounts));
}

void pad_to_one_width(ir::Builder& builder, std::span<ir::Value*> strings) {
  ir::Dim width = strings[0]->shape().back();
  for (const ir::Value* bytes : strings) width = ir::max(width, bytes->shape().back());
  for (ir::Value*& bytes : strings) bytes = padded_strings(builder, bytes, width);
}

}  // namespace sprat::onnx
