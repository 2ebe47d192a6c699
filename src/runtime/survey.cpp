#include "runtime/survey.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "runtime/stage_plan.h"

namespace sprat::runtime {
namespace {

// The smallest come last, because at those sizes a back end may drop steps that real ones need.
constexpr std::array<int64_t, 9> kTrialSizes = {8, 16, 32, 64, 128, 256, 4, 2, 1};

struct Surveyor {
  void visit(const Routine& routine) {
    const size_t outer_stages = earlier.size();
    for (const Stage& stage : routine.stages) {
      if (const std::optional<StagePlan> plan = plan_for(routine, stage)) record(stage, *plan);
      earlier.push_back(&stage);
      if (!stage.control) continue;
      exact = false;
      for (const Routine& region : stage.control->regions) visit(region);
    }
    earlier.resize(outer_stages);
  }

  std::optional<StagePlan> plan_for(const Routine& routine, const Stage& stage) {
    const auto is_known = [&](ir::Symbol symbol) { return known.find(symbol).has_value(); };
    // What comes after a branch may never run, so only before one does a failure prove anything.
    if (exact && std::ranges::all_of(stage.symbols, is_known))
      return plan_stage(program, routine, stage, known, threads);

    exact = false;
    std::optional<StagePlan> plan = plan_with_trials(routine, stage, last_trial);
    return plan ? std::move(plan) : plan_with_trials(routine, stage, known);
  }

  std::optional<StagePlan> plan_with_trials(const Routine& routine, const Stage& stage,
                                            const ir::Bindings& fixed) {
    for (const int64_t size : kTrialSizes) {
      ir::Bindings trial = fixed;
      const auto bind_open = [&](const Stage& each) {
        for (const ir::Symbol symbol : each.symbols) {
          if (!trial.find(symbol)) trial.set(symbol, known.find(symbol).value_or(size));
        }
      };
      try {
        // A part assumes all that was checked before it.
        for (const Stage* before : earlier) {
          bind_open(*before);
          for (const ir::Requirement& requirement : before->requirements) requirement.check(trial);
        }
        bind_open(stage);
        StagePlan plan = plan_stage(program, routine, stage, trial, threads);
        last_trial = std::move(trial);
        return plan;
      } catch (const Error&) {
        check_signal();
      }
    }
    return std::nullopt;
  }

  void record(const Stage& stage, const StagePlan& plan) {
    arena_bytes = std::max(arena_bytes, plan.scratch_bytes);
    for (size_t i = 0; i < plan.calls.size(); ++i) {
      for (backend::StepInfo& info : plan.calls[i].part->steps()) {
        flops = checked_add(flops, info.flops);
        steps.push_back({std::string(program.parts()[stage.calls[i].part].backend), std::move(info)});
      }
    }
  }

  const Program& program;
  int threads;
  ir::Bindings known;
  ir::Bindings last_trial;
  bool exact = true;
  /// The stages that a run has passed when it comes to the present one.
  std::vector<const Stage*> earlier;
  std::vector<StepRecord> steps;
  int64_t arena_bytes = 0;
  int64_t flops = 0;
};

}  // namespace

Survey survey(const Program& program, const Method& method, const std::map<std::string, ir::Ints>& shapes,
              int threads) {
  std::map<SlotId, const ir::Ints*> given;
  for (const auto& [name, shape] : shapes) {
    const size_t position = method.signature.position_of(name);
    const SlotId id = method.body.inputs[position];
    method.signature.check(position, {.dtype = method.body.slots[id].type.dtype, .shape = shape});
    given[id] = &shape;
  }
  Surveyor surveyor = {.program = program, .threads = threads};
  for (const SizeSource& source : method.body.input_sizes) {
    if (given.contains(source.slot)) surveyor.known.set(source.symbol, (*given[source.slot])[source.axis]);
  }
  surveyor.visit(method.body);
  Survey result = {std::move(surveyor.steps), crossings_of(method.body, surveyor.known)};
  if (surveyor.exact) {
    result.arena_bytes = surveyor.arena_bytes;
    result.flops = surveyor.flops;
  }
  return result;
}

}  // namespace sprat::runtime
