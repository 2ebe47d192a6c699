#include "backends/qnn/part/call.h"

#include <algorithm>
#include <cstring>

#include "backend/statistics.h"
#include "backend/timeline.h"
#include "base/arithmetic.h"

namespace sprat::qnn {
namespace {

int64_t count_of(const ir::TensorType& type) { return ir::element_count(type.shape).value(); }

bool is_converted(const Crossing& crossing, const ir::TensorType& type) {
  return type.dtype == DType::i64 || crossing.axis_size > 0;
}

template <class Integer>
void narrow(const Crossing& crossing, std::span<const Integer> from, int32_t* to) {
  const int64_t size = crossing.axis_size;
  for (const int64_t number : from) {
    if (size > 0 && (number < -size || number >= size)) {
      fail(ErrorCode::invalid_input, crossing.reader, ": the index ", number,
           " is out of range for an axis of size ", size, "; check the inputs that the indices come from");
    }
    if (!std::in_range<int32_t>(number)) {
      fail(ErrorCode::invalid_input, crossing.reader, ": it is given ", number,
           ", but the NPU's integers have 32 bits; exclude the node from that back end");
    }
    *to++ = static_cast<int32_t>(number < 0 ? number + size : number);
  }
}

// The inputs or the outputs of a call. Those that are converted lie in the workspace.
template <class Byte>
struct Side {
  Side(std::span<const Crossing> all, std::span<const ir::TensorType> their_types, int64_t& workspace_bytes)
      : crossings(all), types(their_types), memory(all.size()) {
    for (const Crossing& crossing : crossings) {
      const ir::TensorType& type = types[crossing.position];
      counts.push_back(count_of(type));
      offsets.push_back(is_converted(crossing, type) ? workspace_bytes : -1);
      if (offsets.back() >= 0) workspace_bytes += round_up(counts.back() * size_of(DType::i32), kAlignment);
    }
    ports.reserve(all.size());
  }

  void locate(std::span<const Port> listed, std::span<Byte* const> given, std::byte* workspace) {
    for (size_t i = ports.size(); i < crossings.size(); ++i)
      ports.push_back(std::ranges::find(listed, crossings[i].name, &Port::name) - listed.begin());
    for (size_t i = 0; i < crossings.size(); ++i)
      memory[ports[i]] = offsets[i] >= 0 ? workspace + offsets[i] : given[crossings[i].position];
  }

  std::span<const Crossing> crossings;
  std::span<const ir::TensorType> types;
  // By crossing.
  ir::Ints counts;
  ir::Ints offsets;
  std::vector<size_t> ports;
  /// By port.
  std::vector<Byte*> memory;
};

class Call final : public backend::BoundPart {
 public:
  Call(const PartRecord& record, std::function<const NpuGraph&()> graph)
      : record_(record),
        graph_(std::move(graph)),
        inputs_(record.inputs, record.input_types, workspace_bytes_),
        outputs_(record.outputs, record.output_types, workspace_bytes_) {}

  int64_t workspace_bytes() const override { return workspace_bytes_; }
  std::vector<backend::StepInfo> steps() const override {
    return {{"graph", record_.origin, false, record_.flops}};
  }

  void run(const backend::RunArguments& arguments) override {
    std::optional<backend::ActivityTimer> timer(std::in_place, backend::Activity::prepare);
    const NpuGraph& graph = graph_();
    inputs_.locate(graph.inputs(), arguments.inputs, arguments.workspace);
    outputs_.locate(graph.outputs(), arguments.outputs, arguments.workspace);
    const auto narrowed = [&](int64_t offset) {
      return reinterpret_cast<int32_t*>(arguments.workspace + offset);
    };
    timer.emplace(backend::Activity::upload);
    for (size_t i = 0; i < record_.inputs.size(); ++i) {
      if (inputs_.offsets[i] < 0) continue;
      const Crossing& crossing = record_.inputs[i];
      const std::byte* from = arguments.inputs[crossing.position];
      const size_t count = inputs_.counts[i];
      if (record_.input_types[crossing.position].dtype == DType::i64) {
        narrow(crossing, std::span(reinterpret_cast<const int64_t*>(from), count),
               narrowed(inputs_.offsets[i]));
      } else {
        narrow(crossing, std::span(reinterpret_cast<const int32_t*>(from), count),
               narrowed(inputs_.offsets[i]));
      }
    }
    timer.emplace(backend::Activity::launch);
    execute(graph);
    timer.emplace(backend::Activity::download);
    for (size_t i = 0; i < record_.outputs.size(); ++i) {
      if (outputs_.offsets[i] < 0) continue;
      std::copy_n(narrowed(outputs_.offsets[i]), outputs_.counts[i],
                  reinterpret_cast<int64_t*>(arguments.outputs[i]));
    }
  }

 private:
  void execute(const NpuGraph& graph) const {
    const backend::PhaseTimer timer(&backend::Statistics::device_seconds);
    backend::Timeline* timeline = backend::timeline();
    if (timeline == nullptr) return graph.execute(inputs_.memory, outputs_.memory, nullptr);
    const double start = timeline->now();
    double seconds = 0;
    graph.execute(inputs_.memory, outputs_.memory, &seconds);
    // QNN says how long the graph took but not when, so it goes in the middle of the call.
    timeline->add_step(0, start + std::max(0.0, timeline->now() - start - seconds) / 2, seconds, true);
  }

  const PartRecord& record_;
  std::function<const NpuGraph&()> graph_;
  int64_t workspace_bytes_ = 0;
  Side<const std::byte> inputs_;
  Side<std::byte> outputs_;
};

bool agree(std::span<const Crossing> crossings, std::span<const ir::TensorType> types,
           std::span<const Port> ports) {
  return crossings.size() == ports.size() && std::ranges::all_of(ports, [&](const Port& port) {
           const auto crossing = std::ranges::find(crossings, port.name, &Crossing::name);
           if (crossing == crossings.end() || std::ranges::count(ports, port.name, &Port::name) > 1)
             return false;
           const ir::TensorType& type = types[crossing->position];
           return port.dtype == (type.dtype == DType::i64 ? DType::i32 : type.dtype) &&
                  product(port.shape) == count_of(type);
         });
}

}  // namespace

void check_ports(const PartRecord& record, const NpuGraph& graph) {
  if (!agree(record.inputs, record.input_types, graph.inputs()) ||
      !agree(record.outputs, record.output_types, graph.outputs()))
    fail_damaged("the QNN graph ", in_quotes(record.graph), " has other inputs or outputs than its part");
}

std::unique_ptr<backend::BoundPart> make_call(const PartRecord& record,
                                              std::function<const NpuGraph&()> graph) {
  return std::make_unique<Call>(record, std::move(graph));
}

}  // namespace sprat::qnn
