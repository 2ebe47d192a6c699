// Sequences whose length the importer can work out, and optionals likewise. None of them reaches the graph.
#include "onnx/coded_moves.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Value;
using Items = std::vector<Value*>;

// Each edit copies the list, which takes about a node's time for this many items.
constexpr int64_t kItemsANode = 64;

Sequence sequence_input(const NodeContext& node) {
  const Operand operand = node.operand(0);
  const Sequence* sequence = std::get_if<Sequence>(&operand);
  if (!sequence) fail(ErrorCode::invalid_model, "its first input must be a sequence");
  return *sequence;
}

Value* give_sequence(NodeContext& node, Items items, const Coding* coding) {
  node.scope().model().spend(std::ssize(items) / kItemsANode);
  node.set_output(0, Sequence(std::move(items), coding));
  return nullptr;
}

// The tensor that stands for `operand` beside `others`, whose `coding` the first item sets.
Value* new_item(const Operand& operand, const Items& others, const Coding*& coding) {
  Value* item = as_tensor_or_codes(operand, "an item");
  if (others.empty()) {
    coding = coding_of(operand);
  } else if (coding_of(operand) != coding || item->dtype() != others[0]->dtype()) {
    fail(ErrorCode::invalid_model, "the items of a sequence must have one element type");
  }
  return item;
}

// No operator sees the axis of a string's bytes.
int64_t visible_rank(const Value* item, const Coding* coding) {
  return item->rank() - (coding == &kText ? 1 : 0);
}

// From 0 to `highest`, which is also the default.
int64_t position_input(NodeContext& node, size_t index, int64_t highest) {
  const int64_t length = std::ssize(*sequence_input(node).items);
  const Value* input = node.optional_input(index);
  const ir::Ints given = input ? node.known_integers(input, "the position") : ir::Ints{highest};
  expect_length("position", given.size(), 1);
  if (given[0] < -length || given[0] > highest) {
    fail(ErrorCode::invalid_model, "position ", given[0], " is out of range for a sequence of ", length);
  }
  return given[0] < 0 ? given[0] + length : given[0];
}

Value* sequence_empty(NodeContext& node) {
  node.ignore("dtype");  // The items bring their own.
  return give_sequence(node, {}, nullptr);
}

Value* sequence_construct(NodeContext& node) {
  Items items;
  const Coding* coding = nullptr;
  for (size_t i = 0; i < std::max<size_t>(node.input_count(), 1); ++i) {
    items.push_back(new_item(node.operand(i), items, coding));
  }
  return give_sequence(node, std::move(items), coding);
}

Value* sequence_length(NodeContext& node) { return node.number(std::ssize(*sequence_input(node).items)); }

Value* sequence_at(NodeContext& node) {
  const auto [items, coding] = sequence_input(node);
  node.set_output(0, with_coding((*items)[position_input(node, 1, std::ssize(*items) - 1)], coding));
  return nullptr;
}

Value* sequence_insert(NodeContext& node) {
  Sequence sequence = sequence_input(node);
  Items items = *sequence.items;
  Value* item = new_item(node.operand(1), items, sequence.coding);
  items.insert(items.begin() + position_input(node, 2, std::ssize(items)), item);
  return give_sequence(node, std::move(items), sequence.coding);
}

Value* sequence_erase(NodeContext& node) {
  const Sequence sequence = sequence_input(node);
  Items items = *sequence.items;
  items.erase(items.begin() + position_input(node, 1, std::ssize(items) - 1));
  return give_sequence(node, std::move(items), sequence.coding);
}

Value* concat_from_sequence(NodeContext& node) {
  const Sequence sequence = sequence_input(node);
  const Coding* coding = sequence.coding;
  Items items = *sequence.items;
  if (items.empty()) fail(ErrorCode::invalid_model, "the sequence is empty");
  node.scope().model().spend(std::ssize(items));
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis")) {
    for (Value*& item : items)
      item = unsqueeze(node, item, {checked_axis(axis, visible_rank(item, coding) + 1)});
  }
  if (coding == &kText) pad_to_one_width(node, items);
  const ir::AxisAttrs along{checked_axis(axis, visible_rank(items[0], coding))};
  node.set_output(0, with_coding(node.add(ir::Op::concat, items, along), coding));
  return nullptr;
}

ir::Shape chunks_of(NodeContext& node, const Dim& size, const Dim& chunk) {
  node.require(ir::Relation::at_most, 1, chunk, "the split must be at least {}, but is {}");
  const int64_t count = node.known(ir::ceil_div(size, chunk), "the number of parts");
  node.scope().model().spend(count);
  ir::Shape sizes(count, chunk);
  if (count > 0) sizes.back() = size - chunk * (count - 1);
  return sizes;
}

Value* split_to_sequence(NodeContext& node) {
  Value* x = as_tensor_or_codes(node.operand(0), "its input");
  const Coding* coding = coding_of(node.operand(0));
  const int64_t axis = checked_axis(node.integer("axis", 0), visible_rank(x, coding));
  Value* split = node.optional_input(1);
  const ir::Shape sizes = split && split->rank() > 0 ? node.dims_of(split, "the split")
                                                     : chunks_of(node, x->shape()[axis],
                                                                 split ? node.dim_of(split, "the split") : 1);
  Items items = split_into(node, x, axis, sizes);
  if (!node.flag("keepdims", true) && !split) {
    for (Value*& item : items) item = squeeze(node, item, {axis});
  }
  return give_sequence(node, std::move(items), coding);
}

// A tensor among the inputs goes whole to every turn.
Value* sequence_map(NodeContext& node) {
  const GraphProto& body = node.subgraph("body");
  const size_t length = sequence_input(node).items->size();
  if (body.outputs.size() < node.output_count()) {
    fail(ErrorCode::invalid_model, "its body has ", body.outputs.size(), " outputs, but needs ",
         node.output_count());
  }
  std::vector<Operand> inputs;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Sequence* sequence = std::get_if<Sequence>(&inputs.emplace_back(node.operand(i)));
    if (sequence && sequence->items->size() != length) {
      fail(ErrorCode::invalid_input, "its sequences have different lengths, ", length, " and ",
           sequence->items->size());
    }
  }
  std::vector<Items> mapped(node.output_count());
  std::vector<const Coding*> codings(mapped.size());
  for (size_t turn = 0; turn < length; ++turn) {
    std::vector<Operand> samples = inputs;
    for (Operand& sample : samples) {
      const Sequence* sequence = std::get_if<Sequence>(&sample);
      if (sequence) sample = with_coding((*sequence->items)[turn], sequence->coding);
    }
    const std::vector<Operand> results = node.inline_subgraph(body, samples);
    for (size_t i = 0; i < mapped.size(); ++i)
      mapped[i].push_back(new_item(results[i], mapped[i], codings[i]));
  }
  for (size_t i = 0; i < mapped.size(); ++i) node.set_output(i, Sequence(std::move(mapped[i]), codings[i]));
  return nullptr;
}

bool has_element(const NodeContext& node) {
  return node.operand(0) != Operand() && node.operand(0) != Operand(EmptyOptional());
}

Value* make_optional(NodeContext& node) {
  node.ignore("type");  // An element brings its own, and an empty optional needs none.
  node.set_output(0, has_element(node) ? node.operand(0) : Operand(EmptyOptional()));
  return nullptr;
}

Value* optional_has_element(NodeContext& node) {
  return node.scalar(DType::boolean, has_element(node) ? 1 : 0);
}

Value* optional_get_element(NodeContext& node) {
  if (!has_element(node)) fail(ErrorCode::invalid_input, "the optional has no element");
  node.set_output(0, node.operand(0));
  return nullptr;
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", 1, concat_from_sequence},
    {"Optional", 1, make_optional},
    {"OptionalGetElement", 1, optional_get_element},
    {"OptionalHasElement", 1, optional_has_element},
    {"SequenceAt", 2, sequence_at},
    {"SequenceConstruct", Operator::kAnyNumber, sequence_construct},
    {"SequenceEmpty", 0, sequence_empty},
    {"SequenceErase", 2, sequence_erase},
    {"SequenceInsert", 3, sequence_insert},
    {"SequenceLength", 1, sequence_length},
    {"SequenceMap", Operator::kAnyNumber, sequence_map},
    {"SplitToSequence", 2, split_to_sequence},
};

}  // namespace

Family sequence_operators() { return kSequenceOperators; }

}  // namespace sprat::onnx
