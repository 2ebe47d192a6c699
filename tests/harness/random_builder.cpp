#include "harness/random_builder.h"

#include <numeric>

#include "harness/tensors.h"

namespace sprat::testing {

using namespace ir;

Value* RandomBuilder::add(Op op, std::vector<Value*> inputs, Attributes attributes) {
  Value* result = Builder::add(op, std::move(inputs), std::move(attributes));
  if (one_in(40)) graph().add_output(result);
  return result;
}

Ints RandomBuilder::permutation(int64_t rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  for (int64_t last = rank - 1; last > 0; --last) std::swap(perm[last], perm[between(0, last)]);
  return perm;
}

Value* RandomBuilder::weights(const Ints& shape, double spread, double centre) {
  const Tensor uniform = random_tensor(DType::f32, shape, engine_());
  std::vector<float> values;
  for (const float value : uniform.elements<float>())
    values.push_back(static_cast<float>(centre + spread * value));
  return constant(Tensor::of(shape, values));
}

Value* RandomBuilder::commuted(Op op, Value* a, Value* b) {
  return one_in(2) ? map(op, {a, b}) : map(op, {b, a});
}

}  // namespace sprat::testing
