#include "compiler/ties.h"

#include <algorithm>
#include <optional>

#include "base/star_pattern.h"

namespace sprat::compiler {
namespace {

std::optional<std::string> input_tied_to(const Tie& tie, std::string_view output) {
  const auto matches = star_matches(tie.output, output);
  if (!matches) return std::nullopt;
  const std::vector<std::string_view> pieces = between_stars(tie.input);
  std::string name(pieces[0]);
  for (size_t i = 1; i < pieces.size(); ++i) name += cat((*matches)[i - 1], pieces[i]);
  return name;
}

const ir::Value* input_named(const ir::Model& model, const std::string& name) {
  const auto port = std::ranges::find(model.inputs, name, &ir::Port::name);
  return port == model.inputs.end() ? nullptr : model.graph.inputs()[port - model.inputs.begin()];
}

// The axis along which `present` is `past` and then more, in some branch.
std::optional<int64_t> growing_axis(const ir::Value* past, const ir::Value* present) {
  std::optional<int64_t> axis;
  while (present != past) {
    const ir::Node* node = present->producer();
    if (node != nullptr && node->op() == ir::Op::branch) {
      const auto operand = std::ranges::find(node->inputs().subspan(1), past);
      if (operand == node->inputs().end()) return std::nullopt;
      const auto result = std::ranges::find(node->outputs(), present) - node->outputs().begin();
      for (const ir::Graph& region : node->regions()) {
        axis = growing_axis(region.inputs()[operand - node->inputs().begin() - 1], region.outputs()[result]);
        if (axis) break;
      }
      return axis;
    }
    if (node == nullptr || node->op() != ir::Op::concat) return std::nullopt;
    const int64_t joined = node->attrs<ir::AxisAttrs>().axis;
    const auto first = std::ranges::find_if(
        node->inputs(), [&](const ir::Value* operand) { return operand->shape()[joined] != 0; });
    if (first == node->inputs().end()) return std::nullopt;
    axis = axis.value_or(joined);
    present = *first;
  }
  return axis;
}

void check_pair(const std::string& output, const ir::Value* present, const std::string& input,
                const ir::Value* past) {
  const auto may_equal = [](const ir::Dim& a, const ir::Dim& b) {
    return !a.is_constant() || !b.is_constant() || a == b;
  };
  if (past->dtype() == present->dtype() && std::ranges::equal(past->shape(), present->shape(), may_equal))
    return;
  fail(ErrorCode::invalid_argument, "state: the output ", in_quotes(output), " is ", present->type(),
       ", which the input ", in_quotes(input), " cannot take, as it is ", past->type());
}

// Its first value would otherwise be zeros as long as that input.
void check_starts_empty(const ir::Model& model, const std::map<std::string, int64_t>& axes,
                        const std::string& name, int64_t axis) {
  const ir::Dim& size = input_named(model, name)->shape()[axis];
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const ir::Shape& shape = model.graph.inputs()[i]->shape();
    if (axes.contains(model.inputs[i].name) || size.is_constant() || std::ranges::count(shape, size) == 0)
      continue;
    fail(ErrorCode::invalid_argument, "state: ", in_quotes(name), " grows along axis ", axis,
         ", but the model gives that the name of a size of the input ", in_quotes(model.inputs[i].name),
         "; export it with a name for each");
  }
}

void check_plain(const std::vector<ir::Port>& ports, const auto& tied) {
  for (const ir::Port& port : ports) {
    if (port.form.empty() || !tied.contains(port.name)) continue;
    fail(ErrorCode::unsupported, "state: ", in_quotes(port.name), " is of the type ", port.form,
         ", but only plain tensors can be tied; feed it yourself");
  }
}

std::map<std::string, std::string> writes_of(const TiedModel& tied) {
  std::map<std::string, std::string> writes;
  for (const Tie& tie : tied.ties) {
    if (std::ranges::count(tie.output, '*') != std::ranges::count(tie.input, '*')) {
      fail(ErrorCode::invalid_argument, "state: ", in_quotes(tie.output), " and ", in_quotes(tie.input),
           " differ in how many * they have; give both the same number");
    }
    const size_t before = writes.size();
    for (const ir::Port& port : tied.model->outputs) {
      const std::optional<std::string> input = input_tied_to(tie, port.name);
      if (input && !writes.emplace(port.name, *input).second) {
        fail(ErrorCode::invalid_argument, "state: the output ", in_quotes(port.name),
             " is tied twice; tie it to one input");
      }
    }
    if (writes.size() > before) continue;
    fail(ErrorCode::invalid_argument, "state: the method ", in_quotes(tied.method), " has no output ",
         in_quotes(tie.output), "; give an output and then its input. Its last output is ",
         in_quotes(tied.model->outputs.back().name));
  }
  return writes;
}

}  // namespace

bool may_be_tied(std::span<const Tie> ties, std::string_view input) {
  return std::ranges::any_of(ties,
                             [&](const Tie& tie) { return star_matches(tie.input, input).has_value(); });
}

std::vector<StateUse> resolve_ties(std::span<const TiedModel> models) {
  std::vector<StateUse> uses;
  std::map<std::string, int64_t> axes;
  for (const TiedModel& tied : models) {
    uses.push_back({.writes = writes_of(tied)});
    for (const auto& [output, input] : uses.back().writes) axes[input] = 0;
  }
  for (size_t method = 0; method < models.size(); ++method) {
    const ir::Model& model = *models[method].model;
    for (size_t i = 0; i < model.outputs.size(); ++i) {
      const auto write = uses[method].writes.find(model.outputs[i].name);
      if (write == uses[method].writes.end()) continue;
      const auto& [output, input] = *write;
      const ir::Value* present = model.graph.outputs()[i];
      bool is_read = false;
      for (const TiedModel& reader : models) {
        const ir::Value* past = input_named(*reader.model, input);
        if (past != nullptr) check_pair(output, present, input, past);
        is_read = is_read || past != nullptr;
      }
      if (!is_read) {
        fail(ErrorCode::invalid_argument, "state: the output ", in_quotes(output), " is tied to ",
             in_quotes(input), ", but no method has such an input");
      }
      const ir::Value* past = input_named(model, input);
      if (const std::optional<int64_t> axis = past ? growing_axis(past, present) : std::nullopt) {
        check_starts_empty(model, axes, input, *axis);
        axes[input] = *axis;
      }
    }
  }
  for (size_t method = 0; method < models.size(); ++method) {
    uses[method].axes = axes;
    check_plain(models[method].model->inputs, axes);
    check_plain(models[method].model->outputs, uses[method].writes);
  }
  return uses;
}

}  // namespace sprat::compiler
