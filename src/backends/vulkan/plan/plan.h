// A part with its sizes known, as a list of dispatches. Making one touches no Vulkan object.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "backend/backend.h"
#include "backends/vulkan/plan/shaders.h"

namespace sprat::vulkan {

/// A kernel's result and the most that it reads.
inline constexpr size_t kOperandSlots = 8;
/// A device with fewer storage buffers than that has at least this many, and later operands share the last.
inline constexpr size_t kFewestSlots = 4;
inline constexpr int64_t kParameterBytes = 512;

/// What a View's `buffer` counts.
struct Place {
  enum class Kind : uint8_t { temporary, input, output, weights, constant, faults, counting };
  Kind kind = Kind::temporary;
  /// Of the input, the output or the block of weights; or a temporary's offset in the arena.
  int64_t index = 0;
  int64_t bytes = 0;
};

struct Variant {
  Shader shader = Shader::copy;
  std::vector<uint32_t> constants;
  auto operator<=>(const Variant&) const = default;
};

struct Command {
  struct Binding {
    /// Negative for an operand that is absent.
    int64_t place = -1;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  size_t variant = 0;
  std::array<Binding, kOperandSlots> bindings;
  std::array<int64_t, 3> groups{};
  int64_t work = 0;
  size_t step = 0;
};

/// A check of the data, which reports through kPlacement bytes of its own.
struct Fault {
  ir::Origin origin;
  /// For an index. Otherwise the fault is a divisor of zero.
  std::optional<int64_t> axis;
  int64_t axis_size = 0;
};

struct Plan {
  std::vector<Place> places;
  ir::Ints input_bytes;
  ir::Ints output_bytes;
  int64_t arena_bytes = 0;
  size_t slots = kOperandSlots;

  std::vector<Variant> variants;
  std::vector<Command> commands;
  /// kParameterBytes for each command.
  std::vector<uint32_t> parameters;
  std::vector<Fault> faults;
  std::vector<backend::StepInfo> steps;
};

}  // namespace sprat::vulkan
