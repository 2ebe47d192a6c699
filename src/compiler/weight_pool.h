// Makes the equal constants of a program's methods share their elements. Back ends tell weights apart by
// address, so each is then stored once.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace sprat::compiler {

/// It reads no weight until there is a second method.
class WeightPool {
 public:
  void end_method() { comparing_ = true; }

  /// `tensor`, or an earlier one with the same elements in its shape.
  ir::Tensor shared(const ir::Tensor& tensor);
  /// The same for each constant of a graph without regions.
  void share_constants(ir::Graph& graph);

 private:
  /// Those of one element type and count.
  struct Kind {
    std::set<const std::byte*> addresses;
    std::vector<ir::Tensor> unread;
    std::unordered_multimap<size_t, ir::Tensor> by_hash;
  };

  std::map<std::pair<DType, int64_t>, Kind> kinds_;
  bool comparing_ = false;
};

}  // namespace sprat::compiler
