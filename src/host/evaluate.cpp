#include "host/evaluate.h"

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "host/functions/functions.h"
#include "host/primitives.h"

namespace sprat::host {

void evaluate(ir::Op op, const ir::Attributes& attributes, std::span<const ConstArray> inputs,
              const Array& output) {
  using ir::Op;
  ensure(output.shape.size() <= ir::kMaxRank, "a result's rank is above the limit");
  if (std::find(output.shape.begin(), output.shape.end(), 0) != output.shape.end()) return;

  const auto axis = [&] { return std::get<ir::AxisAttrs>(attributes).axis; };
  switch (op) {
    case Op::reshape: return reshape(inputs[0], output);
    case Op::broadcast: return broadcast(inputs[0], output);
    case Op::transpose: return transpose(std::get<ir::TransposeAttrs>(attributes), inputs[0], output);
    case Op::slice: return slice(std::get<ir::SliceAttrs>(attributes), inputs[0], output);
    case Op::concat: return concat(axis(), inputs, output);
    case Op::pad: return pad(std::get<ir::PadAttrs>(attributes), inputs[0], inputs[1], output);
    case Op::gather: return gather(axis(), inputs[0], inputs[1], output);
    case Op::gather_elements: return gather_elements(axis(), inputs[0], inputs[1], output);
    case Op::gather_nd: return gather_nd(axis(), inputs[0], inputs[1], output);
    case Op::scatter_elements:
      return scatter_elements(std::get<ir::ScatterAttrs>(attributes), inputs, output);
    case Op::scatter_nd: return scatter_nd(std::get<ir::ScatterAttrs>(attributes), inputs, output);
    case Op::reduce: return reduce(std::get<ir::ReduceAttrs>(attributes), inputs[0], output);
    case Op::arg_reduce: return arg_reduce(std::get<ir::ArgReduceAttrs>(attributes), inputs[0], output);
    case Op::cumsum: return cumsum(std::get<ir::CumsumAttrs>(attributes), inputs[0], output);
    case Op::matmul: return matmul(std::get<ir::MatMulAttrs>(attributes), inputs[0], inputs[1], output);
    case Op::quantize: return quantize(inputs, output);
    case Op::dequantize: return dequantize(inputs, output);
    case Op::dynamic_scale:
    case Op::dynamic_zero_point: return dynamic_parameter(op, inputs[0], output);
    case Op::integer_matmul: return integer_matmul(std::get<ir::MatMulAttrs>(attributes), inputs, output);
    case Op::conv: return conv(std::get<ir::ConvAttrs>(attributes), inputs, output);
    case Op::pool: return pool(std::get<ir::PoolAttrs>(attributes), inputs[0], output);
    case Op::integer_conv: return integer_conv(std::get<ir::ConvAttrs>(attributes), inputs, output);
    case Op::lstm: return lstm(inputs, output);
    case Op::iota: return iota(output);
    case Op::call: {
      const auto& attrs = std::get<ir::CallAttrs>(attributes);
      const Function* function = find_function(attrs.function);
      return function ? function->compute(attrs, inputs, output) : expect_call(false, attrs);
    }
    default:
      ensure(ir::is_elementwise(op) && !ir::is_composite(op), "only a primitive has a plain loop");
      return elementwise(op, attributes, inputs, output);
  }
}

ir::Tensor fold(ir::Op op, const ir::Attributes& attributes, std::span<const ir::Tensor> inputs,
                const ir::TensorType& type) {
  check_signal();
  std::vector<ir::Tensor> aligned;
  aligned.reserve(inputs.size());
  std::vector<ConstArray> arrays;
  for (const ir::Tensor& input : inputs) {
    const ir::Tensor& tensor = aligned.emplace_back(input.aligned());
    arrays.push_back({tensor.dtype(), tensor.shape(), tensor.bytes().data()});
  }
  ir::Ints shape = ir::to_ints(type.shape);
  Memory memory(checked_multiply(product(shape), size_of(type.dtype)));
  evaluate(op, attributes, arrays, {type.dtype, shape, memory.data()});
  return {type.dtype, std::move(shape), std::move(memory)};
}

}  // namespace sprat::host
