// The saved form of a back end that compiles quickly: its parts' graphs, and a table of the weights that it
// packed from their constants. A load compiles the graphs again. See docs/format-parts.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "backend/backend.h"

namespace sprat::backend {

/// Equal for constants that share their elements, whatever their shapes.
using ConstantKey = std::tuple<const std::byte*, DType, int64_t>;
ConstantKey key_of(const ir::Tensor& constant);

/// The layout of elements as they are, with no padding.
inline constexpr std::string_view kDenseLayout = "dense";

/// One way to lay out a constant.
struct Packing {
  std::string layout;
  /// The width of the layout's panels; 0 if it has none.
  int64_t panel = 0;
  /// The constant's, in the shape that the layout starts from.
  DType dtype = DType::f32;
  ir::Ints shape;
  bool operator==(const Packing&) const = default;
};

struct StoredWeight {
  ConstantKey constant;
  Packing packing;
  SavedWeight saved;
};

/// Small constants, and any that has no weight, go into the code. It reads no other, and no weight.
SavedContext store_parts(std::span<const ir::Graph> graphs, std::span<const StoredWeight> weights);

/// For a back end that stores each constant as it is. `bytes_of` gives memory that the context keeps.
using BytesOf = std::function<std::span<const std::byte>(const ir::Tensor& constant)>;
std::vector<StoredWeight> dense_weights(std::span<const ir::Graph> graphs, const BytesOf& bytes_of);
/// The PackedSize of those.
int64_t dense_bytes(const Packing& packing);

struct StoredParts {
  /// A constant that has weights stands in for them: only its type and its key mean anything, unless its
  /// first weight holds its elements as they are.
  std::vector<ir::Graph> graphs;
  std::vector<StoredWeight> weights;
  std::vector<PartInterface> interfaces;
  /// What was loaded, to be saved again.
  SavedContext saved;
};

/// The size of a weight: at least its constant's, or half of that in a layout that halves the elements. Only
/// the back end knows which those are, so it checks that. It throws for a packing that cannot be.
using PackedSize = std::function<int64_t(const Packing&)>;

/// Undoes store_parts, without reading a weight. Whether it takes the nodes is the back end's to check.
StoredParts restore_parts(const LoadArguments& arguments, const PackedSize& packed_size);

}  // namespace sprat::backend
