#include "backends/qnn/lower/spec_builder.h"

#include <algorithm>
#include <set>

#include "backends/qnn/lower/refusal.h"

namespace sprat::qnn {
namespace {

// Every name of our own begins so.
constexpr std::string_view kOwnPrefix = "sprat_";

ir::Ints at_least_a_vector(ir::Ints shape) { return shape.empty() ? ir::Ints{1} : std::move(shape); }

bool may_name_a_port(const std::string& name) {
  const auto is_plain = [](char letter) {
    return letter == '_' || (letter >= '0' && letter <= '9') ||
           ((letter | ' ') >= 'a' && (letter | ' ') <= 'z');
  };
  return !name.empty() && !name.starts_with(kOwnPrefix) && std::ranges::all_of(name, is_plain);
}

}  // namespace

ir::Tensor unsigned_list(const ir::Ints& items, ir::Ints shape) {
  if (shape.empty()) shape = {std::ssize(items)};
  return ir::Tensor::of(std::move(shape), std::vector<uint32_t>(items.begin(), items.end()));
}

TensorId SpecBuilder::add_tensor(Role role, const Format& format, ir::Ints shape) {
  graph_.tensors.push_back({cat(kOwnPrefix, 't', graph_.tensors.size()), role, format.dtype,
                            at_least_a_vector(std::move(shape)), format.quantization});
  return graph_.tensors.size() - 1;
}

TensorId SpecBuilder::add_input(const Format& format, ir::Ints shape, const std::string& name) {
  return ports_.emplace(add_tensor(Role::input, format, std::move(shape)), name).first->first;
}

TensorId SpecBuilder::add_output(TensorId source, const std::string& name) {
  const TensorId id =
      graph_.tensors[source].role == Role::inner ? source : add_move("Reshape", {source}, {}, shape(source));
  graph_.tensors[id].role = Role::output;
  ports_.emplace(id, name);
  return id;
}

TensorId SpecBuilder::add_constant(const Weight& weight) {
  const TensorId id = add_tensor(Role::constant, {weight.data.dtype(), weight.quantization}, weight.shape());
  graph_.tensors[id].data = weight.data.aligned().reshaped(shape(id));
  return id;
}

TensorId SpecBuilder::add_op(std::string type, std::vector<TensorId> inputs,
                             std::vector<Parameter> parameters, const Format& format, ir::Ints shape) {
  const TensorId result = add_tensor(Role::inner, format, std::move(shape));
  OpSpec op = {cat(kOwnPrefix, "op", result), std::move(type), std::move(inputs), {result},
               std::move(parameters),         origin_};
  if (const std::optional<std::string> reason = npu_.refusal(graph_, op)) refuse(*reason);
  graph_.ops.push_back(std::move(op));
  return result;
}

TensorId SpecBuilder::add_move(std::string type, std::vector<TensorId> inputs,
                               std::vector<Parameter> parameters, ir::Ints shape) {
  const Format same = format(inputs.at(0));
  return add_op(std::move(type), std::move(inputs), std::move(parameters), same, std::move(shape));
}

TensorId SpecBuilder::reshape(TensorId x, ir::Ints new_shape) {
  new_shape = at_least_a_vector(std::move(new_shape));
  if (shape(x) == new_shape) return x;
  if (const std::optional<ir::Tensor> data = graph_.tensors[x].data)
    return add_constant(Weight{*data, format(x).quantization}.reshaped(new_shape));
  if (reshaped_.contains(x)) x = reshaped_.at(x);
  if (shape(x) == new_shape) return x;
  return reshaped_.emplace(add_move("Reshape", {x}, {}, std::move(new_shape)), x).first->first;
}

TensorId SpecBuilder::transpose(TensorId x, const ir::Ints& perm) {
  const ir::Ints before = shape(x);
  ir::Ints after;
  ir::Ints long_axes;
  for (const int64_t axis : perm) {
    after.push_back(before[axis]);
    if (before[axis] != 1) long_axes.push_back(axis);
  }
  if (std::ranges::is_sorted(long_axes)) return reshape(x, after);
  // QNN takes a first axis for a batch, and is slow to compile a long one, so one of 1 stays there.
  ir::Ints order = perm;
  if (before[0] == 1)
    std::stable_partition(order.begin(), order.end(), [](int64_t axis) { return axis == 0; });
  ir::Ints sizes;
  for (const int64_t axis : order) sizes.push_back(before[axis]);
  return reshape(add_move("Transpose", {x}, {{"perm", unsigned_list(order)}}, sizes), after);
}

GraphSpec SpecBuilder::finish() && {
  std::vector<bool> is_needed;
  for (const TensorSpec& tensor : graph_.tensors) is_needed.push_back(tensor.role == Role::output);
  for (auto op = graph_.ops.rbegin(); op != graph_.ops.rend(); ++op) {
    if (!is_needed[op->outputs[0]]) continue;
    for (const TensorId input : op->inputs) is_needed[input] = true;
  }
  std::erase_if(graph_.ops, [&](const OpSpec& op) { return !is_needed[op.outputs[0]]; });
  for (TensorId id = 0; id < is_needed.size(); ++id) {
    if (!is_needed[id]) graph_.tensors[id] = {.role = Role::inner};
  }
  std::set<std::string_view> taken;
  for (const auto& [id, name] : ports_) {
    if (is_needed[id] && may_name_a_port(name) && taken.insert(name).second) graph_.tensors[id].name = name;
  }
  return std::move(graph_);
}

}  // namespace sprat::qnn
