// A program's constants, in the layouts that the kernels read, in one block of memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "backends/cpu/kernels/kernel_set.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "ir/tensor.h"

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

enum class WeightId : int64_t {};

class Weights {
 public:
  /// `source` has the shape that the layout starts from. Asking again gives the same one.
  WeightId request(const ir::Tensor& source, WeightLayout layout);

  /// Ends the requests of one part.
  void end_part() { settled_ = entries_.size(); }
  /// The layouts in which earlier parts asked for these elements.
  std::vector<WeightLayout> settled_layouts(const ir::Tensor& source) const;

  /// Packs all that was requested, and lets go of each source as soon as it is done.
  void pack(const KernelSet& kernels, ThreadPool& pool);

  const std::byte* bytes(WeightId id) const { return entries_[static_cast<size_t>(id)].packed; }
  const float* floats(WeightId id) const { return reinterpret_cast<const float*>(bytes(id)); }
  /// Of all that is packed or read in place.
  int64_t total_bytes() const;

 private:
  struct Entry {
    std::optional<ir::Tensor> source;
    WeightLayout layout;
    const std::byte* packed = nullptr;
  };

  std::vector<Entry> entries_;
  std::map<std::tuple<const std::byte*, DType, ir::Ints, WeightLayout>, WeightId> requested_;
  size_t settled_ = 0;
  Memory memory_;
};

/// Fills one panel, [depth][kPanel], from up to kPanel columns of a matrix at any alignment. One of the
/// strides is 1, or belongs to an axis of size 1.
void pack_panel(const KernelSet& kernels, const void* matrix, int64_t depth, int64_t depth_stride,
                int64_t columns, int64_t column_stride, float* panel);

}  // namespace sprat::cpu
