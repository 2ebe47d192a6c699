// Runs a routine. Private to this layer.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/arena.h"
#include "runtime/output_sink.h"
#include "runtime/run_record.h"
#include "runtime/stage_plan.h"
#include "runtime/state.h"

namespace sprat::runtime {

/// What the frames of one session share.
struct Machine {
  const Program& program;
  const Method& method;
  const Signature& signature;
  ThreadPool& pool;
  Arena arena;
  ir::Bindings sizes;
  /// The stream of the next random_key node that runs for the first time.
  std::optional<uint64_t> next_stream;

  // For the run in progress.
  std::span<const host::ConstArray> inputs;
  OutputSink* outputs = nullptr;
  /// Null unless it is profiled.
  RunRecorder* recorder = nullptr;
  State* state = nullptr;

  /// For an output of the body that the signature lacks.
  State::Cell& cell_of_output(size_t output) const;
  /// For errors.
  std::string describe_inputs() const;

  /// Asks `outputs` for it, and checks what that gives. `space` is null for any of the program's.
  std::shared_ptr<backend::DeviceMemory> output_on_device(size_t output, DType dtype,
                                                          std::span<const int64_t> shape,
                                                          const backend::MemorySpace* space) const;
  /// Refuses the caller's memory if it is foreign, expired or too small. `what` names it.
  void check_device_memory(backend::DeviceMemory& memory, int64_t bytes, std::string_view role,
                           std::string_view name) const;
};

/// A tensor in a slot. Nothing writes to one once it is computed, so copies share the elements.
class Held {
 public:
  Held() = default;
  Held(Buffer elements, std::span<const int64_t> shape);
  static Held borrowing(const std::byte* elements, std::span<const int64_t> shape);

  static Held on_device(std::shared_ptr<backend::DeviceMemory> memory, DType dtype,
                        std::span<const int64_t> shape);
  /// At the start of the cell's elements, wherever those move.
  static Held in_state(State::Cell& cell, std::span<const int64_t> shape);

  State::Cell* cell() const { return cell_; }
  const Buffer& buffer() const { return buffer_; }
  /// On the host. One that lies on a device is downloaded, once for all its copies.
  std::byte* data() const {
    if (cell_) return cell_->elements.data();
    return resident_ ? resident_->on_host() : buffer_.data();
  }
  /// Null unless it lies in that space.
  backend::DeviceMemory* memory_in(const backend::MemorySpace* space) const;
  bool is_on_device() const { return resident_ != nullptr; }
  std::span<const int64_t> shape() const { return {sizes_.data(), rank_}; }
  int64_t bytes(DType dtype) const;
  void release() {
    buffer_ = {};
    resident_.reset();
    cell_ = nullptr;
  }

  /// For profiles.
  Provenance provenance;

 private:
  struct Resident {
    std::byte* on_host();
    std::shared_ptr<backend::DeviceMemory> memory;
    int64_t bytes = 0;
    Memory mirror;
  };

  Buffer buffer_;
  std::shared_ptr<Resident> resident_;
  State::Cell* cell_ = nullptr;
  size_t rank_ = 0;
  std::array<int64_t, ir::kMaxRank> sizes_{};
};

/// The slots and plans of one routine in one session. Routines do not recurse, so each needs only one.
class Frame {
 public:
  Frame(Machine& machine, const Routine& routine);

  /// Set every input, run, read the outputs, release.
  Held& input(size_t index) { return slots_[routine_.inputs[index]]; }
  /// `caller` is the node whose region this is, if any.
  void run(const Control* caller);
  const Held& output(size_t index) const { return slots_[routine_.outputs[index]]; }
  void release_outputs();

  // For a method's body. The first comes after the other inputs are set. The second changes the state
  // wholly or not at all.
  void read_state();
  void write_state();

  /// Lets go of whatever a failed run still holds.
  void abandon();
  /// Those of its regions too.
  void forget_plans();

 private:
  /// The items that a loop has given so far, end to end.
  struct Pile {
    Held items;
    int64_t capacity = 0;
  };
  struct StageState {
    PlanCache plans;
    std::vector<Frame> regions;
    /// A loop's carried values between iterations.
    std::vector<Held> carried;
    std::vector<Pile> piles;
    /// The next result of a random_key.
    std::array<uint64_t, 2> key{};
  };

  void bind_sizes(std::span<const SizeSource> sources);
  void check_sizes(std::span<const SlotId> ids, const Control* control) const;
  StagePlan& plan_for(const Stage& stage, PlanCache& plans);
  void place_in_block_or_on_device(const StagePlan::Result& result);
  bool extend_state(const StagePlan::Result& result);
  Buffer place_results(const Stage& stage, const StagePlan& plan);
  void run_parts(const Stage& stage, PlanCache& plans);
  void record_call(RunRecorder& recorder, const PartCall& call, const StagePlan::Call& planned,
                   int64_t scratch_bytes);
  void call_part(const PartCall& call, backend::BoundPart& bound, std::byte* workspace);

  // control_flow.cpp
  void run_control(const Control& control, StageState& state);
  void read_dims(const Control& control);
  void random_key(const Control& control, StageState& state);
  void branch(const Control& control, StageState& state);
  void loop(const Control& control, StageState& state);
  void pile_up(Pile& pile, const Held& item, DType dtype, const Control& control);
  Held empty_pile(SlotId id, const Control& control) const;

  Machine& machine_;
  const Routine& routine_;
  std::vector<Held> slots_;
  std::vector<StageState> stages_;
  std::vector<const std::byte*> part_inputs_;
  std::vector<std::byte*> part_outputs_;
  std::vector<backend::DeviceMemory*> device_inputs_;
  std::vector<backend::DeviceMemory*> device_outputs_;
};

}  // namespace sprat::runtime
