// Plain loops for every primitive and element type: the meaning of the graph, written for clarity.
#pragma once

#include <cstddef>
#include <span>

#include "ir/graph.h"

namespace sprat::host {

/// Dense, row-major, naturally aligned elements that someone else owns.
template <class Byte>
struct BasicArray {
  DType dtype = DType::f32;
  std::span<const int64_t> shape;
  Byte* data = nullptr;
};
using Array = BasicArray<std::byte>;
using ConstArray = BasicArray<const std::byte>;

/// Computes a primitive: not a composite, nor one of the runtime's operators. Every Dim in `attributes` is
/// a constant, the shapes fit the operator, and `output` overlaps no input. Sums of floats are taken in
/// double. Only a call may allocate. A fault in the data throws invalid_input; the caller adds the node's
/// name.
void evaluate(ir::Op op, const ir::Attributes& attributes, std::span<const ConstArray> inputs,
              const Array& output);

/// The result of a primitive whose operands are all constants, and whose result has a static `type`.
ir::Tensor fold(ir::Op op, const ir::Attributes& attributes, std::span<const ir::Tensor> inputs,
                const ir::TensorType& type);

}  // namespace sprat::host
