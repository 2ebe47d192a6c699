#include "partition/estimate.h"

#include <limits>

#include "backend/flops.h"
#include "base/error.h"
#include "ir/symbol_scope.h"

namespace sprat::partition {

double Estimator::bytes(const ir::Value& value) {
  return elements(value) * static_cast<double>(size_of(value.dtype()));
}

double Estimator::work(const ir::Node& node) {
  double written = 0;
  for (const ir::Value* result : node.outputs()) written += elements(*result);
  try {
    const int64_t flops = nominal(backend::flops_of(node)).value_or(0);
    return flops > 0 ? static_cast<double>(flops) : written;
  } catch (const Error&) {
    return std::numeric_limits<double>::infinity();  // The count overflows.
  }
}

double Estimator::elements(const ir::Value& value) {
  double count = 1;
  for (const ir::Dim& size : value.shape())
    count *= static_cast<double>(nominal(size).value_or(kNominalSize));
  return count;
}

std::optional<int64_t> Estimator::nominal(const ir::Dim& size) {
  if (size.is_constant()) return size.value();
  for (const ir::Symbol symbol : ir::symbols_in(std::span(&size, 1))) bindings_.set(symbol, kNominalSize);
  try {
    const int64_t value = size.evaluate(bindings_);
    return value > 0 ? std::optional(value) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace sprat::partition
