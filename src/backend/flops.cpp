#include "backend/flops.h"

namespace sprat::backend {

ir::Dim flops_of(const ir::Node& node) {
  switch (node.op()) {
    case ir::Op::matmul:
    case ir::Op::integer_matmul:
      return 2 * ir::element_count(node.output()->shape()) * node.input(0)->shape().back();
    case ir::Op::lstm: return 2 * ir::element_count(node.input(0)->shape()) * node.output()->shape().back();
    case ir::Op::conv:
    case ir::Op::integer_conv: {
      const std::span weight = node.input(1)->shape();
      return 2 * ir::element_count(node.output()->shape()) * ir::element_count(weight.subspan(1));
    }
    case ir::Op::attention: {
      const std::span result = node.output()->shape();
      const ir::Shape& keys = node.input(1)->shape();
      const ir::Dim scores = ir::element_count(result.first(result.size() - 1)) * keys[keys.size() - 2];
      return 2 * scores * (keys.back() + result.back());
    }
    default: return 0;
  }
}

}  // namespace sprat::backend
