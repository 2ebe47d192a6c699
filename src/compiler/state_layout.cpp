#include "compiler/state_layout.h"

#include <algorithm>

#include "base/signal.h"
#include "passes/permutation.h"

namespace sprat::compiler {
namespace {

ir::Ints axis_first(int64_t rank, int64_t axis) {
  ir::Ints order = passes::identity_order(rank);
  if (axis > 0) std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return order;
}

// An input or output of a graph, and the axis that is to come first in it.
struct Edge {
  size_t position = 0;
  int64_t axis = 0;
};

// Copies a graph with other edges. Each region of a branch gets a Relayer of its own.
class Relayer {
 public:
  Relayer(const ir::Graph& graph, ir::Origin origin)
      : graph_(graph), origin_(std::move(origin)), twins_(graph.value_id_limit()) {}

  ir::Graph run(std::span<const Edge> inputs, std::span<const Edge> outputs) && {
    for (const auto& [position, axis] : outputs) twins_[graph_.outputs()[position]->id()].wanted_axis = axis;
    for (const auto& [position, axis] : inputs) {
      const ir::Value* input = graph_.inputs()[position];
      const ir::Shape shape = passes::permute(input->shape(), axis_first(input->rank(), axis));
      define(input, copy_.add_input({input->dtype(), shape}, input->name), axis);
    }
    // First, so that a fault is reported in the model's own axes.
    for (const ir::Requirement& requirement : graph_.requirements()) copy_.require(requirement);
    for (const ir::Node* node : graph_.nodes()) add(*node);
    for (const auto& [position, axis] : outputs)
      copy_.add_output(with_first(graph_.outputs()[position], axis));
    return std::move(copy_);
  }

 private:
  struct Twin {
    ir::Value* plain = nullptr;
    /// The same with `axis` first.
    ir::Value* moved = nullptr;
    int64_t axis = 0;
    int64_t wanted_axis = 0;
  };

  void define(const ir::Value* value, ir::Value* moved, int64_t axis) {
    const ir::Ints order = passes::inverse(axis_first(value->rank(), axis));
    twins_[value->id()] = {ir::Builder(copy_, origin_).transpose(moved, order), moved, axis};
    moved->name = value->name;
  }

  ir::Value* with_first(const ir::Value* value, int64_t axis) {
    Twin& twin = twins_[value->id()];
    if (twin.plain == nullptr) twin.plain = twin.moved = copy_.add_constant(*value->constant(), value->name);
    if (axis == twin.axis) return twin.moved;
    ir::Builder builder(copy_, value->producer() ? value->producer()->origin : origin_);
    return axis == 0 ? twin.plain : passes::transposed(builder, twin.plain, axis_first(value->rank(), axis));
  }

  void add(const ir::Node& node) {
    check_signal();
    ir::NodeSpec spec = {.op = node.op(), .attributes = node.attributes(), .origin = node.origin};
    ir::Ints input_axes(node.inputs().size());
    ir::Ints output_axes(node.outputs().size());
    if (node.op() == ir::Op::concat && node.attrs<ir::AxisAttrs>().axis == twins_[node.input(0)->id()].axis) {
      output_axes[0] = std::exchange(std::get<ir::AxisAttrs>(spec.attributes).axis, 0);
      std::ranges::fill(input_axes, output_axes[0]);
    }
    if (node.op() == ir::Op::branch) {
      relay_branch(node, spec, input_axes, output_axes);
    } else {
      for (const ir::Graph& region : node.regions()) spec.regions.push_back(region.clone());
    }
    for (size_t i = 0; i < input_axes.size(); ++i)
      spec.inputs.push_back(with_first(node.input(i), input_axes[i]));
    const ir::Node* twin = copy_.add_node(std::move(spec));
    for (size_t i = 0; i < output_axes.size(); ++i) define(node.output(i), twin->output(i), output_axes[i]);
  }

  void relay_branch(const ir::Node& node, ir::NodeSpec& spec, ir::Ints& input_axes, ir::Ints& output_axes) {
    std::vector<Edge> inputs;
    std::vector<Edge> outputs;
    for (size_t i = 1; i < input_axes.size(); ++i) {
      input_axes[i] = twins_[node.input(i)->id()].axis;
      inputs.push_back({i - 1, input_axes[i]});
    }
    for (size_t i = 0; i < output_axes.size(); ++i) {
      output_axes[i] = twins_[node.output(i)->id()].wanted_axis;
      outputs.push_back({i, output_axes[i]});
      ir::Shape& shape = std::get<ir::ControlAttrs>(spec.attributes).shapes[i];
      shape = passes::permute(shape, axis_first(std::ssize(shape), output_axes[i]));
    }
    for (const ir::Graph& region : node.regions())
      spec.regions.push_back(Relayer(region, origin_).run(inputs, outputs));
  }

  const ir::Graph& graph_;
  ir::Origin origin_;
  ir::Graph copy_;
  // By a value's id.
  std::vector<Twin> twins_;
};

// The name of the state that a port stands for, or null.
const std::string* state_read_by(const StateUse& use, const std::string& input) {
  return use.axes.contains(input) ? &input : nullptr;
}

const std::string* state_written_by(const StateUse& use, const std::string& output) {
  const auto found = use.writes.find(output);
  return found == use.writes.end() ? nullptr : &found->second;
}

using StateOf = decltype(&state_read_by);

std::vector<Edge> reorder_ports(std::vector<ir::Port>& ports, const StateUse& use, StateOf state_of) {
  std::vector<Edge> edges;
  std::vector<ir::Port> ordered;
  for (const bool takes_state : {false, true}) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const std::string* state = state_of(use, ports[i].name);
      if ((state != nullptr) != takes_state) continue;
      edges.push_back({i, state ? use.axes.at(*state) : 0});
      std::vector<std::string>& names = ordered.emplace_back(ports[i]).axis_names;
      if (edges.back().axis < std::ssize(names))
        names = passes::permute(names, axis_first(std::ssize(names), edges.back().axis));
    }
  }
  ports = std::move(ordered);
  return edges;
}

}  // namespace

void lay_out_state(ir::Model& model, const StateUse& use) {
  if (use.axes.empty()) return;
  const std::vector<Edge> inputs = reorder_ports(model.inputs, use, state_read_by);
  const std::vector<Edge> outputs = reorder_ports(model.outputs, use, state_written_by);
  model.graph = Relayer(model.graph, ir::Origin({"State", "state"})).run(inputs, outputs);
  model.graph.remove_unused();
}

void separate_state(runtime::Method& method, const StateUse& use) {
  const auto separate = [&](const std::vector<runtime::TensorSpec>& specs, StateOf state_of,
                            std::vector<runtime::StateTensor>& tensors) {
    std::vector<runtime::TensorSpec> others;
    for (const runtime::TensorSpec& spec : specs) {
      if (const std::string* state = state_of(use, spec.name)) {
        tensors.push_back({*state, *spec.dtype, *spec.shape, static_cast<size_t>(use.axes.at(*state))});
      } else {
        others.push_back(spec);
      }
    }
    return others;
  };
  method.signature = {separate(method.signature.inputs(), state_read_by, method.state_inputs),
                      separate(method.signature.outputs(), state_written_by, method.state_outputs)};
}

}  // namespace sprat::compiler
