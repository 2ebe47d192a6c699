// The bytes that cross the edges of the parts. A tensor counts once for the part that it leaves, and once for
// each that it enters.
#pragma once

#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "partition/costs.h"

namespace sprat::partition {

std::vector<double> bytes_by_turn(const Costs& costs, std::span<const size_t> turn_of, size_t turn_count);

/// Follows the total as vertices move, in time that does not grow with a tensor's readers.
class Traffic {
 public:
  Traffic(const Costs& costs, std::vector<size_t> turn_of);

  /// Gives the change in the total.
  double move(size_t vertex, size_t turn);

 private:
  /// How many readers each turn has; never 0.
  using Crowd = std::unordered_map<size_t, size_t>;

  /// Null if the tensor has few readers.
  Crowd* crowd_of(size_t tensor);
  size_t turns_entered(size_t tensor);
  double bytes_around(size_t vertex);

  const Costs& costs_;
  std::vector<size_t> turn_of_;
  std::unordered_map<size_t, Crowd> crowds_;
};

}  // namespace sprat::partition
