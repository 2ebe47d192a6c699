// Orders of axes, as in TransposeAttrs: entry i names the axis that becomes axis i.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/builder.h"

namespace sprat::passes {

ir::Ints identity_order(int64_t rank);
ir::Ints last_two_swapped(int64_t rank);
ir::Ints inverse(const ir::Ints& perm);

bool is_identity(const ir::Ints& perm);
bool swaps_last_two(const ir::Ints& perm);

template <class T>
std::vector<T> permute(const std::vector<T>& items, const ir::Ints& perm) {
  std::vector<T> result;
  result.reserve(perm.size());
  for (const int64_t axis : perm) result.push_back(items[axis]);
  return result;
}

/// Builder::transpose, except that a transpose which made `x` merges with this one.
ir::Value* transposed(ir::Builder& builder, ir::Value* x, const ir::Ints& perm);

}  // namespace sprat::passes
