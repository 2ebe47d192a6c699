#include "runtime/session.h"

#include <cstdio>
#include <cstdlib>

#include "base/signal.h"
#include "runtime/frame.h"
#include "runtime/new_tensors.h"

namespace sprat::runtime {
namespace {

bool prints_profiles() {
  static const bool is_asked = [] {
    const char* value = std::getenv("SPRAT_PROFILE");
    return value != nullptr && std::string_view(value) == "1";
  }();
  return is_asked;
}

void print_profile(std::string_view method, const Profile& profile, const backend::Statistics& statistics) {
  std::string text = cat("sprat: a run of ", in_quotes(method), '\n', statistics);
  for (const StepRecord& step : profile.steps()) {
    text += cat(std::to_string(step.seconds), " s  ", step.backend, ' ', step.info.kernel, "  ",
                step.info.origin, '\n');
  }
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

}  // namespace

struct Session::Inner {
  Inner(std::shared_ptr<const Program> shared, ThreadPool& pool, std::string_view name)
      : program(std::move(shared)),
        method(program->method(name)),
        machine{.program = *program, .method = method, .signature = method.signature, .pool = pool},
        frame(machine, method.body) {
    machine.arena.limit(program->spec().settings.memory_limit.value_or(0));
  }

  // Copies the outputs that no part wrote in place: inputs, constants, twins and the results of regions.
  void copy_other_outputs(OutputSink& outputs) const {
    for (size_t i = 0; i < method.signature.outputs().size(); ++i) {
      const Slot& slot = method.body.slots[method.body.outputs[i]];
      const Held& value = frame.output(i);
      const bool wanted_on_device = outputs.wants_on_device(i);
      if (slot.home == Home::caller && slot.output == i && wanted_on_device == value.is_on_device()) continue;
      const DType dtype = slot.type.dtype;
      const int64_t bytes = value.bytes(dtype);
      if (!wanted_on_device) {
        copy_checking_signal(value.data(), bytes, outputs.provide(i, dtype, value.shape(), bytes));
        continue;
      }
      const backend::ActivityTimer timer(backend::Activity::upload);
      const auto memory = machine.output_on_device(i, dtype, value.shape(), nullptr);
      backend::DeviceMemory* source = value.memory_in(&memory->space());
      source ? memory->copy(*source, bytes) : memory->upload(value.data(), bytes);
    }
  }

  void check_state(const State* state) const {
    if (state == nullptr && method.has_state()) {
      fail(ErrorCode::invalid_argument, "the method ", in_quotes(method.name),
           " has inputs or outputs that are tied as state; make a state for the model, and give it to the "
           "run");
    }
    if (state != nullptr && !state->belongs_to(program)) {
      fail(ErrorCode::invalid_argument, "the state is that of another model; make one for this");
    }
  }

  Held held_input(size_t index, const std::shared_ptr<backend::DeviceMemory>& memory) const {
    const host::ConstArray& array = machine.inputs[index];
    if (!memory) return Held::borrowing(array.data, array.shape);
    Held held = Held::on_device(memory, array.dtype, array.shape);
    machine.check_device_memory(*memory, held.bytes(array.dtype), "input",
                                method.signature.inputs()[index].name);
    return held;
  }

  void run(std::span<const std::shared_ptr<backend::DeviceMemory>> on_device) {
    std::optional<backend::ActivityTimer> timer(std::in_place, backend::Activity::inputs);
    method.signature.check(machine.inputs);
    check_state(machine.state);
    const State::Claim claim(machine.state);
    try {
      for (uint32_t i = 0; i < machine.inputs.size(); ++i) {
        frame.input(i) = held_input(i, on_device.empty() ? nullptr : on_device[i]);
        frame.input(i).provenance = {Provenance::kCaller, i};
      }
      frame.read_state();
      timer.reset();
      frame.run(nullptr);
      timer.emplace(backend::Activity::outputs);
      copy_other_outputs(*machine.outputs);
      frame.write_state();
      frame.release_outputs();
    } catch (...) {
      frame.abandon();
      throw;
    }
  }

  // A run that fails or times out leaves the record of what it got done.
  void run_recorded(std::span<const std::shared_ptr<backend::DeviceMemory>> on_device,
                    RunRecorder& recorder) {
    recorder.start();
    try {
      run(on_device);
    } catch (const Error&) {
      recorder.finish(machine.arena.capacity());
      throw;
    }
    recorder.finish(machine.arena.capacity());
    for (size_t i = 0; i < method.signature.outputs().size(); ++i)
      recorder.add_output(i, frame.output(i).provenance);
  }

  std::shared_ptr<const Program> program;
  const Method& method;
  Machine machine;
  Frame frame;
  backend::Statistics statistics;
};

Session::Session(std::shared_ptr<const Program> program, ThreadPool& pool, std::string_view method)
    : inner_(std::make_unique<Inner>(std::move(program), pool, method)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::run(std::span<const host::ConstArray> inputs, OutputSink& outputs, Profile* profile,
                  std::span<const std::shared_ptr<backend::DeviceMemory>> on_device, State* state) {
  if (!profile && prints_profiles()) {
    Profile own;
    run(inputs, outputs, &own, on_device, state);
    return print_profile(inner_->method.name, own, inner_->statistics);
  }
  const backend::StatisticsScope counting(inner_->statistics = {});
  RunRecorder* recorder = profile ? &profile->recorder() : nullptr;
  const backend::TimelineScope timing(recorder ? &recorder->timeline() : nullptr);
  inner_->machine.state = state;
  inner_->machine.inputs = inputs;
  inner_->machine.outputs = &outputs;
  inner_->machine.recorder = recorder;
  recorder ? inner_->run_recorded(on_device, *recorder) : inner_->run(on_device);
}

std::vector<ir::Tensor> Session::run(const std::vector<ir::Tensor>& inputs) {
  std::vector<ir::Tensor> aligned;
  aligned.reserve(inputs.size());
  std::vector<host::ConstArray> arrays;
  for (const ir::Tensor& input : inputs) {
    const ir::Tensor& tensor = aligned.emplace_back(input.aligned());
    arrays.push_back({tensor.dtype(), tensor.shape(), tensor.bytes().data()});
  }
  NewTensors outputs;
  run(arrays, outputs);
  return std::move(outputs.tensors);
}

const backend::Statistics& Session::statistics() const { return inner_->statistics; }

int64_t Session::arena_bytes() const { return inner_->machine.arena.capacity(); }

void Session::limit_memory(int64_t bytes) {
  Settings{.memory_limit = bytes}.check();
  inner_->machine.arena.limit(bytes);
}

void Session::trim() {
  inner_->frame.forget_plans();
  inner_->machine.arena.trim();
  inner_->program->trim();
}

}  // namespace sprat::runtime
