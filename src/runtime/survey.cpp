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
    for (const Stage& stage : routine.stages) {
      if (const std::optional<StagePlan> plan = plan_for(routine, stage)) record(stage, *plan);
      if (!stage.control) continue;
      exact = false;
      for (const Routine& region : stage.control->regions) visit(region);
    }
  }

  std::optional<StagePlan> plan_for(const Routine& routine, const Stage& stage) {
    std::vector<ir::Symbol> open = stage.symbols;
    std::erase_if(open, [&](ir::Symbol symbol) { return known.find(symbol).has_value(); });
    // What comes after a branch may never run, so only before one does a failure prove anything.
    if (open.empty() && exact) return plan_stage(program, routine, stage, known, threads);

    exact = false;
    ir::Bindings trial = known;
    for (const int64_t size : kTrialSizes) {
      for (const ir::Symbol symbol : open) trial.set(symbol, size);
      try {
        return plan_stage(program, routine, stage, trial, threads);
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
  bool exact = true;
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
