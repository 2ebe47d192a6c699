#include "runtime/session.h"

#include "base/signal.h"
#include "runtime/frame.h"

namespace sprat::runtime {
namespace {

class NewTensors final : public OutputSink {
 public:
  explicit NewTensors(size_t count) : tensors(count, ir::Tensor::scalar(DType::f32, 0)) {}

  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    Memory memory(bytes);
    std::byte* elements = memory.data();
    tensors[output] = ir::Tensor(dtype, {shape.begin(), shape.end()}, std::move(memory));
    return elements;
  }

  std::vector<ir::Tensor> tensors;
};

}  // namespace

struct Session::State {
  State(std::shared_ptr<const Program> shared, ThreadPool& pool, std::string_view name)
      : program(std::move(shared)),
        method(program->method(name)),
        machine{.program = *program, .signature = method.signature, .pool = pool},
        frame(machine, method.body) {
    machine.arena.limit(program->spec().settings.memory_limit.value_or(0));
  }

  // Copies the outputs that no part wrote in place: inputs, constants, twins and the results of regions.
  void copy_other_outputs(OutputSink& outputs) const {
    for (size_t i = 0; i < method.body.outputs.size(); ++i) {
      const Slot& slot = method.body.slots[method.body.outputs[i]];
      if (slot.home == Home::caller && slot.output == i) continue;
      const Held& value = frame.output(i);
      const int64_t bytes = value.bytes(slot.type.dtype);
      copy_checking_signal(value.data(), bytes, outputs.provide(i, slot.type.dtype, value.shape(), bytes));
    }
  }

  std::shared_ptr<const Program> program;
  const Method& method;
  Machine machine;
  Frame frame;
};

Session::Session(std::shared_ptr<const Program> program, ThreadPool& pool, std::string_view method)
    : state_(std::make_unique<State>(std::move(program), pool, method)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::run(std::span<const host::ConstArray> inputs, OutputSink& outputs, Profile* profile) {
  state_->method.signature.check(inputs);
  state_->machine.inputs = inputs;
  state_->machine.outputs = &outputs;
  state_->machine.profile = profile;
  Frame& frame = state_->frame;
  try {
    for (size_t i = 0; i < inputs.size(); ++i)
      frame.input(i) = Held::borrowing(inputs[i].data, inputs[i].shape);
    frame.run(nullptr);
    state_->copy_other_outputs(outputs);
    frame.release_outputs();
  } catch (...) {
    frame.abandon();
    throw;
  }
}

std::vector<ir::Tensor> Session::run(const std::vector<ir::Tensor>& inputs) {
  std::vector<ir::Tensor> aligned;
  aligned.reserve(inputs.size());
  std::vector<host::ConstArray> arrays;
  for (const ir::Tensor& input : inputs) {
    const ir::Tensor& tensor = aligned.emplace_back(input.aligned());
    arrays.push_back({tensor.dtype(), tensor.shape(), tensor.bytes().data()});
  }
  NewTensors outputs(state_->method.body.outputs.size());
  run(arrays, outputs);
  return std::move(outputs.tensors);
}

int64_t Session::arena_bytes() const { return state_->machine.arena.capacity(); }

void Session::limit_memory(int64_t bytes) {
  Settings{.memory_limit = bytes}.check();
  state_->machine.arena.limit(bytes);
}

void Session::trim() {
  state_->frame.forget_plans();
  state_->machine.arena.trim();
}

}  // namespace sprat::runtime
