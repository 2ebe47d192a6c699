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
  /// From [1][filter][channel][tap] to [panel][point][four taps][channel][kPanel]; see line_transform.h.
  winograd_line,

  // The narrow layouts start from [depth][columns], or from [group][filter][channel][tap] with the tap as the
  // outer part of the depth. Each is [group][panel][line][kPanel], with zeros for what is missing and
  // up to a multiple of 64 bytes.

  /// A line has one float16 for each column.
  halves,
  /// A line has one byte for each column, as it is.
  single_bytes,
  /// A line has two bfloat16 for each column.
  bfloats,
  /// The same, of floats that it need not hold exactly. A load must not take it for the constant itself.
  rounded_bfloats,
  /// A line has four signed bytes for each column; unsigned ones are less 128. The depth is padded to
  /// kDepthUnit, and one more line has the int32 sum of each column.
  bytes,
  /// A line has four bytes for each column, whose low halves come first and then their high halves. Signed
  /// values are 8 larger.
  nibbles,
  /// The same, from bytes that hold two unsigned values each, the first in the low half.
  packed_nibbles,
};

constexpr bool is_narrow(WeightLayout layout) { return layout >= WeightLayout::halves; }

/// For a narrow layout: how much of the depth a line holds.
constexpr int64_t members_of(WeightLayout layout) {
  switch (layout) {
    case WeightLayout::nibbles: return 8;
    case WeightLayout::bytes:
    case WeightLayout::packed_nibbles: return 4;
    case WeightLayout::bfloats:
    case WeightLayout::rounded_bfloats: return 2;
    default: return 1;
  }
}
int64_t narrow_panel_bytes(WeightLayout layout, int64_t depth);

/// What every layout with panels arranges.
struct FilterSizes {
  int64_t groups = 1;
  int64_t filters = 1;
  int64_t channels = 1;
  int64_t taps = 1;
};
/// For a shape of rank 2 or 4.
FilterSizes source_sizes(const ir::Ints& shape);

/// For one of Winograd's layouts.
constexpr int64_t side_of(WeightLayout layout) { return layout == WeightLayout::winograd2 ? 2 : 4; }
constexpr int64_t points_of(WeightLayout layout) { return (side_of(layout) + 2) * (side_of(layout) + 2); }

/// With this build's panels. `source` has the shape that the layout starts from.
backend::Packing packing_of(const ir::Tensor& source, WeightLayout layout);
std::string_view name_of(WeightLayout layout);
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
