// One step of an optimiser. The inputs are the rate, the step's number, all the tensors, all their gradients,
// and then all of each kind of state. The outputs are the tensors and the states.
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

// All in the tensor's type. A rule updates `x` and `states`.
struct Update {
  Term rate;
  Term step;
  Term x;
  /// With the regularisation in it.
  Term gradient;
  std::vector<Term> states;

  Term is_first_step() const { return less_equal(step, step.like(0)); }
};

constexpr float kOptimizerEpsilon = 1e-6F;

void adagrad(NodeContext& node, Update& update) {
  Term& squares = update.states[0];
  squares = squares + update.gradient * update.gradient;
  const Term rate = update.rate / (update.step * node.real("decay_factor", 0) + 1);
  update.x =
      update.x - rate * update.gradient / (squares.map(Op::sqrt) + node.real("epsilon", kOptimizerEpsilon));
}

void adam(NodeContext& node, Update& update) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  Term& mean = update.states[0];
  Term& squares = update.states[1];
  mean = mean * alpha + update.gradient * (1 - alpha);
  squares = squares * beta + update.gradient * update.gradient * (1 - beta);
  const auto unbiased = [&](double decay) { return 1 - update.step.like(decay).map(Op::pow, update.step); };
  const Term rate = update.is_first_step().select(
      update.rate, update.rate * unbiased(beta).map(Op::sqrt) / unbiased(alpha));
  update.x = update.x - rate * (mean / (squares.map(Op::sqrt) + node.real("epsilon", kOptimizerEpsilon)));
  update.x = update.x * (1 - node.real("norm_coefficient_post", 0));
}

void momentum(NodeContext& node, Update& update) {
  const double alpha = node.real("alpha");
  const Term beta = update.is_first_step().select(update.x.like(1), update.x.like(node.real("beta")));
  Term& velocity = update.states[0];
  velocity = velocity * alpha + beta * update.gradient;
  const bool looks_ahead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  update.x = update.x - update.rate * (looks_ahead ? update.gradient + velocity * alpha : velocity);
}

template <size_t kStates, void (*rule)(NodeContext&, Update&)>
Value* optimizer(NodeContext& node) {
  constexpr size_t kKinds = 2 + kStates;
  if (node.input_count() < 2 + kKinds || (node.input_count() - 2) % kKinds != 0) {
    fail(ErrorCode::invalid_model, "it has ", node.input_count(), " inputs, but needs 2, and then ", kKinds,
         " for each tensor");
  }
  const size_t count = (node.input_count() - 2) / kKinds;
  for (size_t i = 0; i < count; ++i) {
    const auto input = [&](size_t kind) { return Term(node, node.input(2 + kind * count + i)); };
    const Term x = input(0);
    const auto setting = [&](size_t index) { return x.with(node.input(index)).reshape({}).cast(x->dtype()); };
    Update update{setting(0), setting(1), x, x * node.real("norm_coefficient", 0) + input(1)};
    for (size_t state = 0; state < kStates; ++state) update.states.push_back(input(2 + state));
    rule(node, update);
    node.set_output(i, static_cast<Value*>(update.x));
    for (size_t state = 0; state < kStates; ++state)
      node.set_output((1 + state) * count + i, static_cast<Value*>(update.states[state]));
  }
  return nullptr;
}

constexpr Operator kOptimizerOperators[] = {
    {"ai.onnx.preview.training.Adagrad", Operator::kAnyNumber, optimizer<1, adagrad>},
    {"ai.onnx.preview.training.Adam", Operator::kAnyNumber, optimizer<2, adam>},
    {"ai.onnx.preview.training.Momentum", Operator::kAnyNumber, optimizer<1, momentum>},
};

}  // namespace

Family optimizer_operators() { return kOptimizerOperators; }

}  // namespace sprat::onnx
