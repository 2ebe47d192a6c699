#include "passes/permutation.h"

#include <algorithm>
#include <numeric>

#include "passes/match.h"

namespace sprat::passes {

using namespace ir;

Ints identity_order(int64_t rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  return perm;
}

Ints last_two_swapped(int64_t rank) {
  Ints perm = identity_order(rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return perm;
}

Ints inverse(const Ints& perm) {
  Ints result(perm.size());
  for (int64_t axis = 0; axis < std::ssize(perm); ++axis) result[perm[axis]] = axis;
  return result;
}

bool is_identity(const Ints& perm) { return std::ranges::is_sorted(perm); }

bool swaps_last_two(const Ints& perm) {
  return perm.size() >= 2 && perm == last_two_swapped(std::ssize(perm));
}

Value* transposed(Builder& builder, Value* x, const Ints& perm) {
  const Node* before = made_by(x, Op::transpose);
  if (before == nullptr) return builder.transpose(x, perm);
  return builder.transpose(before->input(0), permute(before->attrs<TransposeAttrs>().perm, perm));
}

}  // namespace sprat::passes
