// Sequences whose length the importer can work out. None of them reaches the graph.
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Value;
using Items = std::vector<Value*>;

// Each edit copies the list, which takes about a node's time for this many items.
constexpr int64_t kItemsANode = 64;

const Items& sequence_input(const NodeContext& node) {
  const Operand operand = node.operand(0);
  const Sequence* sequence = std::get_if<Sequence>(&operand);
  if (!sequence) fail(ErrorCode::invalid_model, "its first input must be a sequence");
  return **sequence;  // The node's own operand keeps it alive.
}

Value* give_sequence(NodeContext& node, Items items) {
  node.scope().model().spend(std::ssize(items) / kItemsANode);
  node.set_output(0, std::make_shared<const Items>(std::move(items)));
  return nullptr;
}

// From 0 to `highest`, which is also the default.
int64_t position_input(NodeContext& node, size_t index, int64_t highest) {
  const int64_t length = std::ssize(sequence_input(node));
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
  return give_sequence(node, {});
}

Value* sequence_construct(NodeContext& node) { return give_sequence(node, node.inputs()); }

Value* sequence_length(NodeContext& node) { return node.number(std::ssize(sequence_input(node))); }

Value* sequence_at(NodeContext& node) {
  const Items& items = sequence_input(node);
  return items[position_input(node, 1, std::ssize(items) - 1)];
}

Value* sequence_insert(NodeContext& node) {
  Items items = sequence_input(node);
  items.insert(items.begin() + position_input(node, 2, std::ssize(items)), node.input(1));
  return give_sequence(node, std::move(items));
}

Value* sequence_erase(NodeContext& node) {
  Items items = sequence_input(node);
  items.erase(items.begin() + position_input(node, 1, std::ssize(items) - 1));
  return give_sequence(node, std::move(items));
}

Value* concat_from_sequence(NodeContext& node) {
  Items items = sequence_input(node);
  if (items.empty()) fail(ErrorCode::invalid_model, "the sequence is empty");
  node.scope().model().spend(std::ssize(items));
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis")) {
    for (Value*& item : items) item = unsqueeze(node, item, {checked_axis(axis, item->rank() + 1)});
  }
  return node.add(ir::Op::concat, items, ir::AxisAttrs{checked_axis(axis, items[0]->rank())});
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
  Value* x = node.input(0);
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank());
  Value* split = node.optional_input(1);
  const ir::Shape sizes = split && split->rank() > 0 ? node.dims_of(split, "the split")
                                                     : chunks_of(node, x->shape()[axis],
                                                                 split ? node.dim_of(split, "the split") : 1);
  Items items = split_into(node, x, axis, sizes);
  if (!node.flag("keepdims", true) && !split) {
    for (Value*& item : items) item = squeeze(node, item, {axis});
  }
  return give_sequence(node, std::move(items));
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", 1, concat_from_sequence},
    {"SequenceAt", 2, sequence_at},
    {"SequenceConstruct", Operator::kAnyNumber, sequence_construct},
    {"SequenceEmpty", 0, sequence_empty},
    {"SequenceErase", 2, sequence_erase},
    {"SequenceInsert", 3, sequence_insert},
    {"SequenceLength", 1, sequence_length},
    {"SplitToSequence", 2, split_to_sequence},
};

}  // namespace

Family sequence_operators() { return kSequenceOperators; }

}  // namespace sprat::onnx
