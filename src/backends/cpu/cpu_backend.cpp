#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/fusion.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/ops/elementwise.h"
#include "backends/cpu/ops/ops.h"
#include "backends/cpu/ops/quantization.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

using ir::Op;

bool is_f32(const ir::Node& node) { return node.output()->dtype() == DType::f32; }

// Empty where there is no tuned kernel.
BindFunction lower_tuned(Lowering& lowering, const Group& group) {
  const ir::Node& node = *group.front();
  if (has_map_kernel(node, lowering.kernels())) return lower_chain(lowering, group);
  switch (node.op()) {
    case Op::reshape:
    case Op::broadcast:
    case Op::transpose:
    case Op::slice: return lower_view(lowering, node);
    case Op::concat: return lower_concat(lowering, node);
    case Op::pad: return lower_pad(lowering, node);
    case Op::gather:
    case Op::gather_nd: return lower_gather(lowering, node);
    case Op::dynamic_scale:
    case Op::dynamic_zero_point: return lower_dynamic_parameter(lowering, node);
    case Op::integer_matmul: return lower_integer_matmul(lowering, node);
    default: break;
  }
  if (!is_f32(node)) return {};
  switch (node.op()) {
    case Op::matmul: return lower_matmul(lowering, group);
    case Op::conv: return lower_conv(lowering, group);
    case Op::pool: return lower_pool(lowering, node);
    case Op::reduce: return lower_reduce(lowering, node);
    case Op::softmax: return lower_softmax(lowering, node);
    case Op::normalize: return lower_normalize(lowering, node);
    case Op::attention: return lower_attention(lowering, node);
    default: return {};
  }
}

LoweredPart lower(ir::Graph& graph, const KernelSet& kernels, Weights& weights) {
  merge_dequantizes(graph);
  Lowering lowering(graph, kernels, weights);
  for (const Group& group : fuse(graph, kernels)) {
    check_signal();
    ir::Origin origin;
    for (const ir::Node* node : group) origin = origin.merged(node->origin);
    BindFunction bind = lower_tuned(lowering, group);
    lowering.add_step(group.back()->output(), origin,
                      bind ? std::move(bind) : lower_to_host(lowering, *group.front()));
  }
  return std::move(lowering).finish();
}

class CpuPart final : public backend::Part {
 public:
  CpuPart(LoweredPart part, const KernelSet& kernels, const Weights& weights)
      : part_(std::move(part)), kernels_(kernels), weights_(weights) {}

  std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& sizes, int threads) const override {
    return Binder::bind(part_, kernels_, weights_, sizes, threads);
  }

 private:
  LoweredPart part_;
  const KernelSet& kernels_;
  const Weights& weights_;
};

class CpuContext final : public backend::Context {
 public:
  CpuContext(std::vector<ir::Graph> graphs, const KernelSet& kernels, ThreadPool& pool) {
    parts_.reserve(graphs.size());
    for (ir::Graph& graph : graphs) parts_.emplace_back(lower(graph, kernels, weights_), kernels, weights_);
    graphs.clear();
    weights_.pack(kernels, pool);
  }

  const backend::Part& part(size_t index) const override { return parts_.at(index); }
  int64_t weight_bytes() const override { return weights_.total_bytes(); }

 private:
  Weights weights_;
  std::vector<CpuPart> parts_;
};

class CpuBackend final : public backend::Backend {
 public:
  explicit CpuBackend(const KernelSet& kernels) : kernels_(kernels) {}

  std::string_view name() const override { return "cpu"; }
  backend::Limits limits() const override { return {.channels_last = true, .widen_halves = true}; }

  std::optional<std::string> refusal(const ir::Node& node) const override {
    if (ir::is_composite(node.op()) && !is_f32(node)) return "it is fused only for float32";
    if (node.op() == Op::normalize && !has_rowwise_parameters(node)) {
      return "its scale or bias varies along an axis that is not normalised";
    }
    return std::nullopt;
  }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts,
                                                  ThreadPool& pool) const override {
    return std::make_unique<CpuContext>(std::move(parts), kernels_, pool);
  }

 private:
  const KernelSet& kernels_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(const KernelSet& kernels) {
  return std::make_unique<CpuBackend>(kernels);
}

}  // namespace sprat::cpu
