// What a step uses to turn itself into calls, once sizes are known.
#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/kernels/kernel_set.h"
#include "backends/cpu/schedule.h"
#include "backends/cpu/weights.h"
#include "ir/origin.h"

namespace sprat::cpu {

class Binder;

/// The id of a value of the part's graph.
enum class Slot : int64_t {};

/// Adds the calls that compute a result of this shape, which has elements, and says where it will lie.
using BindFunction = std::function<View(Binder&, const Ints& shape)>;

/// One node, or several that are fused.
struct Step {
  Slot result{};
  ir::Origin origin;
  BindFunction bind;
};

/// A part after fusion. It refers to no graph, so the model's own weights can go once they are packed.
struct LoweredPart {
  /// By slot.
  std::vector<ir::TensorType> types;
  std::vector<std::pair<Slot, WeightId>> constants;
  std::vector<Slot> inputs;
  std::vector<Step> steps;
  std::vector<Slot> outputs;
  /// By output: that of its step, if it has one.
  std::vector<ir::Origin> output_origins;
  /// By output; see Part::input_extended_by.
  std::vector<std::optional<size_t>> extended_inputs;
};

/// A channels-last picture that is never whole in memory: its only reader asks for each row as it needs it.
struct RowSource {
  std::string kernel;
  std::vector<View> operands;
  int64_t flops = 0;
  /// The frame has `operands`. Rows count through the batch.
  std::function<void(const Frame&, int64_t row, float* result)> compute;
  ir::Origin origin;
};

class Binder {
 public:
  Binder(const LoweredPart& part, const KernelSet& kernels, const Weights& weights, const ir::Bindings& sizes,
         int threads, Schedule& schedule);

  // A whole part is these, in this order.
  void bind_inputs();
  void bind_constants();
  void bind_step(const Step& step);
  void bind_outputs();

  /// What was done since it was last cleared. Only slots of static shape are listed.
  struct Trace {
    /// Whether it looked at a size that can change.
    bool is_dynamic = false;
    /// Whether it left something to another step, or took it from one, besides a view.
    bool is_entangled = false;
    /// Whether the views below are wanted.
    bool lists_views = true;
    std::vector<std::pair<Slot, View>> read;
    std::vector<std::pair<Slot, View>> defined;
  };
  Trace& trace() { return trace_; }
  /// Gives a slot its view without a trace.
  void restore(Slot slot, const View& view);
  /// Thrown for a slot that has none.
  struct NoView : std::exception {};

  const KernelSet& kernels() const { return kernels_; }
  /// The packed weights. What is asked of them counts as read by the next call that has flops.
  struct CountedWeights {
    const std::byte* bytes(WeightId id) const {
      count += weights.size(id);
      return weights.bytes(id);
    }
    const float* floats(WeightId id) const { return reinterpret_cast<const float*>(bytes(id)); }

    const Weights& weights;
    int64_t& count;
  };
  CountedWeights weights() const { return {weights_, weight_bytes_}; }
  int threads() const { return threads_; }
  const ir::Bindings& sizes() const {
    trace_.is_dynamic = true;
    return sizes_;
  }
  Ints evaluate(const ir::Shape& shape) const;
  Ints shape(Slot slot) const { return evaluate(type(slot).shape); }

  const View& view(Slot slot) const;
  void define(Slot slot, const View& view);

  /// Dense, and alive from the first call that names it to the last.
  View allocate(const Ints& shape, DType dtype = DType::f32);
  /// Copies it unless it is dense. The copy of a slot serves its later readers too.
  View dense(const View& view);
  View dense(Slot slot);
  /// As View::as_rows, through a copy if it must.
  View rows(Slot slot);

  /// Leaves the step's result to its only reader, and gives the view that stands for it, with no elements.
  View defer(Slot slot, RowSource source);
  /// What was deferred, if it was. The current step then stands for its nodes too.
  std::optional<RowSource> take_deferred(Slot slot);

  /// Steps that need the same thing of a slot compute it once, and keep it here.
  View& shared_for(Slot slot) {
    trace_.is_entangled = true;
    return shared_[slot];
  }

  /// Adds a call, which may touch only `operands` and packed weights.
  void emit(std::string kernel, const std::vector<View>& operands, Call call, int64_t flops = 0);
  void emit_reference(std::string kernel, const std::vector<View>& operands, Call call);

 private:
  const ir::TensorType& type(Slot slot) const { return part_.types[static_cast<size_t>(slot)]; }
  View whole_buffer(int64_t buffer, Slot slot) const;

  const LoweredPart& part_;
  const KernelSet& kernels_;
  const Weights& weights_;
  const ir::Bindings& sizes_;
  int threads_;
  Schedule* schedule_;
  // By slot, into `views_`.
  std::vector<View*> places_;
  std::deque<View> views_;
  mutable Trace trace_;
  mutable int64_t weight_bytes_ = 0;
  std::map<Slot, RowSource> deferred_;
  std::map<Slot, View> shared_;
  ir::Origin origin_;
};

}  // namespace sprat::cpu
