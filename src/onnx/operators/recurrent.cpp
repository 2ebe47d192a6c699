// Recurrent layers. All that does not depend on the step before is computed for the whole sequence at once.
#include <array>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Shape;
using ir::Value;

// Tensors here are [direction, time, batch, features].
class Timeline {
 public:
  Timeline(NodeContext& node, const Value* x, std::string_view direction)
      : node_(node), steps_(x->shape()[0]), direction_(direction) {
    if (Value* lengths = node.optional_input(4)) {
      lengths_ = node.cast(node.reshape(lengths, {1, 1, x->shape()[1], 1}), DType::i64);
    }
  }

  int64_t directions() const { return direction_ == "bidirectional" ? 2 : 1; }

  // Turns the directions that run backward round, or back again.
  Value* turned(Value* x) const {
    if (direction_ == "forward") return x;
    if (direction_ == "reverse") return reversed(x);
    return node_.add(Op::concat, {node_.slice(x, 0, 0, 1), reversed(node_.slice(x, 0, 1, 1))},
                     ir::AxisAttrs{0});
  }

  // Steps beyond a sequence's length were computed too, but nothing earlier depends on them.
  Value* zeroed_beyond_length(Value* x) const {
    return lengths_ ? less(time(), lengths()).select(x, node_.scalar(x->dtype(), 0)) : x;
  }

  // As [direction, batch, features].
  Value* last(Value* x) const {
    if (!lengths_) return squeeze(node_, node_.slice(x, 1, steps_ - 1, 1), {1});
    const Term step = (lengths() - 1).map(Op::max, lengths().like(0));
    Shape shape = x->shape();
    shape[1] = 1;
    Value* picked = node_.add(Op::gather_elements, {x, node_.broadcast(step, shape)}, ir::AxisAttrs{1});
    return squeeze(node_, less(step, lengths()).select(picked, node_.scalar(x->dtype(), 0)), {1});
  }

 private:
  Term time() const { return {node_, node_.iota(steps_, 1, 4)}; }
  Term lengths() const { return {node_, lengths_}; }

  Value* reversed(Value* x) const {
    if (!lengths_) return node_.slice(x, 1, steps_ - 1, steps_, -1);
    const Term source = less(time(), lengths()).select(lengths() - 1 - time(), time());
    return node_.add(Op::gather_elements, {x, node_.broadcast(source, x->shape())}, ir::AxisAttrs{1});
  }

  NodeContext& node_;
  Dim steps_;
  std::string_view direction_;
  Value* lengths_ = nullptr;
};

void refuse_unusual_cells(NodeContext& node) {
  constexpr std::array<std::string_view, 3> kUsual = {"Sigmoid", "Tanh", "Tanh"};
  const std::vector<std::string_view> activations = node.texts("activations");
  for (size_t i = 0; i < activations.size(); ++i) {
    if (activations[i] == kUsual[i % 3]) continue;
    fail(ErrorCode::unsupported, "the activation ", in_quotes(activations[i]),
         " is not supported there; only Sigmoid, Tanh, Tanh are");
  }
  if (node.flag("input_forget")) fail(ErrorCode::unsupported, "input_forget is not supported");
}

Value* lstm(NodeContext& node) {
  refuse_unusual_cells(node);
  const bool batch_first = node.flag("layout");
  const auto swapped = [&](Value* x) { return batch_first ? move_axis(node, x, 1, 0) : x; };
  Value* x = swapped(node.input_of_rank(0, 3, 3));
  Value* weight = node.input_of_rank(1, 3, 3);
  Value* recurrence = node.input_of_rank(2, 3, 3);
  const Timeline timeline(node, x, node.choice("direction", {"forward", "reverse", "bidirectional"}));
  const int64_t directions = timeline.directions();
  const Dim steps = x->shape()[0];
  const Dim batch = x->shape()[1];
  const Dim units = recurrence->shape()[2];
  node.require(ir::Relation::at_most, 1, steps, "the sequence needs at least {} step, but has {}");
  node.require(ir::Relation::equal, weight->shape()[0], directions,
               "the weight has {} directions, but needs {}");
  if (node.has("hidden_size")) {
    node.require(ir::Relation::equal, node.integer("hidden_size"), units,
                 "hidden_size is {}, but the recurrence weight has {}");
  }

  // One product for both directions.
  const Dim columns = directions * weight->shape()[1];
  Term gates(node, node.add(Op::matmul, {x, node.reshape(weight, {columns, weight->shape()[2]})},
                            ir::MatMulAttrs{.transpose_b = true}));
  if (node.optional_input(3)) {
    const Term both = Term(node, node.input(3)).reshape({directions, 2, 4 * units});
    const Term bias = both.with(node.slice(both, 1, 0, 1)) + both.with(node.slice(both, 1, 1, 1));
    gates = gates + bias.reshape({columns});
  }
  std::vector<Value*> operands = {
      timeline.turned(move_axis(node, gates.reshape({steps, batch, directions, weight->shape()[1]}), 2, 0)),
      recurrence};
  for (const size_t index : {5, 6}) {
    operands.push_back(node.optional_input(index)
                           ? swapped(node.input_of_rank(index, 3, 3))
                           : node.broadcast(gates.like(0), {directions, batch, units}));
  }
  if (Value* peepholes = node.optional_input(7)) operands.push_back(peepholes);
  Value* states = node.add(Op::lstm, std::move(operands));

  const auto state = [&](int64_t which) { return squeeze(node, node.slice(states, 0, which, 1), {0}); };
  for (const int64_t which : {0, 1}) {
    if (node.wants_output(1 + which)) node.set_output(1 + which, swapped(timeline.last(state(which))));
  }
  return node.transpose(timeline.zeroed_beyond_length(timeline.turned(state(0))),
                        batch_first ? ir::Ints{2, 1, 0, 3} : ir::Ints{1, 0, 2, 3});
}

constexpr Operator kRecurrentOperators[] = {{"LSTM", 8, lstm}};

}  // namespace

Family recurrent_operators() { return kRecurrentOperators; }

}  // namespace sprat::onnx
