// The bytes that cross the edges of the parts, kept up to date as nodes move.
#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "partition/flow.h"

namespace sprat::partition {

/// A tensor counts once for the part that it leaves and once for each that it enters. Constants do not count.
class Traffic {
 public:
  Traffic(const Flow& flow, std::vector<size_t> turn_of, size_t turn_count);

  /// Gives the change in the total.
  double move(size_t vertex, size_t turn);
  std::vector<double> bytes_by_turn() const;

 private:
  struct Tensor {
    double bytes = 0;
    size_t producer = kNone;
    size_t reading_turns = 0;
    bool is_output = false;
  };

  size_t key_of(size_t id, size_t turn) const { return id * turn_count_ + turn; }
  void count_reading(size_t id, size_t turn, bool add);
  size_t turns_entered(size_t id) const;
  bool leaves(size_t id) const;
  double cost(size_t id) const;

  const Flow& flow_;
  std::vector<size_t> turn_of_;
  size_t turn_count_;
  // By the values' ids.
  std::vector<Tensor> tensors_;
  // How often a turn reads a tensor; never 0.
  std::unordered_map<size_t, size_t> readings_;
};

}  // namespace sprat::partition
