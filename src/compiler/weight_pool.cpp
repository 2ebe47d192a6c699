#include "compiler/weight_pool.h"

#include <string_view>

#include "base/signal.h"

namespace sprat::compiler {
namespace {

size_t hash_of_elements(const ir::Tensor& tensor) {
  const std::span bytes = tensor.bytes();
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

ir::Tensor WeightPool::shared(const ir::Tensor& tensor) {
  check_signal();
  Kind& kind = kinds_[{tensor.dtype(), tensor.size()}];
  if (kind.addresses.contains(tensor.bytes().data())) return tensor;
  if (!comparing_) {
    kind.addresses.insert(tensor.bytes().data());
    return kind.unread.emplace_back(tensor);
  }

  for (ir::Tensor& earlier : std::exchange(kind.unread, {})) {
    check_signal();
    const size_t hash = hash_of_elements(earlier);
    kind.by_hash.emplace(hash, std::move(earlier))->second.evict();
  }
  const size_t hash = hash_of_elements(tensor);
  for (auto [entry, end] = kind.by_hash.equal_range(hash); entry != end; ++entry) {
    ir::Tensor earlier = entry->second.reshaped(tensor.shape());
    if (earlier != tensor) continue;
    tensor.evict();
    earlier.evict();
    return earlier;
  }
  tensor.evict();
  kind.addresses.insert(tensor.bytes().data());
  return kind.by_hash.emplace(hash, tensor)->second;
}

void WeightPool::share_constants(ir::Graph& graph) {
  for (const ir::Node* node : graph.nodes()) {
    for (ir::Value* operand : node->inputs()) {
      if (operand->constant() == nullptr) continue;
      ir::Tensor tensor = shared(*operand->constant());
      if (tensor.bytes().data() == operand->constant()->bytes().data()) continue;
      graph.replace_uses(operand, graph.add_constant(std::move(tensor)));
    }
  }
  if (comparing_) graph.remove_unused();
}

}  // namespace sprat::compiler
