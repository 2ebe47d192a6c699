#include "backends/qnn/device/composing.h"

#include <array>
#include <cstring>
#include <list>
#include <map>

#include "backends/qnn/device/complaints.h"
#include "backends/qnn/device/tensors.h"

namespace sprat::qnn {
namespace {

// Describes one graph's operators, and each tensor at its first use. Given a graph of QNN's, it adds the
// tensors to that.
class Describer {
 public:
  Describer(const abi::Calls& calls, const GraphSpec& spec, abi::Handle graph)
      : calls_(calls), spec_(spec), graph_(graph) {}

  /// Good until the next call.
  abi::Op describe(const OpSpec& op) {
    operands_.clear();
    for (const size_t input : op.inputs) operands_.push_back(operand(input));
    for (const size_t output : op.outputs) operands_.push_back(operand(output));
    parameters_.clear();
    for (const Parameter& parameter : op.parameters) parameters_.push_back(describe(op, parameter));
    return {.name = op.name.c_str(),
            .type = op.type.c_str(),
            .parameter_count = static_cast<uint32_t>(parameters_.size()),
            .parameters = parameters_.empty() ? nullptr : parameters_.data(),
            .input_count = static_cast<uint32_t>(op.inputs.size()),
            .inputs = operands_.data(),
            .output_count = static_cast<uint32_t>(op.outputs.size()),
            .outputs = operands_.data() + op.inputs.size()};
  }

 private:
  const abi::Tensor& add(const TensorSpec& spec) {
    abi::Tensor& tensor = tensors_.emplace_back(spec).tensor;
    if (graph_) {
      Complaints complaints(calls_);
      complaints.check(calls_.add_tensor(graph_, &tensor), cat("add the tensor ", spec.name),
                       ErrorCode::unsupported);
    }
    return tensor;
  }

  const abi::Tensor& operand(size_t position) {
    const abi::Tensor*& known = by_position_[position];
    if (!known) known = &add(spec_.tensors.at(position));
    return *known;
  }

  abi::Parameter describe(const OpSpec& op, const Parameter& parameter) {
    abi::Parameter described = {.name = parameter.name.c_str()};
    const auto set = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, ir::Tensor>) {
        described.form = abi::Parameter::kTensor;
        // No operand's name has a dot.
        described.tensor = add({.name = cat(op.name, '.', parameter.name),
                                .role = Role::constant,
                                .dtype = value.dtype(),
                                .shape = value.shape(),
                                .data = value});
      } else {
        described.scalar = {element_of(dtype_of<T>(), false), 0};
        std::memcpy(&described.scalar.bits, &value, sizeof value);
      }
    };
    std::visit(set, parameter.value);
    return described;
  }

  const abi::Calls& calls_;
  const GraphSpec& spec_;
  abi::Handle graph_;
  std::list<DescribedTensor> tensors_;
  std::map<size_t, const abi::Tensor*> by_position_;
  std::vector<abi::Tensor> operands_;
  std::vector<abi::Parameter> parameters_;
};

const std::string& place_of(const OpSpec& op) { return op.origin.empty() ? op.name : op.origin; }

void add_graph(const Device& device, abi::Handle context, const GraphSpec& spec) {
  const abi::Calls& calls = device.calls;
  Complaints complaints(calls);
  const abi::Setting precision = {abi::kHtpGraphPrecision, abi::kHalfPrecision};
  const abi::Setting vtcm = {abi::kHtpGraphVtcm, static_cast<uint64_t>(device.options.vtcm)};
  const std::array wrapped = {htp_setting(&precision), htp_setting(&vtcm)};
  const std::array<const abi::Setting*, 3> settings = {&wrapped[0], vtcm.value != 0 ? &wrapped[1] : nullptr};
  abi::Handle graph = nullptr;
  complaints.check(calls.create_graph(context, spec.name.c_str(), settings.data(), &graph),
                   cat("create a graph for ", stored(device.options)));

  Describer describer(calls, spec, graph);
  for (const OpSpec& op : spec.ops) {
    check_signal();
    try {
      complaints.check(calls.add_op(graph, describer.describe(op)), cat("add its ", op.type),
                       ErrorCode::unsupported);
    } catch (const Error& error) {
      throw error.within(place_of(op));
    }
  }
  const abi::Status status = calls.finalize(graph, nullptr, SignalRelay::Watch(device.relay()).handle());
  check_signal();
  if (status == 0) return;
  // The log names QNN's inner nodes, so the validator is asked for one of the user's.
  for (const OpSpec& op : spec.ops) {
    if (const std::optional<std::string> refusal = validator_refusal(device, spec, op)) {
      fail(ErrorCode::unsupported, place_of(op), ": QNN refuses its ", op.type, ": ", *refusal);
    }
  }
  // The status is no guide: a graph that QNN cannot map gets that for a lack of memory.
  fail(ErrorCode::unsupported, "QNN cannot finalise the graph ", spec.name, " for ", device.soc.name, ": ",
       complaints.reason(status), "; exclude that node from this back end");
}

}  // namespace

std::optional<std::string> validator_refusal(const Device& device, const GraphSpec& graph, const OpSpec& op) {
  Describer describer(device.calls, graph, nullptr);
  abi::Op described;
  try {
    described = describer.describe(op);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    return error.what();
  }
  Complaints complaints(device.calls);
  const abi::Status status = device.validate(described);
  if (status == 0) return std::nullopt;
  // That is no verdict on the operator.
  if (static_cast<uint16_t>(status) == abi::kNoMemory) complaints.check(status, "validate an operator");
  return complaints.reason(status);
}

std::vector<std::byte> compile_binary(const Device& device, std::span<const GraphSpec> graphs) {
  check_signal();
  const abi::Calls& calls = device.calls;
  Complaints complaints(calls);
  const abi::Setting priority = device.priority();
  const abi::Setting sharing = {abi::kHtpContextSharesWeights, 1};
  const abi::Setting wrapped = htp_setting(&sharing);
  const std::array<const abi::Setting*, 3> settings = {&priority,
                                                       device.options.share_weights ? &wrapped : nullptr};
  abi::Handle made = nullptr;
  complaints.check(calls.create_context(device.backend(), device.handle(), settings.data(), &made),
                   "create a context");
  const Owned context = device.own_context(made);
  for (const GraphSpec& graph : graphs) add_graph(device, context.get(), graph);

  uint64_t bytes = 0;
  complaints.check(calls.binary_size(context.get(), &bytes), "measure its binary");
  std::vector<std::byte> binary(bytes);
  complaints.check(calls.write_binary(context.get(), binary.data(), binary.size(), &bytes),
                   "write its binary");
  binary.resize(bytes);
  return binary;
}

}  // namespace sprat::qnn
