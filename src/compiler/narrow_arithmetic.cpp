#include "compiler/narrow_arithmetic.h"

#include <algorithm>

namespace sprat::compiler {
namespace {

void note_arithmetic(const ir::Graph& graph, NarrowArithmetic& found) {
  for (const ir::Node* node : graph.nodes()) {
    for (const ir::Graph& region : node->regions()) note_arithmetic(region, found);
    if (std::ranges::all_of(node->inputs(), &ir::Value::constant)) continue;
    for (const ir::Value* result : node->outputs())
      found.has_halves |= is_float(result->dtype()) && size_of(result->dtype()) == 2;
    const auto* product = std::get_if<ir::MatMulAttrs>(&node->attributes());
    found.has_byte_products |= product != nullptr && product->rounding != ir::Rounding::none;
    found.quantizes |= node->op() == ir::Op::quantize;
  }
}

}  // namespace

NarrowArithmetic narrow_arithmetic_of(const ir::Graph& graph) {
  NarrowArithmetic found;
  note_arithmetic(graph, found);
  return found;
}

bool any_holds_halves(backend::Backends devices, backend::Precision precision) {
  return std::ranges::any_of(devices, [&](const auto& device) { return device->holds_halves(precision); });
}

}  // namespace sprat::compiler
