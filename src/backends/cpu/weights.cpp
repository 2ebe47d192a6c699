#include "backends/cpu/weights.h"

#include <algorithm>

#include "backends/cpu/pack.h"
#include "backends/cpu/pack_narrow.h"
#include "base/arithmetic.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// Null if the constant is not stored at all.
const backend::StoredWeight* best_stored(std::span<const backend::StoredWeight> stored,
                                         const backend::Packing& wanted) {
  if (stored.empty()) return nullptr;
  for (const auto test : {serves_as, can_repack}) {
    for (const backend::StoredWeight& weight : stored) {
      if (test(weight.packing, wanted)) return &weight;
    }
  }
  fail(ErrorCode::other_version, "this release needs a weight in the layout ", wanted.layout,
       ", but it is stored as ", stored[0].packing.layout, "; compile the model again");
}

}  // namespace

Weights::Weights(std::vector<backend::StoredWeight> stored) {
  for (backend::StoredWeight& weight : stored) {
    Constant& constant = constants_[weight.constant];
    constant.stored.push_back(std::move(weight));
  }
}

bool Weights::Entry::needs_memory() const {
  return stored != nullptr ? !serves_as(stored->packing, packing) : layout != WeightLayout::in_place;
}

WeightId Weights::request(const ir::Tensor& source, WeightLayout layout) {
  Constant& constant = constants_[backend::key_of(source)];
  backend::Packing packing = packing_of(source, layout);
  auto index = std::ranges::find_if(constant.entries, [&](size_t known) {
    return serves_as(entries_[known].packing, packing) || serves_as(packing, entries_[known].packing);
  });
  if (index == constant.entries.end()) {
    index = constant.entries.insert(index, entries_.size());
    entries_.push_back({source, layout, packing});
  }
  Entry& entry = entries_[*index];
  // A table that one part reads in place and another plain is held once, plain.
  if (layout == WeightLayout::plain) {
    entry.layout = layout;
    entry.packing = std::move(packing);
  }
  entry.stored = best_stored(constant.stored, entry.packing);
  if (entry.parts.empty() || entry.parts.back() != part_) entry.parts.push_back(part_);
  return static_cast<WeightId>(*index);
}

WeightLayout Weights::choose(const ir::Tensor& source, WeightLayout best,
                             std::span<const WeightLayout> possible) const {
  const auto found = constants_.find(backend::key_of(source));
  if (found == constants_.end()) return best;
  const auto is_possible = [&](WeightLayout layout) { return std::ranges::count(possible, layout) > 0; };
  for (const size_t index : found->second.entries) {
    const Entry& entry = entries_[index];
    if (entry.parts.front() < part_ && is_possible(entry.layout)) return entry.layout;
  }
  if (found->second.stored.empty()) return best;
  WeightLayout other = possible.front();
  for (const backend::StoredWeight& weight : found->second.stored) {
    const WeightLayout layout = layout_of(weight.packing);
    if (layout == best) return best;
    if (is_possible(layout)) other = layout;
  }
  return other;
}

std::optional<WeightLayout> Weights::find_exact(const ir::Tensor& source,
                                                std::span<const WeightLayout> narrow) {
  Constant& constant = constants_[backend::key_of(source)];
  for (const WeightLayout layout : narrow) {
    const auto [known, is_new] = constant.fits.try_emplace(layout);
    const auto is_it = [&](const backend::StoredWeight& weight) {
      return layout_of(weight.packing) == layout;
    };
    if (is_new)
      known->second = constant.stored.empty() ? fits_exactly(source, layout)
                                              : std::ranges::any_of(constant.stored, is_it);
    if (known->second) return layout;
  }
  return std::nullopt;
}

int64_t Weights::total_bytes() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += packed_bytes(entry.packing);
  return total;
}

std::optional<std::string> Weights::reason_to_repack() const {
  const Entry* example = nullptr;
  int64_t bytes = 0;
  for (const Entry& entry : entries_) {
    if (entry.stored == nullptr || !entry.needs_memory()) continue;
    if (example == nullptr) example = &entry;
    bytes = checked_add(bytes, packed_bytes(entry.packing));
  }
  if (example == nullptr) return std::nullopt;
  const backend::Packing& stored = example->stored->packing;
  return cat(bytes, " bytes of weights must be repacked into private memory, as one is stored as ",
             stored.layout, " in panels of ", stored.panel, " and read here as ", example->packing.layout,
             " in panels of ", example->packing.panel, "; compile the model again for this processor");
}

void Weights::place() {
  int64_t total = 0;
  for (const Entry& entry : entries_) {
    if (entry.needs_memory()) total = checked_add(total, packed_bytes(entry.packing));
  }
  // Its pages become resident only as they are filled.
  memory_ = Memory(total);
  std::byte* next = memory_.data();
  for (Entry& entry : entries_) {
    if (entry.needs_memory()) {
      entry.packed = std::exchange(next, next + packed_bytes(entry.packing));
    } else {
      entry.packed = (entry.stored != nullptr ? entry.stored->saved.bytes : entry.source->bytes()).data();
    }
  }
}

std::vector<backend::StoredWeight> Weights::list() const {
  std::vector<backend::StoredWeight> weights;
  weights.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    const std::span bytes(entry.packed, packed_bytes(entry.packing));
    weights.push_back({backend::key_of(*entry.source), entry.packing, {bytes, entry.parts}});
  }
  return weights;
}

void Weights::pack(const KernelSet& kernels, ThreadPool& pool) {
  for (Entry& entry : entries_) {
    check_signal();
    const bool needed = entry.needs_memory();
    const backend::StoredWeight* stored = std::exchange(entry.stored, nullptr);
    // The stand-in for a narrow weight has addresses of its own.
    if (!needed && is_narrow(entry.layout)) entry.source.reset();
    if (!needed) continue;
    const std::span packed(memory_.data() + (entry.packed - memory_.data()), packed_bytes(entry.packing));
    if (stored != nullptr) {
      repack(stored->packing, stored->saved.bytes.data(), entry.packing, packed.data());
    } else if (!packed.empty()) {
      pack_weight(kernels, pool, *entry.source, entry.layout, packed);
    }
    entry.source->evict();
    entry.source.reset();
  }
  constants_.clear();
}

}  // namespace sprat::cpu
