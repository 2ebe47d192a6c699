#include "onnx/operators/recurrent_loop.h"

#include <algorithm>
#include <cctype>
#include <limits>

#include "onnx/operators/axes.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

struct CellFunction {
  std::string_view name;
  Term (*formula)(Term x, double alpha, double beta);
  /// The defaults of the parameters that it takes.
  std::optional<float> alpha;
  std::optional<float> beta;
};

Term positive_part(Term x) { return x.clamp(0, std::numeric_limits<float>::infinity()); }

constexpr CellFunction kCellFunctions[] = {
    {"Relu", [](Term x, double, double) { return positive_part(x); }},
    {"Tanh", [](Term x, double, double) { return x.map(Op::tanh); }},
    {"Sigmoid", [](Term x, double, double) { return x.map(Op::sigmoid); }},
    {"Affine", [](Term x, double a, double b) { return x * a + b; }, 1, 0},
    {"LeakyRelu", [](Term x, double a, double) { return less(x, x.like(0)).select(x * a, x); }, 0.01F},
    {"ThresholdedRelu", [](Term x, double a, double) { return less(x, x.like(a)).select(x.like(0), x); }, 1},
    {"ScaledTanh", [](Term x, double a, double b) { return (x * b).map(Op::tanh) * a; }, 1, 1},
    {"HardSigmoid", [](Term x, double a, double b) { return (x * a + b).clamp(0, 1); }, 0.2F, 0.5F},
    {"Elu", [](Term x, double a, double) { return less(x, x.like(0)).select((x.map(Op::exp) - 1) * a, x); },
     1},
    {"Softsign", [](Term x, double, double) { return x / (x.map(Op::abs) + 1); }},
    {"Softplus", [](Term x, double,
                    double) { return positive_part(x) + ((-x.map(Op::abs)).map(Op::exp) + 1).map(Op::log); }},
};

// Exporters differ in their capitals.
const CellFunction& cell_function_named(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<std::string_view> names;
  for (const CellFunction& function : kCellFunctions) {
    if (std::ranges::equal(function.name, name, {}, lower, lower)) return function;
    names.push_back(function.name);
  }
  fail(ErrorCode::unsupported, "the activation ", in_quotes(name), " is unknown; use one of ",
       join(names, ", "));
}

Value* share_of_direction(ir::Builder& builder, Value* x, int64_t direction) {
  return squeeze(builder, builder.slice(x, 0, direction, 1), {0});
}

// Gives each state's history, as [time, batch, units].
std::vector<Value*> run_direction(NodeContext& node, int64_t direction, Value* gates,
                                  const std::vector<Value*>& first, const Cell& cell) {
  const ir::Dim steps = gates->shape()[1];
  ir::NodeSpec loop{.op = Op::loop,
                    .inputs = {node.number(steps), node.scalar(DType::boolean, 1)},
                    .origin = node.origin()};
  Body body(node);
  FoldingBuilder& inside = body.builder();
  Value* iteration = body.add_varying_input({DType::i64, {}});
  std::vector<Term> states;
  for (Value* state : first) {
    loop.inputs.push_back(share_of_direction(node, state, direction));
    states.emplace_back(inside, body.add_varying_input(loop.inputs.back()->type()));
  }
  Value* timeline = body.capture(share_of_direction(node, gates, direction));
  const Term present(inside, inside.add(Op::gather, {timeline, iteration}, ir::AxisAttrs{0}));
  const std::vector<Term> next = cell({body, direction, present, states});

  std::vector<Value*> results = {inside.scalar(DType::boolean, 1)};
  results.insert(results.end(), next.begin(), next.end());
  results.insert(results.end(), next.begin(), next.end());
  const ir::Shape state = states[0]->shape();
  ir::ControlAttrs attrs{.shapes = std::vector(next.size(), state), .carried = std::ssize(next)};
  attrs.shapes.resize(2 * next.size(), {steps, state[0], state[1]});
  loop.attributes = std::move(attrs);
  loop.inputs.insert(loop.inputs.end(), body.arguments().begin(), body.arguments().end());
  loop.regions.push_back(body.finish(results));
  const auto outputs = node.graph().add_node(std::move(loop))->outputs().subspan(next.size());
  return {outputs.begin(), outputs.end()};
}

}  // namespace

CellFunctions::CellFunctions(NodeContext& node, int64_t directions,
                             const std::vector<std::string_view>& usual)
    : per_direction_(usual.size()) {
  const size_t needed = usual.size() * directions;
  const std::vector<std::string_view> names = node.texts("activations");
  // RNN's default lists two directions, even for one.
  if (!names.empty() && names.size() != 2 * usual.size())
    expect_length("activations", names.size(), static_cast<int64_t>(needed));

  // Only the functions that take a parameter use one up.
  const auto parameters = [&](std::string_view name) {
    return [list = node.reals(name).value_or(std::vector<float>()),
            used = size_t{0}](std::optional<float> fallback) mutable {
      return fallback && used < list.size() ? list[used++] : fallback.value_or(0);
    };
  };
  auto next_alpha = parameters("activation_alpha");
  auto next_beta = parameters("activation_beta");
  for (size_t i = 0; i < needed; ++i) {
    const CellFunction& function = cell_function_named(names.empty() ? usual[i % usual.size()] : names[i]);
    are_usual_ = are_usual_ && function.name == usual[i % usual.size()];
    chosen_.push_back({function.formula, next_alpha(function.alpha), next_beta(function.beta)});
  }
  if (!node.has("clip")) return;
  const float clip = node.real("clip");
  if (!(clip > 0)) fail(ErrorCode::invalid_model, "clip is ", clip, ", but must be positive");
  clip_ = clip;
}

Term CellFunctions::apply(int64_t direction, size_t which, Term x) const {
  const Chosen& function = chosen_.at(direction * per_direction_ + which);
  return function.formula(x, function.alpha, function.beta);
}

// A weight is cut inside the loop, where it is still a constant, so that it is packed only once.
Term CellStep::own(Value* outer) const {
  return gates.with(share_of_direction(body.builder(), body.capture(outer), direction));
}

std::vector<Value*> run_cell(NodeContext& node, Value* gates, const std::vector<Value*>& first,
                             const Cell& cell) {
  std::vector<Value*> histories(first.size());
  for (int64_t direction = 0; direction < gates->shape()[0].value(); ++direction) {
    const std::vector<Value*> states = run_direction(node, direction, gates, first, cell);
    for (size_t i = 0; i < states.size(); ++i) {
      Value* history = unsqueeze(node, states[i], {0});
      histories[i] =
          direction == 0 ? history : node.add(Op::concat, {histories[i], history}, ir::AxisAttrs{0});
    }
  }
  return histories;
}

}  // namespace sprat::onnx
