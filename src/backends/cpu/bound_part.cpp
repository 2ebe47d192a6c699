// A decoder has a new length for each token, yet few of its steps see that length. So a bound part remembers
// those that do, and for other sizes binds only them again, in place. That holds if each makes as many calls
// on the same buffers, and leaves the same views to the steps around it.
#include "backends/cpu/bound_part.h"

#include <algorithm>

namespace sprat::cpu {
namespace {

class BoundCpuPart final : public backend::BoundPart {
 public:
  BoundCpuPart(const LoweredPart& part, const KernelSet& kernels, const Weights& weights,
               const ir::Bindings& sizes, int threads)
      : part_(part), kernels_(kernels), weights_(weights), threads_(threads) {
    Binder binder(part, kernels, weights, sizes, threads, schedule_);
    binder.bind_inputs();
    binder.bind_constants();
    // Beyond this many, binding anew is as quick.
    const size_t most_dynamic = part.steps.size() / 2 + 1;
    // With no dynamic shape it is hardly ever bound again, so it is not worth a trace.
    can_rebind_ =
        !std::ranges::all_of(part.types, [](const auto& type) { return ir::is_static(type.shape); });
    for (size_t index = 0; index <= part.steps.size(); ++index) {
      const Schedule::Mark begin = schedule_.mark();
      binder.trace().lists_views = can_rebind_;
      const Binder::Trace& trace = bind_step(binder, index);
      sees_sizes_ = sees_sizes_ || trace.is_dynamic;
      if (!can_rebind_ || (!trace.is_dynamic && index < part.steps.size())) continue;
      can_rebind_ = !trace.is_entangled && dynamic_.size() < most_dynamic;
      dynamic_.push_back({index, begin, schedule_.mark(), trace});
    }
    if (!can_rebind_) dynamic_ = std::vector<DynamicStep>();
    schedule_.finish();
  }

  int64_t workspace_bytes() const override { return schedule_.workspace_bytes(); }
  std::vector<backend::StepInfo> steps() const override { return schedule_.steps(); }
  std::vector<backend::StepFlow> flows() const override { return schedule_.flows(); }
  void run(const backend::RunArguments& arguments) override { schedule_.run(arguments); }

  bool rebind(const ir::Bindings& sizes) override {
    if (!sees_sizes_ && !can_rebind_) return true;
    if (!can_rebind_) return false;
    Binder binder(part_, kernels_, weights_, sizes, threads_, schedule_);
    schedule_.restore_temporaries();
    schedule_.rewind({});
    binder.bind_inputs();
    try {
      for (const DynamicStep& step : dynamic_) {
        if (!repeats(binder, step)) return false;
      }
    } catch (const Binder::NoView&) {
      return false;
    }
    schedule_.finish();
    return true;
  }

 private:
  struct DynamicStep {
    size_t index;
    Schedule::Mark begin;
    Schedule::Mark end;
    Binder::Trace trace;
  };

  // After the last step come the outputs.
  const Binder::Trace& bind_step(Binder& binder, size_t index) const {
    Binder::Trace& trace = binder.trace();
    trace.is_dynamic = trace.is_entangled = false;
    trace.read.clear();
    trace.defined.clear();
    index < part_.steps.size() ? binder.bind_step(part_.steps[index]) : binder.bind_outputs();
    return trace;
  }

  bool repeats(Binder& binder, const DynamicStep& step) {
    // Backwards, so that a slot which the step itself redefined starts as it was.
    for (auto read = step.trace.read.rbegin(); read != step.trace.read.rend(); ++read)
      binder.restore(read->first, read->second);
    schedule_.rewind(step.begin);
    const Binder::Trace& trace = bind_step(binder, step.index);
    return schedule_.mark() == step.end && !schedule_.deviates() && !trace.is_entangled &&
           trace.read == step.trace.read && trace.defined == step.trace.defined;
  }

  const LoweredPart& part_;
  const KernelSet& kernels_;
  const Weights& weights_;
  int threads_;
  Schedule schedule_;
  bool can_rebind_ = true;
  bool sees_sizes_ = false;
  std::vector<DynamicStep> dynamic_;
};

}  // namespace

std::unique_ptr<backend::BoundPart> bind_part(const LoweredPart& part, const KernelSet& kernels,
                                              const Weights& weights, const ir::Bindings& sizes,
                                              int threads) {
  return std::make_unique<BoundCpuPart>(part, kernels, weights, sizes, threads);
}

}  // namespace sprat::cpu
