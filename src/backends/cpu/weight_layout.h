// The layouts in which kernels read constants. Saved binaries name them, so none may ever change: a kernel
// that wants another order needs a new one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backend/stored_parts.h"

namespace sprat::cpu {

enum class WeightLayout : uint8_t {
  /// As it is, and readable as zeros to the end of a panel.
  plain,
  /// As it is and where it is, at any alignment. For a table of which a run reads little.
  in_place,
  /// From [depth][columns] to [panel][depth][kPanel].
  matrix,
  /// From [group][filter][channel][tap] to [group][panel][tap][channel][kPanel]. A transposed matrix is one
  /// group with one tap.
  filters,
  /// From [filter][tap] to [tap][filters rounded up to kPanel].
  depthwise,
  /// From [filter][channel][3][3] to [panel][point][channel][kPanel], for tiles of side 2 and of side 4.
  winograd2,
  winograd4,
};

/// For one of Winograd's layouts.
constexpr int64_t side_of(WeightLayout layout) { return layout == WeightLayout::winograd2 ? 2 : 4; }
constexpr int64_t points_of(WeightLayout layout) { return (side_of(layout) + 2) * (side_of(layout) + 2); }

/// With this build's panels. `source` has the shape that the layout starts from.
backend::Packing packing_of(const ir::Tensor& source, WeightLayout layout);
/// Throws other_version for a name that is new.
WeightLayout layout_of(const backend::Packing& packing);
/// Throws damaged_binary if the layout does not take that type or panel.
int64_t packed_bytes(const backend::Packing& packing);

// The packings of these are of one constant.

/// Whether a weight that is packed as `stored` can be read as if it were packed as `wanted`.
bool serves_as(const backend::Packing& stored, const backend::Packing& wanted);
/// Whether moving elements is enough to turn one into the other.
bool can_repack(const backend::Packing& from, const backend::Packing& to);
/// A plain loop, for the rare binary that needs it.
void repack(const backend::Packing& from, const std::byte* weight, const backend::Packing& to,
            std::byte* result);

}  // namespace sprat::cpu
