#include "backends/qnn/device/loaded_graph.h"

#include "backends/qnn/device/complaints.h"

namespace sprat::qnn {

LoadedGraph::LoadedGraph(const Device& device, abi::Handle context, const abi::GraphEntry& entry)
    : device_(device), name_(entry.name ? entry.name : ""), input_count_(entry.input_count) {
  add_ports({entry.inputs, entry.input_count});
  add_ports({entry.outputs, entry.output_count});
  Complaints complaints(device.calls);
  complaints.check(device.calls.find_graph(context, name_.c_str(), &graph_), cat("find the graph ", name_),
                   ErrorCode::damaged_binary);
}

void LoadedGraph::add_ports(std::span<const abi::Tensor> listed) {
  for (const abi::Tensor& tensor : listed) {
    const DescribedTensor& described = described_.emplace_back(ports_.emplace_back(spec_of(tensor)));
    abi::Tensor& bound = bound_.emplace_back(described.tensor);
    bound.id = tensor.id;
    bound.bytes = described.bytes;
  }
}

void LoadedGraph::execute(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
                          double* seconds) const {
  ensure(inputs.size() == input_count_ && inputs.size() + outputs.size() == ports_.size(),
         "a QNN graph was run with the wrong number of tensors");
  const std::lock_guard lock(running_);
  check_signal();
  for (size_t i = 0; i < bound_.size(); ++i) {
    bound_[i].data = i < input_count_ ? inputs[i] : outputs[i - input_count_];
  }

  const abi::Calls& calls = device_.calls;
  Complaints complaints(calls);
  Owned profile;
  if (seconds) {
    abi::Handle made = nullptr;
    complaints.check(calls.create_profile(device_.backend(), abi::kBasicProfile, &made), "create a profile",
                     ErrorCode::profile_unavailable);
    profile = {made, {.call = calls.free_profile}};
  }
  const SignalRelay::Watch watch(device_.relay());
  complaints.check(calls.execute(graph_, bound_.data(), input_count_, bound_.data() + input_count_,
                                 static_cast<uint32_t>(outputs.size()), profile.get(), watch.handle()),
                   "run a graph");
  check_signal();
  if (seconds) *seconds = profiled_seconds(profile.get());
}

double LoadedGraph::profiled_seconds(abi::Handle profile) const {
  const abi::Calls& calls = device_.calls;
  Complaints complaints(calls);
  const uint64_t* ids = nullptr;
  uint32_t count = 0;
  complaints.check(calls.list_events(profile, &ids, &count), "read a profile",
                   ErrorCode::profile_unavailable);
  for (const uint64_t id : std::span(ids, count)) {
    abi::Event event = {};
    complaints.check(calls.read_event(id, &event), "read a profile", ErrorCode::profile_unavailable);
    if (event.kind == abi::Event::kWholeRun && event.unit == abi::Event::kMicroseconds) {
      return static_cast<double>(event.value) * 1e-6;
    }
  }
  fail(ErrorCode::profile_unavailable, "QNN's profile has no time for the run; run without profiling");
}

}  // namespace sprat::qnn
