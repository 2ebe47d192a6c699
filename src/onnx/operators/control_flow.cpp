// If, Loop and Scan.
#include <algorithm>
#include <functional>

#include "onnx/operators/axes.h"
#include "onnx/operators/body.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Shape;
using ir::Value;
using Values = std::vector<Value*>;
using Operands = std::vector<Operand>;

// A loop over constants that would unroll to more stays a loop.
constexpr int64_t kMostUnrolledNodes = 20'000;

// What such an operand is made of may change from one iteration to the next.
bool needs_unrolling(const Operand& operand) {
  return std::holds_alternative<Sequence>(operand) || std::holds_alternative<EmptyOptional>(operand);
}

Values as_tensors(const Operands& operands) {
  Values values;
  for (const Operand& operand : operands) values.push_back(as_tensor(operand, "a value of its body"));
  return values;
}

Value* give(NodeContext& node, const Operands& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) node.set_output(i, outputs[i]);
  return nullptr;
}

const GraphProto& subgraph_with(NodeContext& node, std::string_view name, size_t inputs, size_t outputs) {
  const GraphProto& graph = node.subgraph(name);
  if (graph.inputs.size() < inputs || graph.outputs.size() < outputs) {
    fail(ErrorCode::invalid_model, "its ", name, " has ", graph.inputs.size(), " inputs and ",
         graph.outputs.size(), " outputs, but needs ", inputs, " and ", outputs);
  }
  return graph;
}

Value* scalar_of_type(ir::Builder& builder, Value* value, DType dtype, std::string_view what) {
  if (value->dtype() != dtype)
    fail(ErrorCode::invalid_model, what, " must be ", dtype, ", not ", value->dtype());
  builder.require(ir::Relation::equal, ir::element_count(value->shape()), 1,
                  cat(what, " has {} values, not {}"));
  return builder.reshape(value, {});
}

Values add_control_node(NodeContext& node, ir::NodeSpec spec) {
  spec.origin = node.origin();
  const ir::Node* added = node.graph().add_node(std::move(spec));
  for (const Value* result : added->outputs()) node.region().symbols().bind_to(result);
  return {added->outputs().begin(), added->outputs().end()};
}

Value* branch(NodeContext& node) {
  Value* condition = scalar_of_type(node, node.input(0), DType::boolean, "the condition");
  const GraphProto& then_graph = subgraph_with(node, "then_branch", 0, node.output_count());
  const GraphProto& else_graph = subgraph_with(node, "else_branch", 0, node.output_count());
  const auto inline_chosen = [&](std::string_view what) {
    const bool holds = node.known(condition, what).integer_at(0) != 0;
    return give(node, node.inline_subgraph(holds ? then_graph : else_graph, {}));
  };
  if (condition->constant()) return inline_chosen("the condition");

  Body first(node);
  Body second(node);
  for (Body* body : {&first, &second}) {
    body->capture_for(then_graph);
    body->capture_for(else_graph);
  }
  Operands firsts = first.import(then_graph, {});
  Operands seconds = second.import(else_graph, {});
  firsts.resize(node.output_count());
  seconds.resize(node.output_count());
  if (!std::ranges::equal(firsts, seconds, have_one_form)) {
    return inline_chosen("the condition of branches whose sequences or optionals differ in length");
  }
  const Values a = carriers_of(firsts);
  const Values b = carriers_of(seconds);
  if (a.empty()) return give(node, firsts);
  if (!std::ranges::equal(a, b, {}, &Value::rank, &Value::rank)) {
    return inline_chosen("the condition of branches whose results differ in rank");
  }

  ir::ControlAttrs attrs;
  for (size_t i = 0; i < a.size(); ++i) {
    Shape& shape = attrs.shapes.emplace_back(a[i]->shape());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != b[i]->shape()[axis]) shape[axis] = node.region().symbols().add({});
    }
  }
  ir::NodeSpec spec{.op = Op::branch, .inputs = first.arguments(), .attributes = std::move(attrs)};
  spec.inputs.insert(spec.inputs.begin(), condition);
  spec.regions.push_back(first.finish(a));
  spec.regions.push_back(second.finish(b));
  return give(node, with_carriers(firsts, add_control_node(node, std::move(spec))));
}

struct LoopStart {
  /// Null for no limit.
  Value* most;
  Value* go_on;
  Values carried;
};

// Builds one iteration, and gives (go on, carried..., items...).
using Step = std::function<Values(Body& body, Value* iteration, const Values& carried)>;

// For each carried value, which of its axes change in size from one iteration to another.
using VaryingAxes = std::vector<std::vector<bool>>;

Shape with_new_symbols(NodeContext& node, Shape shape, const std::vector<bool>& varying) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (varying[axis]) shape[axis] = node.region().symbols().add({});
  }
  return shape;
}

// Gives whether it found any that were not marked yet.
bool mark_varying_axes(const Values& before, std::span<Value* const> after, VaryingAxes& varying) {
  bool found = false;
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i]->rank() != after[i]->rank()) {
      fail(ErrorCode::unsupported, "a carried value changes from ", before[i]->type(), " to ",
           after[i]->type(), ", but its rank must stay the same");
    }
    for (int64_t axis = 0; axis < before[i]->rank(); ++axis) {
      if (varying[i][axis] || before[i]->shape()[axis] == after[i]->shape()[axis]) continue;
      varying[i][axis] = found = true;
    }
  }
  return found;
}

bool is_constant_true(const Value* value) {
  return value->constant() && value->constant()->integer_at(0) != 0;
}

Dim iteration_count(NodeContext& node, const LoopStart& start, const Value* go_on) {
  const bool runs_to_the_end = start.most && is_constant_true(start.go_on) && is_constant_true(go_on);
  const std::optional<Elements> most = runs_to_the_end ? node.tracker().elements(start.most) : std::nullopt;
  if (!most) return node.region().symbols().add({});
  const Dim& count = most->front().numerator;
  return node.tracker().never_negative(count) ? count : ir::max(count, 0);
}

// The body is first built for the sizes that the loop starts with. Those that it turns out to change become
// symbols, and it is built again.
Values build_loop(NodeContext& node, const LoopStart& start, const Step& step) {
  const size_t carried_count = start.carried.size();
  VaryingAxes varying;
  for (const Value* value : start.carried) varying.emplace_back(value->rank());
  while (true) {
    Body body(node);
    Value* iteration = body.add_varying_input({DType::i64, {}});
    Values carried;
    for (size_t i = 0; i < carried_count; ++i) {
      const Value* first = start.carried[i];
      carried.push_back(
          body.add_varying_input({first->dtype(), with_new_symbols(node, first->shape(), varying[i])}));
    }
    const Values results = step(body, iteration, carried);
    if (mark_varying_axes(carried, std::span(results).subspan(1), varying)) continue;

    ir::ControlAttrs attrs{.carried = std::ssize(carried)};
    for (size_t i = 0; i < carried_count; ++i) {
      attrs.shapes.push_back(with_new_symbols(node, start.carried[i]->shape(), varying[i]));
    }
    for (const Value* item : std::span(results).subspan(1 + carried_count)) {
      Shape& shape = attrs.shapes.emplace_back(Shape{iteration_count(node, start, results[0])});
      for (const Dim& size : item->shape()) {
        shape.push_back(body.is_local(size) ? node.region().symbols().add({}) : size);
      }
    }
    ir::NodeSpec spec{.op = Op::loop,
                      .inputs = {start.most ? start.most : node.number(INT64_MAX), start.go_on},
                      .attributes = std::move(attrs)};
    spec.inputs.insert(spec.inputs.end(), start.carried.begin(), start.carried.end());
    spec.inputs.insert(spec.inputs.end(), body.arguments().begin(), body.arguments().end());
    spec.regions.push_back(body.finish(results));
    return add_control_node(node, std::move(spec));
  }
}

// A Loop's body may declare its iteration and its condition as vectors of one element.
Operands body_inputs(ir::Builder& builder, const GraphProto& body, Value* iteration, Operands carried) {
  const auto as_declared = [&](Value* scalar, const ValueInfoProto& declared) {
    return declared.shape && declared.shape->size() == 1 ? builder.reshape(scalar, {1}) : scalar;
  };
  carried.insert(carried.begin(), {as_declared(iteration, body.inputs[0]),
                                   as_declared(builder.scalar(DType::boolean, 1), body.inputs[1])});
  return carried;
}

Value* go_on_of(ir::Builder& builder, const Operand& first_output) {
  return scalar_of_type(builder, as_tensor(first_output, "the condition"), DType::boolean, "the condition");
}

// Gives the outputs, or nothing if the loop is too long or its end is not known, and it need not be unrolled.
std::optional<Operands> unroll(NodeContext& node, const GraphProto& body, const LoopStart& start,
                               Operands carried) {
  const bool must = std::ranges::any_of(carried, needs_unrolling);
  const std::string_view what = "the end of a loop that carries a sequence or an empty optional";
  if (!must && start.most && !start.most->constant()) return std::nullopt;
  const int64_t most = start.most ? node.known(start.most, what).integer_at(0) : INT64_MAX;

  std::vector<Values> items(body.outputs.size() - 1 - carried.size());
  const ModelContext& model = node.scope().model();
  const int64_t most_spent = model.spent + kMostUnrolledNodes;
  Value* go_on = start.go_on;
  for (int64_t iteration = 0; iteration < most; ++iteration) {
    if (!must && (!go_on->constant() || model.spent > most_spent)) return std::nullopt;
    if (node.known(go_on, what).integer_at(0) == 0) break;
    const Operands results =
        node.inline_subgraph(body, body_inputs(node, body, node.number(iteration), carried));
    go_on = go_on_of(node, results[0]);
    std::copy_n(results.begin() + 1, carried.size(), carried.begin());
    for (size_t i = 0; i < items.size(); ++i) {
      const Operand& item = results[1 + carried.size() + i];
      if (!must && coding_of(item)) return std::nullopt;
      items[i].push_back(unsqueeze(node, as_tensor(item, "a scan output"), {0}));
    }
  }
  for (const Values& stack : items) {
    if (stack.empty()) return std::nullopt;
    carried.emplace_back(node.add(Op::concat, stack, ir::AxisAttrs{0}));
  }
  return carried;
}

// Such a loop only builds a constant or a list, and unrolling it leaves nothing to run.
bool is_worth_unrolling(const NodeContext& node, const GraphProto& body, const Operands& carried) {
  const auto is_constant = [](const Operand& operand) {
    Value* const* value = std::get_if<Value*>(&operand);
    return value && *value && (*value)->constant();
  };
  const auto captures_constant = [&](std::string_view name) { return is_constant(node.scope().find(name)); };
  return std::ranges::any_of(carried, needs_unrolling) ||
         (std::ranges::all_of(carried, is_constant) && std::ranges::all_of(body.captures, captures_constant));
}

Value* loop(NodeContext& node) {
  Operands carried;
  for (size_t i = 2; i < node.input_count(); ++i) carried.push_back(node.operand(i));
  const GraphProto& graph =
      subgraph_with(node, "body", 2 + carried.size(), 1 + std::max(carried.size(), node.output_count()));
  LoopStart start{
      .most = node.optional_input(0) ? scalar_of_type(node, node.input(0), DType::i64, "the trip count")
                                     : nullptr,
      .go_on = node.optional_input(1) ? go_on_of(node, node.input(1)) : node.scalar(DType::boolean, 1)};
  if (is_worth_unrolling(node, graph, carried)) {
    if (const std::optional<Operands> outputs = unroll(node, graph, start, carried))
      return give(node, *outputs);
  }

  start.carried = carriers_of(carried);
  Operands forms;
  const Values results = build_loop(node, start, [&](Body& body, Value* iteration, const Values& values) {
    forms = body.import(graph, body_inputs(body.builder(), graph, iteration, with_carriers(carried, values)));
    Values outputs = {go_on_of(body.builder(), forms[0])};
    forms.erase(forms.begin());
    for (const Operand& form : forms) outputs.push_back(as_tensor_or_codes(form, "a value of its body"));
    if (!std::equal(carried.begin(), carried.end(), forms.begin(), have_one_form)) {
      fail(ErrorCode::invalid_model, "a carried value changes its element type");
    }
    return outputs;
  });
  return give(node, with_carriers(forms, results));
}

Ints list_or_zeros(NodeContext& node, std::string_view name, size_t count) {
  Ints list = node.integers(name).value_or(Ints(count, 0));
  expect_length(name, list.size(), static_cast<int64_t>(count));
  return list;
}

Value* reversed(NodeContext& node, Value* x, int64_t axis) {
  const Dim size = x->shape()[axis];
  return node.slice(x, axis, ir::max(size - 1, 0), size, -1);
}

// Splits off the last `num_scan_inputs` of the inputs, and leaves the states.
Values take_scanned(NodeContext& node, Values& inputs) {
  const int64_t count = node.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs))
    fail(ErrorCode::invalid_model, "num_scan_inputs is ", count, ", but it has ", inputs.size(), " inputs");
  Values scanned(inputs.end() - count, inputs.end());
  inputs.resize(inputs.size() - scanned.size());
  return scanned;
}

// Gives the last states, and then the items stacked along a first axis.
Values scan_along(NodeContext& node, const Values& states, Values scanned, Ints axes,
                  std::string_view directions) {
  const GraphProto& graph = subgraph_with(node, "body", states.size() + scanned.size(),
                                          std::max(states.size(), node.output_count()));
  const Ints backwards = list_or_zeros(node, directions, scanned.size());
  for (size_t i = 0; i < scanned.size(); ++i) {
    axes[i] = checked_axis(axes[i], scanned[i]->rank());
    node.require(ir::Relation::equal, scanned[i]->shape()[axes[i]], scanned[0]->shape()[axes[0]],
                 "the scanned inputs have different lengths, {} and {}");
    if (backwards[i] != 0) scanned[i] = reversed(node, scanned[i], axes[i]);
  }

  const LoopStart start{node.number(scanned[0]->shape()[axes[0]]), node.scalar(DType::boolean, 1), states};
  return build_loop(node, start, [&](Body& body, Value* iteration, const Values& values) {
    Operands inputs(values.begin(), values.end());
    for (size_t i = 0; i < scanned.size(); ++i) {
      inputs.emplace_back(
          body.builder().add(Op::gather, {body.capture(scanned[i]), iteration}, ir::AxisAttrs{axes[i]}));
    }
    Values outputs = as_tensors(body.import(graph, inputs));
    outputs.insert(outputs.begin(), body.builder().scalar(DType::boolean, 1));
    return outputs;
  });
}

// In opset 8 all tensors have a batch axis, and each item has its own length. Zeros fill up the results.
Value* batched_scan(NodeContext& node) {
  Values inputs = {node.input_of_rank(1, 1)};
  for (size_t i = 2; i < node.input_count(); ++i) inputs.push_back(node.input_of_rank(i, 1));
  const Shape sizes = node.input_of_rank(inputs.size(), 2)->shape();
  const int64_t batch = node.known(sizes[0], "the size of the batch");
  if (batch == 0) fail(ErrorCode::unsupported, "its batch is empty; use opset 9 or later");
  node.scope().model().spend(std::min<int64_t>(batch, INT32_MAX));
  for (const Value* input : inputs)
    node.require(ir::Relation::equal, input->shape()[0], batch, "its inputs have batches of {} and {}");
  const Shape lengths =
      node.optional_input(0) ? node.dims_of(node.input(0), "sequence_lens") : Shape(batch, sizes[1]);
  expect_length("sequence_lens", lengths.size(), batch);

  std::vector<Values> by_output(node.output_count());
  for (int64_t item = 0; item < batch; ++item) {
    Values states;
    for (Value* input : inputs) states.push_back(squeeze(node, node.slice(input, 0, item, 1), {0}));
    Values scanned = take_scanned(node, states);
    for (Value*& sequence : scanned) sequence = node.slice(sequence, 0, 0, lengths[item]);
    const Values results = scan_along(node, states, scanned, Ints(scanned.size(), 0), "directions");
    for (size_t i = 0; i < by_output.size(); ++i) {
      Value* result = unsqueeze(node, results[i], {0});
      ir::PadAttrs amounts{Shape(result->rank(), 0), Shape(result->rank(), 0)};
      if (i >= states.size()) amounts.after[1] = sizes[1] - result->shape()[1];
      by_output[i].push_back(pad_or_crop(node, result, node.scalar(result->dtype(), 0), std::move(amounts)));
    }
  }
  for (size_t i = 0; i < by_output.size(); ++i)
    node.set_output(i, node.add(Op::concat, by_output[i], ir::AxisAttrs{0}));
  return nullptr;
}

Value* scan(NodeContext& node) {
  if (node.opset() < 9) return batched_scan(node);
  Values states = node.inputs();
  const Values scanned = take_scanned(node, states);
  Values results = scan_along(node, states, scanned, list_or_zeros(node, "scan_input_axes", scanned.size()),
                              "scan_input_directions");

  const size_t stacked_count = results.size() - states.size();
  const Ints output_axes = list_or_zeros(node, "scan_output_axes", stacked_count);
  const Ints prepends = list_or_zeros(node, "scan_output_directions", stacked_count);
  for (size_t i = 0; i < stacked_count; ++i) {
    Value*& stack = results[states.size() + i];
    if (prepends[i] != 0) stack = reversed(node, stack, 0);
    stack = move_axis(node, stack, 0, checked_axis(output_axes[i], stack->rank()));
  }
  return give(node, {results.begin(), results.end()});
}

constexpr Operator kControlFlowOperators[] = {
    {"If", 1, branch},
    {"Loop", Operator::kAnyNumber, loop},
    {"Scan", Operator::kAnyNumber, scan},
};

}  // namespace

Family control_flow_operators() { return kControlFlowOperators; }

}  // namespace sprat::onnx
