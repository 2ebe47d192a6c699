// Runs a routine. Private to this layer.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/arena.h"
#include "runtime/output_sink.h"
#include "runtime/profile.h"
#include "runtime/stage_plan.h"

namespace sprat::runtime {

/// What the frames of one session share.
struct Machine {
  const Program& program;
  const Signature& signature;
  ThreadPool& pool;
  Arena arena;
  ir::Bindings sizes;

  // For the run in progress.
  std::span<const host::ConstArray> inputs;
  OutputSink* outputs = nullptr;
  Profile* profile = nullptr;
};

/// A tensor in a slot. Nothing writes to one once it is computed, so copies share the elements.
class Held {
 public:
  Held() = default;
  Held(Buffer elements, std::span<const int64_t> shape);
  static Held borrowing(const std::byte* elements, std::span<const int64_t> shape);

  const Buffer& buffer() const { return buffer_; }
  std::byte* data() const { return buffer_.data(); }
  std::span<const int64_t> shape() const { return {sizes_.data(), rank_}; }
  int64_t bytes(DType dtype) const;
  void release() { buffer_ = {}; }

 private:
  Buffer buffer_;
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
  };

  void bind_sizes(std::span<const SizeSource> sources);
  void check_sizes(std::span<const SlotId> ids, const Control* control) const;
  StagePlan& plan_for(const Stage& stage, PlanCache& plans);
  void run_parts(const Stage& stage, StagePlan& plan);

  // control_flow.cpp
  void run_control(const Control& control, StageState& state);
  void read_dims(const Control& control);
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
};

}  // namespace sprat::runtime
