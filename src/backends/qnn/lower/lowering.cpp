#include "backends/qnn/lower/lowering.h"

#include <algorithm>

#include "backends/qnn/lower/encoding.h"
#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"
#include "base/signal.h"
#include "host/evaluate.h"
#include "ir/patterns.h"

namespace sprat::qnn {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

// More than the importer and the passes put in a row. The bound keeps the search linear.
constexpr size_t kLongestChain = 8;

bool is_chain_link(const Node& node) {
  const Op op = node.op();
  if (op == Op::dequantize) return node.input(1)->constant() && node.input(2)->constant();
  if (op == Op::cast) return is_float(node.input(0)->dtype()) && is_float(node.output()->dtype());
  return op == Op::reshape || op == Op::transpose;
}

void check_type(const Value* value) {
  if (!ir::is_static(value->shape()))
    refuse("it needs fixed shapes; fix the model's dynamic sizes when you compile it");
  if (ir::element_count(value->shape()) == 0) refuse("it has no empty tensors");
  constexpr std::array kAbsent = {DType::f64, DType::bf16, DType::u32, DType::u64};
  if (std::ranges::count(kAbsent, value->dtype()) > 0) refuse("it has no ", value->dtype());
}

Format format_of(const Value* value) {
  if (is_fixed_point(value->dtype())) return {value->dtype(), encoding_of(*value)};
  return {value->dtype() == DType::i64 ? DType::i32 : value->dtype()};
}

Weight::Use use_by(Op op) {
  if (op == Op::add || op == Op::attention) return Weight::Use::term;
  return op == Op::select || op == Op::mul ? Weight::Use::mask : Weight::Use::other;
}

// A port has the user's name only if it has that value's type and shape.
std::string port_name(const Value* value) {
  return value->dtype() == DType::i64 || value->rank() == 0 ? "" : value->name;
}

// Whether the quantise's own saturation does all that the clamp would.
bool saturates(const Format& format, const ir::ClampAttrs& clamp) {
  const double lowest = lowest_of(format.dtype);
  const auto steps = [&](float real) {
    return real / format.quantization->scales[0] + static_cast<double>(format.quantization->zero_points[0]);
  };
  return steps(clamp.low) < lowest + 0.5 && steps(clamp.high) > lowest + count_of_steps(format.dtype) - 0.5;
}

}  // namespace

std::vector<const Node*> constant_chain(const Value* value) {
  std::vector<const Node*> chain;
  for (; !value->constant(); value = chain.front()->input(0)) {
    if (!value->producer() || !is_chain_link(*value->producer()) || chain.size() == kLongestChain) return {};
    chain.insert(chain.begin(), value->producer());
  }
  return chain;
}

Lowering::Lowering(const Npu& npu, std::span<const Node* const> nodes, std::span<Value* const> inputs,
                   bool is_final)
    : builder_(npu), nodes_(nodes), members_(nodes.begin(), nodes.end()), is_final_(is_final) {
  for (const Value* input : inputs) positions_.emplace(input, positions_.size());
}

Lowered Lowering::run(std::span<const Value* const> outputs) && {
  for (const Node* node : nodes_) {
    for (const Value* operand : node->inputs()) check_type(operand);
    check_type(node->output());
  }
  for (const Node* node : nodes_) {
    check_signal();
    builder_.set_origin(origin_ = to_string(node->origin));
    try {
      lower(*node);
    } catch (const Error& error) {
      throw is_final_ ? error.within(origin_) : error;
    }
  }
  std::vector<TensorId> results;
  for (const Value* output : outputs)
    results.push_back(builder_.add_output(tensor_of(output), port_name(output)));

  Lowered lowered = {std::move(builder_).finish()};
  for (auto& [id, crossing] : inputs_) {
    crossing.name = lowered.graph.tensors[id].name;
    if (lowered.graph.tensors[id].role == Role::input) lowered.inputs.push_back(std::move(crossing));
  }
  if (lowered.inputs.empty()) refuse("it reads only constants");
  for (const TensorId id : results)
    lowered.outputs.push_back({lowered.graph.tensors[id].name, lowered.outputs.size()});
  return lowered;
}

const Node* Lowering::maker(const Value* value, Op op) const {
  return members_.contains(value->producer()) && value->producer()->op() == op ? value->producer() : nullptr;
}

const Node* Lowering::reader(const Value* value, Op op) const {
  return members_.contains(value->only_user()) && value->only_user()->op() == op ? value->only_user()
                                                                                 : nullptr;
}

Lowering::Tail Lowering::tail_of(const Node& node) const {
  Tail tail;
  const Value* result = node.output();
  if (const Node* sum = node.op() == Op::matmul ? reader(result, Op::add) : nullptr) {
    const Value* other = other_operand(sum, result);
    const ir::Dim& columns = result->shape().back();
    if (node.input(1)->rank() == 2 && constant(node.input(1)) && other->rank() > 0 &&
        other->shape().back() == columns && ir::element_count(other->shape()) == columns &&
        sum->output()->shape() == result->shape() && constant(other)) {
      result = (tail.bias = sum)->output();
    }
  }
  tail.clamp = reader(result, Op::clamp);
  if (tail.clamp) result = tail.clamp->output();
  tail.quantize = reader(result, Op::quantize);
  if (tail.quantize && tail.quantize->input(0) != result) tail.quantize = nullptr;
  return tail;
}

bool Lowering::has_only_fixed_point_operands(const Node& node) const {
  // A convolution's bias is brought to the scale of its sums, whatever it is.
  const auto operands = node.op() == Op::conv ? node.inputs().first(2) : node.inputs();
  const auto is_dequantized = [&](const Value* value) { return maker(value, Op::dequantize) != nullptr; };
  return std::ranges::any_of(operands, is_dequantized) &&
         std::ranges::all_of(operands, [&](const Value* value) {
           return !is_float(value->dtype()) || is_dequantized(value) ||
                  (value->constant() && value->constant()->size() == 1);
         });
}

void Lowering::lower(const Node& node) {
  // A dequantise waits until something needs its floats.
  if (absorbed_.contains(&node) || node.op() == Op::dequantize) return;
  if (const std::vector<const Node*> chain = constant_chain(node.output());
      !chain.empty() && members_.contains(chain.front())) {
    return;
  }
  if (node.op() == Op::quantize) return lower_quantize(node);

  use_ = use_by(node.op());
  const Tail tail = tail_of(node);
  bias_ = tail.bias ? tail.bias->input(tail.bias->input(0) == node.output() ? 1 : 0) : nullptr;
  if (tail.bias) absorbed_.insert(tail.bias);
  if (tail.quantize && has_only_fixed_point_operands(node)) {
    try {
      return lower_quantized(node, tail);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
    }
  }
  if (!only_moves(&node) && is_fixed_point(node.output()->dtype()))
    refuse("it has no arithmetic on integers");
  result_ = {node.output()->dtype() == DType::i64 ? DType::i32 : node.output()->dtype()};
  const TensorId result = lower_operator(*this, node);
  tensors_[tail.bias ? tail.bias->output() : node.output()] = result;
}

void Lowering::lower_quantized(const Node& node, const Tail& tail) {
  result_ = format_of(tail.quantize->output());
  TensorId result = lower_operator(*this, node);
  if (builder_.format(result) != result_) result = add("Convert", {result}, {}, builder_.shape(result));
  if (tail.clamp && !saturates(result_, tail.clamp->attrs<ir::ClampAttrs>()))
    result = add_clamp(*this, result, tail.clamp->attrs<ir::ClampAttrs>());
  tensors_[tail.quantize->output()] = result;
  absorbed_.insert({tail.clamp, tail.quantize});
}

void Lowering::lower_quantize(const Node& node) {
  if (!is_fixed_point(node.output()->dtype())) refuse("it quantises to at most 16 bits");
  result_ = format_of(node.output());
  const Node* source = constant(node.input(0)) ? nullptr : maker(node.input(0), Op::dequantize);
  const TensorId x = source ? integers_behind(*source) : tensor_of(node.input(0));
  tensors_[node.output()] = add(source ? "Convert" : "Quantize", {x}, {}, builder_.shape(x));
}

TensorId Lowering::integers_behind(const Node& dequantize) {
  if (!is_fixed_point(dequantize.input(0)->dtype())) refuse("it dequantises at most 16 bits");
  const TensorId integers = tensor_of(dequantize.input(0));
  if (builder_.format(integers).quantization != quantization_of(dequantize))
    refuse("it gives integers one scale and zero point, but these have others too");
  return integers;
}

std::optional<Weight> Lowering::constant(const Value* value) const {
  const std::vector<const Node*> chain = constant_chain(value);
  if (!value->constant() && (chain.empty() || !members_.contains(chain.front()))) return std::nullopt;
  Weight weight = {*(chain.empty() ? value : chain.front()->input(0))->constant()};
  for (const Node* link : chain) {
    if (link->op() == Op::dequantize) weight.quantization = quantization_of(*link);
    if (link->op() == Op::reshape) weight = weight.reshaped(ir::to_ints(link->output()->shape()));
    if (link->op() == Op::transpose)
      weight = weight.transposed(link->attrs<ir::TransposeAttrs>().perm, is_final_);
  }
  return weight;
}

std::optional<Weight> Lowering::weight(const Value* value) const {
  std::optional<Weight> found = constant(value);
  if (!found) return found;
  if (value->dtype() == DType::i64) return found->narrowed();
  if (is_fixed_point(value->dtype())) return Weight{found->data, encoding_of(*value)};
  if (!is_float(value->dtype())) return found;
  if (!is_quantized()) return found->as_floats(value->dtype(), use_);
  return found->quantization ? found : found->as_fixed_point(result_.dtype);
}

TensorId Lowering::operand(const Value* value) {
  if (const std::optional<Weight> known = weight(value)) {
    if (known->quantization && known->quantization->axis) refuse("it has scales by axis only for filters");
    return builder_.add_constant(*known);
  }
  return is_quantized() && is_float(value->dtype()) ? integers_behind(*value->producer()) : tensor_of(value);
}

TensorId Lowering::tensor_of(const Value* value) {
  if (const auto found = tensors_.find(value); found != tensors_.end()) return found->second;
  const ir::Ints shape = ir::to_ints(value->shape());
  TensorId id = 0;
  if (const std::optional<Weight> known = constant(value)) {
    id = builder_.add_constant(is_float(value->dtype()) ? known->as_floats(value->dtype()) : *weight(value));
  } else if (const Node* dequantize = maker(value, Op::dequantize)) {
    id = builder_.add_op("Dequantize", {integers_behind(*dequantize)}, {}, {value->dtype()}, shape);
  } else {
    ensure(!members_.contains(value->producer()), "a value was read that an operator had swallowed");
    id = add_input(value, format_of(value), shape, 0);
  }
  return tensors_[value] = id;
}

TensorId Lowering::add_input(const Value* value, const Format& format, ir::Ints shape, int64_t axis_size) {
  const TensorId id = builder_.add_input(format, std::move(shape), axis_size > 0 ? "" : port_name(value));
  const size_t position = positions_.emplace(value, positions_.size()).first->second;
  inputs_.emplace_back(id, Crossing{.position = position, .axis_size = axis_size, .reader = origin_});
  return id;
}

TensorId Lowering::indices(const Value* value, int64_t axis_size, ir::Ints shape) {
  if (const std::optional<Weight> known = constant(value)) {
    std::vector<int32_t> checked;
    for (int64_t i = 0; i < known->data.size(); ++i) {
      const int64_t index = known->data.integer_at(i);
      if (index < -axis_size || index >= axis_size) refuse("the index ", index, " is out of range");
      checked.push_back(static_cast<int32_t>(index < 0 ? index + axis_size : index));
    }
    return builder_.add_constant({ir::Tensor::of(std::move(shape), checked)});
  }
  // Whatever the partitioner does, the host must have them. So they may not come from a node that could be
  // ours.
  const Value* source = value;
  while (const ir::Node* reshape = ir::made_by(source, Op::reshape)) source = reshape->input(0);
  if (source->producer() && may_give_integers(source->producer()->op()))
    refuse("it checks no index, so it takes only those that the host has");
  return add_input(source, {DType::i32}, std::move(shape), axis_size);
}

TensorId Lowering::add(std::string type, std::vector<TensorId> inputs, std::vector<Parameter> parameters,
                       ir::Ints shape) {
  return builder_.add_op(std::move(type), std::move(inputs), std::move(parameters), result_,
                         std::move(shape));
}

}  // namespace sprat::qnn
