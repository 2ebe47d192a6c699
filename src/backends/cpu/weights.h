// A program's constants, in the layouts that the kernels read, in one block of memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/kernels/kernel_set.h"
#include "backends/cpu/weight_layout.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "ir/tensor.h"

namespace sprat::cpu {

enum class WeightId : int64_t {};

class Weights {
 public:
  Weights() = default;
  /// For a load: requests for these constants are answered from what is stored, in place where they can be.
  explicit Weights(std::vector<backend::StoredWeight> stored);

  /// `source` has the shape that the layout starts from. Asking again gives the same one. Throws
  /// other_version if the constant is stored, but in no layout that gives this one exactly.
  WeightId request(const ir::Tensor& source, WeightLayout layout);
  /// Which of `possible` to ask for, so that the constant is held only once: one that an earlier part asked
  /// for; else `best`, unless it is stored otherwise. The first of them must only move the elements.
  WeightLayout choose(const ir::Tensor& source, WeightLayout best,
                      std::span<const WeightLayout> possible) const;
  /// The first of these layouts that holds the constant exactly; in a load, the first in which it is stored.
  std::optional<WeightLayout> find_exact(const ir::Tensor& source, std::span<const WeightLayout> narrow);
  /// Ends the requests of one part.
  void end_part() { ++part_; }

  /// Why stored weights cannot be used in place, if any cannot.
  std::optional<std::string> reason_to_repack() const;
  /// Ends all requests, and gives each weight its address.
  void place();
  /// After place(); pack() fills them in.
  std::vector<backend::StoredWeight> list() const;
  /// Packs all that was placed, and lets go of each source as soon as it is done.
  void pack(const KernelSet& kernels, ThreadPool& pool);

  const std::byte* bytes(WeightId id) const { return entries_[static_cast<size_t>(id)].packed; }
  const float* floats(WeightId id) const { return reinterpret_cast<const float*>(bytes(id)); }
  int64_t size(WeightId id) const { return packed_bytes(entries_[static_cast<size_t>(id)].packing); }
  /// Of all that is packed or read in place.
  int64_t total_bytes() const;

 private:
  struct Entry {
    std::optional<ir::Tensor> source;
    WeightLayout layout{};
    backend::Packing packing;
    /// Those that read it.
    std::vector<size_t> parts;
    /// In a load, what stands for the source.
    const backend::StoredWeight* stored = nullptr;
    const std::byte* packed = nullptr;

    bool needs_memory() const;
  };

  struct Constant {
    std::vector<size_t> entries;
    std::vector<backend::StoredWeight> stored;
    std::map<WeightLayout, bool> fits;
  };

  std::vector<Entry> entries_;
  std::map<backend::ConstantKey, Constant> constants_;
  size_t part_ = 0;
  Memory memory_;
};

}  // namespace sprat::cpu
