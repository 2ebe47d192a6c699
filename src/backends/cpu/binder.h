// What a step uses to turn itself into calls, once sizes are known.
#pragma once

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
  static std::unique_ptr<Schedule> bind(const LoweredPart& part, const KernelSet& kernels,
                                        const Weights& weights, const ir::Bindings& sizes, int threads);

  const KernelSet& kernels() const { return kernels_; }
  const Weights& weights() const { return weights_; }
  int threads() const { return threads_; }
  const ir::Bindings& sizes() const { return sizes_; }
  Ints evaluate(const ir::Shape& shape) const;
  Ints shape(Slot slot) const { return evaluate(type(slot).shape); }

  const View& view(Slot slot) const { return views_[static_cast<size_t>(slot)]; }
  void define(Slot slot, View view) { views_[static_cast<size_t>(slot)] = std::move(view); }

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
  View& shared_for(Slot slot) { return shared_[slot]; }

  /// Adds a call, which may touch only `operands` and packed weights.
  void emit(std::string kernel, const std::vector<View>& operands, Call call, int64_t flops = 0);
  void emit_reference(std::string kernel, const std::vector<View>& operands, Call call);

 private:
  Binder(const LoweredPart& part, const KernelSet& kernels, const Weights& weights, const ir::Bindings& sizes,
         int threads);
  const ir::TensorType& type(Slot slot) const { return part_.types[static_cast<size_t>(slot)]; }
  View whole_buffer(int64_t buffer, Slot slot) const;
  void bind_step(const Step& step);
  void bind_outputs();

  const LoweredPart& part_;
  const KernelSet& kernels_;
  const Weights& weights_;
  const ir::Bindings& sizes_;
  int threads_;
  std::unique_ptr<Schedule> schedule_ = std::make_unique<Schedule>();
  std::vector<View> views_;
  std::map<Slot, RowSource> deferred_;
  std::map<Slot, View> shared_;
  ir::Origin origin_;
};

}  // namespace sprat::cpu
