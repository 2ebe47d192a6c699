// A stage with its sizes known.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/program.h"
#include "runtime/run_record.h"

namespace sprat::runtime {

struct StagePlan {
  /// A tensor that the stage computes.
  struct Result {
    SlotId slot = 0;
    ir::Ints shape;
    int64_t bytes = 0;
    /// In the scratch block, if that is its home.
    int64_t offset = 0;
  };
  struct Call {
    std::unique_ptr<backend::BoundPart> part;
    /// In the scratch block.
    int64_t workspace_offset = 0;
    /// Null until list_parts.
    std::shared_ptr<const PartListing> listing;
  };

  std::vector<Result> results;
  std::vector<ir::Ints> size_lists;
  std::vector<Call> calls;
  int64_t scratch_bytes = 0;
};

/// Checks the stage's requirements, then that its results fit in memory, and binds its parts. It may use
/// up those of `spare`, a plan of the same stage and threads.
StagePlan plan_stage(const Program& program, const Routine& routine, const Stage& stage,
                     const ir::Bindings& sizes, int threads, StagePlan spare = {});

/// For profiles: gives each call of the plan its listing, unless it has one.
void list_parts(const Program& program, const Routine& routine, const Stage& stage, StagePlan& plan);

/// The plans of one stage for the sizes that it met last.
class PlanCache {
 public:
  /// Enough for a service that pads to a few lengths and batch sizes; any other costs only a new plan.
  static constexpr size_t kCapacity = 16;

  explicit PlanCache(const Stage& stage) : stage_(&stage), key_(stage.symbols.size()) {}

  /// Null if there is none for these sizes. It allocates nothing.
  StagePlan* find(const ir::Bindings& sizes);
  /// If it is full, gives up the plan unused for longest. Else the result is empty.
  StagePlan make_room();
  /// Keeps the plan for the sizes of the last find(), after make_room().
  StagePlan& keep(StagePlan plan);
  void clear() { entries_ = std::vector<Entry>(); }

 private:
  struct Entry {
    ir::Ints key;
    StagePlan plan;
    uint64_t last_use = 0;
  };

  const Stage* stage_;
  ir::Ints key_;
  std::vector<Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace sprat::runtime
