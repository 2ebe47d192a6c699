// The operators that end a stage. Tensors pass into and out of regions by reference.
#include <algorithm>
#include <cstring>
#include <random>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "runtime/frame.h"

namespace sprat::runtime {
namespace {

bool is_true(const Held& condition) { return *condition.data() != std::byte{0}; }

int64_t* integers_of(const Held& tensor) { return reinterpret_cast<int64_t*>(tensor.data()); }

}  // namespace

void Frame::run_control(const Control& control, StageState& state) {
  const backend::ActivityTimer timer(backend::Activity::control);
  switch (control.op) {
    case ir::Op::read_dims: return read_dims(control);
    case ir::Op::random_key: return random_key(control, state);
    case ir::Op::branch: branch(control, state); break;
    case ir::Op::loop: loop(control, state); break;
    default: internal_error("this operator cannot end a stage");
  }
  bind_sizes(control.result_sizes);
  check_sizes(control.results, &control);
}

void Frame::read_dims(const Control& control) {
  const Held& operand = slots_[control.operands[0]];
  if (const int64_t count = product(operand.shape()); count != std::ssize(control.symbols)) {
    fail(ErrorCode::invalid_input, control.origin, ": it is given ", count, " sizes, and needs ",
         control.symbols.size());
  }
  const int64_t* values = integers_of(operand);
  for (const ir::Symbol symbol : control.symbols) {
    const int64_t value = *values++;
    if (symbol.is_size && value < 0) {
      fail(ErrorCode::invalid_input, control.origin, ": it is given the negative size ", value,
           "; check the inputs that the size comes from");
    }
    machine_.sizes.set(symbol, value);
  }
}

void Frame::random_key(const Control& control, StageState& state) {
  auto& [stream, draws] = state.key;
  if (draws == 0) {
    const auto first_stream = [&]() -> uint64_t {
      if (const std::optional<int64_t> seed = machine_.program.spec().settings.seed) return *seed;
      std::random_device device;
      return uint64_t{device()} << 32U | device();
    };
    // Odd and large, so that sessions with neighbouring seeds share no stream.
    constexpr uint64_t kStreamStep = 0x9e3779b97f4a7c15U;
    stream = machine_.next_stream ? *machine_.next_stream : first_stream();
    machine_.next_stream = stream + kStreamStep;
  }
  Held& key = slots_[control.results[0]];
  key = {machine_.arena.take(sizeof state.key), std::array<int64_t, 1>{2}};
  std::memcpy(key.data(), state.key.data(), sizeof state.key);
  ++draws;
}

void Frame::branch(const Control& control, StageState& state) {
  Frame& region = state.regions[is_true(slots_[control.operands[0]]) ? 0 : 1];
  for (size_t i = 1; i < control.operands.size(); ++i) region.input(i - 1) = slots_[control.operands[i]];
  region.run(&control);
  for (size_t i = 0; i < control.results.size(); ++i) slots_[control.results[i]] = region.output(i);
  region.release_outputs();
}

void Frame::loop(const Control& control, StageState& state) {
  constexpr size_t kFirstCarried = 2;
  const size_t carried = control.carried;
  const auto operand = [&](size_t index) -> const Held& { return slots_[control.operands[index]]; };
  Frame& body = state.regions[0];

  for (size_t i = 0; i < carried; ++i) state.carried[i] = operand(kFirstCarried + i);
  const int64_t most_iterations = *integers_of(operand(0));
  int64_t iteration = 0;
  for (bool go_on = is_true(operand(1)); go_on && iteration < most_iterations; ++iteration) {
    // A new tensor each time, because the body may carry it into the next iteration.
    body.input(0) = {machine_.arena.take(sizeof(int64_t)), {}};
    *integers_of(body.input(0)) = iteration;
    for (size_t i = 0; i < carried; ++i) body.input(1 + i) = std::move(state.carried[i]);
    for (size_t i = kFirstCarried + carried; i < control.operands.size(); ++i) body.input(i - 1) = operand(i);
    body.run(&control);

    go_on = is_true(body.output(0));
    for (size_t i = 0; i < carried; ++i) state.carried[i] = body.output(1 + i);
    for (size_t i = carried; i < control.results.size(); ++i) {
      const DType dtype = routine_.slots[control.results[i]].type.dtype;
      pile_up(state.piles[i - carried], body.output(1 + i), dtype, control);
    }
    body.release_outputs();
  }

  for (size_t i = 0; i < carried; ++i) slots_[control.results[i]] = std::move(state.carried[i]);
  for (size_t i = carried; i < control.results.size(); ++i) {
    const SlotId id = control.results[i];
    slots_[id] = iteration > 0 ? std::exchange(state.piles[i - carried], {}).items : empty_pile(id, control);
  }
}

void Frame::pile_up(Pile& pile, const Held& item, DType dtype, const Control& control) {
  const int64_t count = pile.capacity > 0 ? pile.items.shape()[0] : 0;
  if (count > 0 && !std::equal(item.shape().begin(), item.shape().end(), pile.items.shape().begin() + 1)) {
    fail(ErrorCode::invalid_input, control.origin, ": iteration ", count, " gives the shape [",
         join(item.shape()), "], which cannot be stacked on the earlier ones' [",
         join(pile.items.shape().subspan(1)), "]");
  }
  const int64_t bytes = item.bytes(dtype);
  Buffer buffer = pile.items.buffer();
  if (count == pile.capacity) {
    pile.capacity = std::max<int64_t>(1, 2 * count);
    buffer = machine_.arena.take(checked_multiply(pile.capacity, bytes));
    copy_checking_signal(pile.items.data(), count * bytes, buffer.data());
  }
  copy_checking_signal(item.data(), bytes, buffer.data() + count * bytes);

  std::array<int64_t, ir::kMaxRank + 1> shape = {count + 1};
  std::copy(item.shape().begin(), item.shape().end(), shape.begin() + 1);
  pile.items = {std::move(buffer), {shape.data(), item.shape().size() + 1}};
  pile.items.provenance = item.provenance;
}

// With no item to go by, the sizes that an item would have bound are 0.
Held Frame::empty_pile(SlotId id, const Control& control) const {
  const std::span carried = std::span(control.results).first(control.carried);
  for (const SizeSource& source : control.result_sizes) {
    const bool is_carried = std::find(carried.begin(), carried.end(), source.slot) != carried.end();
    machine_.sizes.set(source.symbol, is_carried ? slots_[source.slot].shape()[source.axis] : 0);
  }
  const ir::Shape& declared = routine_.slots[id].type.shape;
  std::array<int64_t, ir::kMaxRank> shape{};
  for (size_t axis = 1; axis < declared.size(); ++axis) {
    shape.at(axis) = declared[axis].evaluate(machine_.sizes);
    if (shape[axis] >= 0) continue;
    fail(ErrorCode::invalid_input, control.origin, ": with no iteration, axis ", axis,
         " of a result would have the size ", shape[axis]);
  }
  return {machine_.arena.take(0), {shape.data(), declared.size()}};
}

}  // namespace sprat::runtime
