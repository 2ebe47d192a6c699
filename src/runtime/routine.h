// A graph, lowered: calls of the back ends' parts, and the runtime's own operators between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/device_memory.h"
#include "ir/op.h"
#include "ir/origin.h"
#include "ir/requirement.h"
#include "ir/tensor.h"

namespace sprat::runtime {

/// A position in Routine::slots.
using SlotId = size_t;

/// Where a stage puts a tensor that it computes.
enum class Home : uint8_t {
  scratch,  ///< In the stage's own planned block, as only the stage's parts read it.
  block,    ///< In a block of its own, which lasts as long as something refers to it.
  caller,   ///< In the memory that the caller provides for an output.
};

/// A tensor that crosses the edge of a part.
struct Slot {
  /// In the user's model, if it has one there.
  std::string name;
  ir::TensorType type;
  ir::Origin origin;

  // Set by plan_lifetimes.
  bool is_constant = false;
  Home home = Home::scratch;
  /// For Home::scratch, the last part of its stage that reads it.
  size_t last_part = 0;
  /// For Home::caller, which output it is.
  size_t output = 0;

  // Set by plan_residence.
  /// That of the part which computes it, if that has one.
  const backend::MemorySpace* space = nullptr;
  /// It lies there, and comes to the host only if something reads it on the host.
  bool stays_on_device = false;

  /// Set by the Program: the slot that it may begin with in place. See Part::input_extended_by.
  std::optional<SlotId> extends;
};

struct Constant {
  SlotId slot = 0;
  ir::Tensor tensor;
};

/// A `dims` node.
struct SizeList {
  SlotId result = 0;
  std::vector<ir::Dim> values;
};

struct PartCall {
  /// A position in Program::parts().
  size_t part = 0;
  std::vector<SlotId> inputs;
  std::vector<SlotId> outputs;
  /// What a loaded part assumes of its sizes. The stage's requirements imply it, unless the binary lies.
  std::vector<ir::Requirement> conditions;
};

/// A symbol that gets its value from the size of an actual tensor.
struct SizeSource {
  ir::Symbol symbol;
  SlotId slot = 0;
  size_t axis = 0;
};

struct Routine;

/// A `read_dims`, `random_key`, `branch` or `loop` node.
struct Control {
  ir::Op op = ir::Op::read_dims;
  ir::Origin origin;
  std::vector<SlotId> operands;
  std::vector<SlotId> results;
  /// What read_dims binds, one an element.
  std::vector<ir::Symbol> symbols;
  /// What a branch or loop binds from its results.
  std::vector<SizeSource> result_sizes;
  size_t carried = 0;
  std::vector<Routine> regions;
};

/// Work whose sizes are all known when it starts. It runs in the order of these members.
struct Stage {
  /// The symbols that its requirements, size lists and parts depend on.
  std::vector<ir::Symbol> symbols;
  std::vector<ir::Requirement> requirements;
  std::vector<SizeList> size_lists;
  std::vector<PartCall> calls;
  /// It ends the stage, because it may bind the sizes of what follows.
  std::optional<Control> control;
  /// The slots that nothing later reads. Set by plan_lifetimes.
  std::vector<SlotId> expiring;
};

/// An ordinary model is one stage with one call.
struct Routine {
  std::vector<Slot> slots;
  std::vector<SlotId> inputs;
  std::vector<SizeSource> input_sizes;
  std::vector<Constant> constants;
  std::vector<Stage> stages;
  /// Any slot, and more than once.
  std::vector<SlotId> outputs;
};

/// Decides where each slot of a method's body, and of its regions, lives and until when.
void plan_lifetimes(Routine& body);
/// After that, decides which slots stay on a device. `spaces` has that of each part.
void plan_residence(Routine& body, std::span<const backend::MemorySpace* const> spaces);

}  // namespace sprat::runtime
