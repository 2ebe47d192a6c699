// Recurrent layers. All that does not depend on the step before is computed for the whole sequence at once.
#include "onnx/operators/axes.h"
#include "onnx/operators/recurrent_loop.h"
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
    if (!node.optional_input(4)) return;
    Value* given = node.input_of_rank(4, 1, 1);
    if (is_float(given->dtype()))
      fail(ErrorCode::invalid_model, "sequence_lens must be integers, not ", given->dtype());
    node.require(ir::Relation::equal, given->shape()[0], x->shape()[1],
                 "sequence_lens has {} values, but the batch has {} sequences");
    lengths_ = node.cast(node.reshape(given, {1, 1, x->shape()[1], 1}), DType::i64);
    // A count of the wrong lengths is 0 in every good run, so it never calls for a new plan.
    const Term is_wrong = less(lengths(), lengths().like(0))
                              .map(Op::logical_or, less(Term(node, node.number(steps_)), lengths()));
    Value* wrong = is_wrong.cast(DType::i64).reduce(ir::ReduceKind::sum, {2});
    node.require(ir::Relation::at_most, node.dim_of(wrong, "sequence_lens"), 0,
                 "sequence_lens has {} values that are below {} or above the number of steps");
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

  // As [direction, batch, features]. After no steps it is zeros.
  Value* last(Value* x) const {
    const ir::PadAttrs one_before{{0, 1, 0, 0}, Shape(4, 0)};
    const auto from_zeros = [&](Value* steps) {
      return node_.add(Op::pad, {steps, node_.scalar(x->dtype(), 0)}, one_before);
    };
    if (!lengths_) {
      const Dim kept = ir::min(steps_, 1);
      Value* end = node_.slice(x, 1, steps_ - kept, kept);
      return squeeze(node_, kept == 1 ? end : node_.slice(from_zeros(end), 1, kept, 1), {1});
    }
    Shape shape = x->shape();
    shape[1] = 1;
    Value* step = node_.broadcast(lengths_, shape);
    return squeeze(node_, node_.add(Op::gather_elements, {from_zeros(x), step}, ir::AxisAttrs{1}), {1});
  }

 private:
  Term time() const { return {node_, node_.iota(steps_, 1, 4)}; }
  Term lengths() const { return {node_, lengths_}; }

  Value* reversed(Value* x) const {
    if (!lengths_) return node_.slice(x, 1, ir::max(steps_ - 1, 0), steps_, -1);
    const Term source = less(time(), lengths()).select(lengths() - 1 - time(), time());
    return node_.add(Op::gather_elements, {x, node_.broadcast(source, x->shape())}, ir::AxisAttrs{1});
  }

  NodeContext& node_;
  Dim steps_;
  std::string_view direction_;
  Value* lengths_ = nullptr;
};

// What the kinds of layer share: the checks of their operands, and the layouts of their results.
class RecurrentLayer {
 public:
  RecurrentLayer(NodeContext& node, int64_t gate_count, int64_t axis_of_units = 2)
      : node_(node),
        batch_first_(node.flag("layout")),
        x_(swapped(node.input_of_rank(0, 3, 3))),
        timeline_(node, x_, node.choice("direction", {"forward", "reverse", "bidirectional"})),
        units_(node.input_of_rank(2, 3, 3)->shape()[axis_of_units]),
        width_(gate_count * units_) {
    if (!is_float(x_->dtype()))
      fail(ErrorCode::invalid_model, "its input must be a float, not ", x_->dtype());
    if (node.has("hidden_size")) {
      node.require(ir::Relation::equal, node.integer("hidden_size"), units_,
                   "hidden_size is {}, but the recurrence weight has {}");
    }
  }

  int64_t directions() const { return timeline_.directions(); }
  const Dim& units() const { return units_; }
  const Dim& width() const { return width_; }
  const Dim& features() const { return x_->shape()[2]; }
  Value* x() const { return x_; }

  // With exactly this shape behind its axis of directions.
  Value* checked(Value* value, std::string_view what, Shape shape) const {
    shape.insert(shape.begin(), directions());
    if (value->rank() != std::ssize(shape))
      fail(ErrorCode::invalid_model, what, " is ", value->type(), ", but needs ", shape.size(), " axes");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      node_.require(ir::Relation::equal, value->shape()[axis], shape[axis],
                    cat(what, " has size {} on axis ", axis, ", but needs {}"));
    }
    return node_.reshape(value, std::move(shape));
  }

  // The same for an optional input, or null if it is absent.
  Value* operand(size_t index, std::string_view what, Shape shape) const {
    Value* value = node_.optional_input(index);
    return value ? checked(value, what, std::move(shape)) : nullptr;
  }
  Value* recurrence() const { return operand(2, "the recurrence weight", {width_, units_}); }
  Value* peepholes() const { return operand(7, "the peephole weight", {3 * units_}); }

  // The input's bias is half 0, and the recurrence's half 1. Null if there is none.
  Value* bias(int64_t half) const {
    Value* both = operand(3, "the bias", {2 * width_});
    return both ? node_.slice(both, 1, half * width_, width_) : nullptr;
  }
  Value* summed_bias() const {
    return node_.optional_input(3) ? node_.add(Op::add, {bias(0), bias(1)}) : nullptr;
  }

  Value* first_state(size_t index) const {
    const Dim& batch = x_->shape()[1];
    if (!node_.optional_input(index))
      return node_.broadcast(node_.scalar(x_->dtype(), 0), {directions(), batch, units_});
    return checked(swapped(node_.input_of_rank(index, 3, 3)), "the first state", {batch, units_});
  }

  // The input's share of the gates, in the order in which each direction meets the steps. One product serves
  // both directions.
  Value* gates(Value* bias) const {
    const Dim columns = directions() * width_;
    Value* weight =
        node_.reshape(checked(node_.input(1), "the weight", {width_, features()}), {columns, features()});
    Term sums(node_, node_.add(Op::matmul, {x_, weight}, ir::MatMulAttrs{.transpose_b = true}));
    if (bias) sums = sums + sums.with(bias).reshape({columns});
    return turned(
        move_axis(node_, sums.reshape({x_->shape()[0], x_->shape()[1], directions(), width_}), 2, 0));
  }
  Value* turned(Value* x) const { return timeline_.turned(x); }

  // From each state after every step. Gives the first output.
  Value* finish(const std::vector<Value*>& histories) const {
    for (size_t i = 0; i < histories.size(); ++i) {
      if (node_.wants_output(1 + i)) node_.set_output(1 + i, swapped(timeline_.last(histories[i])));
    }
    return node_.transpose(timeline_.zeroed_beyond_length(turned(histories[0])),
                           batch_first_ ? ir::Ints{2, 1, 0, 3} : ir::Ints{1, 0, 2, 3});
  }

  // The share of these gates, counted in layers of units, along an axis.
  Term part(const CellStep& step, Term x, int64_t axis, int64_t first, int64_t count = 1) const {
    return x.with(step.body.builder().slice(x, axis, first * units_, count * units_));
  }

 private:
  Value* swapped(Value* x) const { return batch_first_ ? move_axis(node_, x, 1, 0) : x; }

  NodeContext& node_;
  bool batch_first_;
  Value* x_;
  Timeline timeline_;
  Dim units_;
  Dim width_;
};

Term times_rows_of(const CellStep& step, Term x, Term weight) {
  return x.with(step.body.builder().add(Op::matmul, {x, weight}, ir::MatMulAttrs{.transpose_b = true}));
}

Value* rnn(NodeContext& node) {
  const RecurrentLayer layer(node, 1);
  const CellFunctions functions(node, layer.directions(), {"Tanh"});
  const auto cell = [&, recurrence = layer.recurrence()](const CellStep& step) {
    const Term sums = times_rows_of(step, step.states[0], step.own(recurrence)) + step.gates;
    return std::vector{functions.apply(step.direction, 0, functions.clipped(sums))};
  };
  return layer.finish(run_cell(node, layer.gates(layer.summed_bias()), {layer.first_state(5)}, cell));
}

Value* gru(NodeContext& node) {
  const RecurrentLayer layer(node, 3);
  const CellFunctions functions(node, layer.directions(), {"Sigmoid", "Tanh"});
  const bool linear_before_reset = node.flag("linear_before_reset");
  const auto cell = [&, recurrence = layer.recurrence(), bias = layer.bias(1)](const CellStep& step) {
    const auto activated = [&](size_t which, Term x) {
      return functions.apply(step.direction, which, functions.clipped(x));
    };
    const auto recalled = [&](Term x, int64_t first, int64_t count) {
      const Term sums = times_rows_of(step, x, layer.part(step, step.own(recurrence), 0, first, count));
      return bias ? sums + layer.part(step, step.own(bias), 0, first, count) : sums;
    };
    const Term hidden = step.states[0];
    const Term both = activated(0, recalled(hidden, 0, 2) + layer.part(step, step.gates, 1, 0, 2));
    const Term update = layer.part(step, both, 1, 0);
    const Term reset = layer.part(step, both, 1, 1);
    const Term memory = linear_before_reset ? reset * recalled(hidden, 2, 1) : recalled(reset * hidden, 2, 1);
    const Term candidate = activated(1, memory + layer.part(step, step.gates, 1, 2));
    return std::vector{(1 - update) * candidate + update * hidden};
  };
  return layer.finish(run_cell(node, layer.gates(layer.bias(0)), {layer.first_state(5)}, cell));
}

// `recalled` gives the hidden state's share of the gates.
Value* lstm_as_loop(NodeContext& node, const RecurrentLayer& layer, const CellFunctions& functions,
                    Value* gates, const std::function<Term(const CellStep&)>& recalled) {
  const bool is_coupled = node.flag("input_forget");
  const auto cell = [&, peepholes = layer.peepholes()](const CellStep& step) {
    const Term sums = recalled(step) + step.gates;
    const auto gate = [&](int64_t which, Term seen) {
      Term sum = layer.part(step, sums, 1, which);
      if (peepholes) sum = sum + seen * layer.part(step, step.own(peepholes), 0, which);
      return functions.apply(step.direction, 0, functions.clipped(sum));
    };
    const Term old = step.states[1];
    const Term input = gate(0, old);
    const Term candidate =
        functions.apply(step.direction, 1, functions.clipped(layer.part(step, sums, 1, 3)));
    const Term memory = (is_coupled ? 1 - input : gate(2, old)) * old + input * candidate;
    // As in ONNX Runtime, the clip bounds the gates and not the memory.
    return std::vector{gate(1, memory) * functions.apply(step.direction, 2, memory), memory};
  };
  return layer.finish(run_cell(node, gates, {layer.first_state(5), layer.first_state(6)}, cell));
}

Value* lstm(NodeContext& node) {
  const RecurrentLayer layer(node, 4);
  const CellFunctions functions(node, layer.directions(), {"Sigmoid", "Tanh", "Tanh"});
  Value* gates = layer.gates(layer.summed_bias());
  Value* recurrence = layer.recurrence();
  if (node.flag("input_forget") || !functions.are_usual()) {
    return lstm_as_loop(node, layer, functions, gates, [&](const CellStep& step) {
      return times_rows_of(step, step.states[0], step.own(recurrence));
    });
  }
  std::vector<Value*> operands = {gates, recurrence, layer.first_state(5), layer.first_state(6)};
  if (Value* peepholes = layer.peepholes()) operands.push_back(peepholes);
  Value* states = node.add(Op::lstm, std::move(operands));
  const auto state = [&](int64_t which) { return squeeze(node, node.slice(states, 0, which, 1), {0}); };
  return layer.finish({state(0), state(1)});
}

// `x` is quantised over its own range first.
Term times_quantized(ir::Builder& builder, Value* x, Value* weight, Value* scale, Value* zero_point) {
  const Term x_scale(builder, builder.add(Op::dynamic_scale, {x}));
  Value* x_zero = builder.add(Op::dynamic_zero_point, {x});
  Value* integers = builder.add(Op::quantize, {x, x_scale, x_zero});
  const Term sums(builder,
                  builder.add(Op::integer_matmul, {integers, weight, x_zero, zero_point}, ir::MatMulAttrs{}));
  return sums.cast(DType::f32) * (x_scale * x_scale.with(scale));
}

// Its weights are 8-bit and transposed. Each step quantises the hidden state anew.
Value* dynamic_quantize_lstm(NodeContext& node) {
  const RecurrentLayer layer(node, 4, 1);
  const CellFunctions functions(node, layer.directions(), {"Sigmoid", "Tanh", "Tanh"});
  // One number for a direction, or one for each of its columns.
  const auto parameter = [&](size_t index, std::string_view what) {
    const bool by_column = node.input_of_rank(index, 1, 2)->rank() == 2;
    Value* value = layer.operand(index, what, by_column ? Shape{layer.width()} : Shape{});
    return node.reshape(value, {layer.directions(), 1, by_column ? layer.width() : 1});
  };
  const Shape& shape = layer.x()->shape();
  Term gates = times_quantized(node, node.reshape(layer.x(), {1, shape[0] * shape[1], shape[2]}),
                               layer.checked(node.input(1), "the weight", {layer.features(), layer.width()}),
                               parameter(8, "the weight's scale"), parameter(9, "the weight's zero point"));
  if (Value* bias = layer.summed_bias()) gates = gates + gates.with(unsqueeze(node, bias, {1}));
  gates = gates.reshape({layer.directions(), shape[0], shape[1], layer.width()});

  const auto recalled = [weight = layer.operand(2, "the recurrence weight", {layer.units(), layer.width()}),
                         scale = parameter(10, "the recurrence's scale"),
                         zero_point = parameter(11, "the recurrence's zero point")](const CellStep& step) {
    return times_quantized(step.body.builder(), step.states[0], step.own(weight), step.own(scale),
                           step.own(zero_point));
  };
  return lstm_as_loop(node, layer, functions, layer.turned(gates), recalled);
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", 6, gru},
    {"LSTM", 8, lstm},
    {"RNN", 6, rnn},
    {"com.microsoft.DynamicQuantizeLSTM", 12, dynamic_quantize_lstm},
};

}  // namespace

Family recurrent_operators() { return kRecurrentOperators; }

}  // namespace sprat::onnx
