#include "partition/costs.h"

#include <limits>
#include <optional>

#include "backend/flops.h"
#include "base/error.h"
#include "ir/symbol_scope.h"

namespace sprat::partition {
namespace {

class Estimator {
 public:
  double elements(const ir::Value& value) {
    double count = 1;
    for (const ir::Dim& size : value.shape())
      count *= static_cast<double>(nominal(size).value_or(kNominalSize));
    return count;
  }

  double flops(const ir::Node& node) {
    std::optional<int64_t> count;
    try {
      count = nominal(backend::flops_of(node));
    } catch (const Error&) {
      // The count overflows.
    }
    return count ? static_cast<double>(*count) : std::numeric_limits<double>::infinity();
  }

 private:
  /// Nothing for a symbolic size that cannot be evaluated, or is not positive.
  std::optional<int64_t> nominal(const ir::Dim& size) {
    if (size.is_constant()) return size.value();
    for (const ir::Symbol symbol : ir::symbols_in(std::span(&size, 1))) bindings_.set(symbol, kNominalSize);
    try {
      const int64_t value = size.evaluate(bindings_);
      return value > 0 ? std::optional(value) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  ir::Bindings bindings_;
};

}  // namespace

Costs::Costs(const Flow& flow) : tensors(flow.graph().value_id_limit()) {
  Estimator estimator;
  const auto measure = [&](const ir::Value& value) {
    const double elements = estimator.elements(value);
    tensors[value.id()] = {elements * static_cast<double>(size_of(value.dtype())), flow.producer(value)};
    return elements;
  };
  for (const ir::Value* input : flow.graph().inputs()) measure(*input);
  for (const Flow::SizeList& list : flow.size_lists()) measure(*list.node->output());

  std::vector<Lists::Entry> readings;
  std::vector<size_t> last_reader(tensors.size(), kNone);
  std::vector<size_t> ids;
  for (size_t vertex = 0; vertex < flow.size(); ++vertex) {
    const ir::Node& node = flow.node(vertex);
    ids.clear();
    for (const ir::Value* operand : node.inputs()) {
      if (operand->constant() || std::exchange(last_reader[operand->id()], vertex) == vertex) continue;
      readings.emplace_back(ids.emplace_back(operand->id()), vertex);
    }
    operands.push_back(ids);

    ids.clear();
    double written = 0;
    for (const ir::Value* result : node.outputs()) {
      written += measure(*result);
      ids.push_back(result->id());
    }
    results.push_back(ids);
    const double flops = estimator.flops(node);
    work.push_back(flops > 0 ? flops : written);
  }
  readers = {tensors.size(), readings};
  for (const ir::Value* output : flow.graph().outputs()) tensors[output->id()].is_output = true;
}

}  // namespace sprat::partition
