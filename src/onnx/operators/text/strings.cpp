// Operators on strings.
#include "onnx/operators/text/strings.h"

#include <map>

#include "host/evaluate.h"
#include "onnx/coded_moves.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"
#include "onnx/operators/text/letter_case.h"
#include "onnx/operators/text/regex.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Shape;
using ir::Tensor;
using ir::Value;

Value* give_strings(NodeContext& node, Value* bytes) {
  node.set_output(0, Coded{bytes, &kText});
  return nullptr;
}

Value* string_concat(NodeContext& node) {
  Value* front = strings_input(node, 0);
  Value* back = strings_input(node, 1);
  const Dim width = front->shape().back() + back->shape().back();
  const Term length = Term(node, front)
                          .cast(DType::boolean)
                          .cast(DType::i64)
                          .reduce(ir::ReduceKind::sum, {front->rank() - 1});
  // The back is turned by the front's length, which brings its padding round to where the front lies.
  const Term places =
      (length.with(node.iota(width)) - length).map(Op::floor_mod, node.number(ir::max(width, 1)));
  front = padded_strings(node, front, width);
  back = padded_strings(node, back, width);
  const Shape shape = node.map(Op::add, {front, back})->shape();
  Value* turned = node.add(Op::gather_elements, {node.broadcast(back, shape), node.broadcast(places, shape)},
                           ir::AxisAttrs{std::ssize(shape) - 1});
  return give_strings(node, node.map(Op::add, {front, turned}));
}

Value* string_split(NodeContext& node) {
  Value* x = strings_input(node, 0);
  const std::vector delimiter = {node.has("delimiter") ? node.text("delimiter") : ""};
  const std::vector operands = {x, node.constant(text_tensor({}, delimiter))};
  ir::CallAttrs attrs = {"split_strings", DType::i64, shape_of_strings(x), {node.integer("maxsplit", -1)}};
  const Term counts(node, node.call(attrs, operands));
  node.set_output(1, static_cast<Value*>(counts));

  const Term most = counts.reshape({ir::element_count(counts->shape())}).reduce(ir::ReduceKind::max, {0});
  attrs.dtype = DType::u8;
  attrs.shape.push_back(ir::max(node.dim_of(most.map(Op::max, most.like(0)), "the number of parts"), 0));
  attrs.shape.push_back(x->shape().back());
  return give_strings(node, node.call(std::move(attrs), operands));
}

std::string as_utf8(int32_t character) {
  const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  std::string bytes(1, static_cast<char>((more == 0 ? 0 : 0xFF80 >> more) | character >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) bytes += static_cast<char>(0x80 | (character >> (6 * i) & 0x3F));
  return bytes;
}

// The operands of "map_characters" after the strings.
std::vector<Tensor> case_tables(const CaseMap& map) {
  std::vector<std::string> written;
  written.reserve(map.to.size());
  for (const int32_t character : map.to) written.push_back(as_utf8(character));
  const std::vector<std::string_view> views(written.begin(), written.end());
  return {Tensor::of({std::ssize(map.from)}, map.from), text_tensor({std::ssize(views)}, views)};
}

// A few letters of two bytes have three in the other case.
ir::CallAttrs change_of_case(Shape shape) {
  shape.back() = shape.back() + ir::floor_div(shape.back(), 2);
  return {"map_characters", DType::u8, std::move(shape)};
}

Value* with_case(NodeContext& node, Value* x, const CaseMap& map) {
  const std::vector<Tensor> tables = case_tables(map);
  return node.call(change_of_case(x->shape()), {x, node.constant(tables[0]), node.constant(tables[1])});
}

Tensor in_lower_case(const Tensor& strings) {
  std::vector<Tensor> operands = case_tables(to_lower_case());
  operands.insert(operands.begin(), strings);
  const ir::CallAttrs attrs = change_of_case(strings.type().shape);
  return host::fold(Op::call, attrs, operands, {DType::u8, attrs.shape});
}

// If none is kept, an empty string stands for them.
Value* kept_strings(NodeContext& node, Value* list, Term is_kept) {
  const Dim size = list->shape()[0];
  const Term flags = is_kept.cast(DType::i64);
  const Dim count = node.dim_of(flags.reduce(ir::ReduceKind::sum, {0}), "the count");
  // Each goes to its rank among those kept, counted from 1; all the others go to place 0.
  const Term places = flags.with(node.add(Op::cumsum, {flags}, ir::CumsumAttrs{})) * flags;
  Value* blank = node.broadcast(node.scalar(DType::u8, 0), {size + 2, list->shape()[1]});
  Value* packed = node.add(Op::scatter_nd, {blank, places.reshape({size, 1}), list}, ir::ScatterAttrs{});
  return node.slice(packed, 0, 1, ir::max(count, 1));
}

Value* string_normalizer(NodeContext& node) {
  Value* x = strings_input(node, 0);
  if (x->rank() != 2 && x->rank() != 3) {
    fail(ErrorCode::invalid_model, "its input has rank ", x->rank() - 1, ", but must be [C] or [1,C]");
  }
  const std::string_view locale = node.has("locale") ? node.text("locale") : "";
  if (locale.starts_with("tr") || locale.starts_with("az")) {
    fail(ErrorCode::unsupported, "the locale ", in_quotes(locale),
         " has cases of its own, which are not supported");
  }
  const bool is_case_sensitive = node.flag("is_case_sensitive");
  Value* list = x->rank() == 3 ? squeeze(node, x, {0}) : x;
  if (const std::vector<std::string_view> words = node.texts("stopwords"); !words.empty()) {
    const Tensor stops = text_tensor({std::ssize(words)}, words);
    const Term found(node, is_case_sensitive ? look_up_rows(node, list, stops)
                                             : look_up_rows(node, with_case(node, list, to_lower_case()),
                                                            in_lower_case(stops)));
    list = kept_strings(node, list, equal(found, found.with(node.number(std::ssize(words)))));
  }
  const std::string_view action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (action != "NONE") list = with_case(node, list, action == "LOWER" ? to_lower_case() : to_upper_case());
  return give_strings(node, node.with_rank(list, x->rank()));
}

Value* regex_full_match(NodeContext& node) {
  Value* x = strings_input(node, 0);
  const Regex regex = compile_regex(node.text("pattern"));
  return node.call({"match_strings", DType::boolean, shape_of_strings(x)},
                   {x, node.constant(regex.steps), node.constant(regex.bounds)});
}

constexpr Operator kStringOperators[] = {
    {"RegexFullMatch", 1, regex_full_match},
    {"StringConcat", 2, string_concat},
    {"StringNormalizer", 1, string_normalizer},
    {"StringSplit", 1, string_split},
};

}  // namespace

Value* strings_input(const NodeContext& node, size_t index) {
  const Operand operand = node.operand(index);
  if (coding_of(operand) != &kText)
    fail(ErrorCode::invalid_model, "input number ", index + 1, " must be strings");
  return std::get<Coded>(operand).codes;
}

Value* equal_strings(NodeContext& node) {
  std::vector both = {strings_input(node, 0), strings_input(node, 1)};
  pad_to_one_width(node, both);
  const Term same(node, node.map(Op::equal, both));
  const Term all_same = same.cast(DType::u8).reduce(ir::ReduceKind::min, {same->rank() - 1});
  return all_same.reshape(shape_of_strings(same)).cast(DType::boolean);
}

Value* look_up_rows(FoldingBuilder& builder, Value* rows, const Tensor& keys) {
  const int64_t count = keys.shape().at(0);
  const int64_t width = keys.shape().at(1) * size_of(keys.dtype());
  std::map<std::string_view, int64_t> numbers;
  for (int64_t i = 0; i < count; ++i) numbers[as_text(keys.bytes().subspan(i * width, width))] = i;
  std::string sorted;
  ir::Ints order;
  for (const auto& [key, number] : numbers) {
    sorted += key;
    order.push_back(number);
  }
  Value* table = builder.constant(
      Tensor::copy_of(keys.dtype(), {std::ssize(order), keys.shape()[1]}, std::as_bytes(std::span(sorted))));
  order.push_back(count);
  Value* places = builder.call({"find_rows", DType::i64, shape_of_strings(rows)}, {rows, table});
  return builder.add(Op::gather, {builder.constant(Tensor::of({std::ssize(order)}, order)), places},
                     ir::AxisAttrs{0});
}

Family string_operators() { return kStringOperators; }

}  // namespace sprat::onnx
