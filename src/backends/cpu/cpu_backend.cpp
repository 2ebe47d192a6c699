#include "backends/cpu/cpu_backend.h"

#include <set>

#include "backends/cpu/bound_part.h"
#include "backends/cpu/fusion.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/ops/elementwise.h"
#include "backends/cpu/ops/narrow_weights.h"
#include "backends/cpu/ops/ops.h"
#include "backends/cpu/ops/quantization.h"
#include "backends/cpu/tables.h"
#include "base/bytes.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

using ir::Op;

bool is_f32(const ir::Node& node) { return node.output()->dtype() == DType::f32; }

// Empty where there is no tuned kernel.
BindFunction lower_tuned(Lowering& lowering, const Group& group) {
  const ir::Node& node = *group.front();
  if (has_map_kernel(node, lowering.kernels())) return lower_chain_of_any_type(lowering, group);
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
    case Op::integer_matmul:
      return has_packed_integers(node) ? lower_matmul(lowering, group) : lower_integer_matmul(lowering, node);
    case Op::integer_conv:
      return has_packed_integers(node) ? lower_conv(lowering, group) : lower_integer_conv(lowering, node);
    case Op::pool: return lower_pool(lowering, node);
    default: break;
  }
  if (!is_f32(node)) return {};
  switch (node.op()) {
    case Op::matmul: return lower_matmul(lowering, group);
    case Op::conv: return lower_conv(lowering, group);
    case Op::reduce: return lower_reduce(lowering, node);
    case Op::softmax: return lower_softmax(lowering, node);
    case Op::normalize: return lower_normalize(lowering, node);
    case Op::attention: return lower_attention(lowering, node);
    case Op::lstm: return lower_lstm(lowering, node);
    default: return {};
  }
}

LoweredPart lower(ir::Graph& graph, const KernelSet& kernels, Weights& weights, const Options& options) {
  merge_dequantizes(graph);
  detach_varying_parameters(graph);
  Lowering lowering(graph, kernels, weights);
  lowering.no_winograd = options.no_winograd;
  for (const Group& group : fuse(graph, kernels)) {
    check_signal();
    ir::Origin origin;
    for (const ir::Node* node : group) origin = origin.merged(node->origin);
    for (const ir::Node* node : nodes_inside_weights(*group.front())) origin = origin.merged(node->origin);
    BindFunction bind = lower_tuned(lowering, group);
    lowering.add_step(group.back()->output(), origin,
                      bind ? std::move(bind) : lower_to_host(lowering, *group.front()));
  }
  return std::move(lowering).finish();
}

class CpuPart final : public backend::Part {
 public:
  CpuPart(LoweredPart part, std::vector<Table> tables, const KernelSet& kernels, const Weights& weights)
      : part_(std::move(part)), tables_(std::move(tables)), kernels_(kernels), weights_(weights) {}

  std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& sizes, int threads) const override {
    return bind_part(part_, kernels_, weights_, sizes, threads);
  }

  std::optional<size_t> input_extended_by(size_t output) const override {
    return part_.extended_inputs.at(output);
  }

  int64_t table_bytes(const ir::Bindings& sizes) const override {
    int64_t bytes = 0;
    for (const Table& table : tables_) bytes += table.bytes_read(sizes);
    return bytes;
  }

 private:
  LoweredPart part_;
  std::vector<Table> tables_;
  const KernelSet& kernels_;
  const Weights& weights_;
};

class CpuContext final : public backend::Context {
 public:
  CpuContext(std::vector<ir::Graph> graphs, const KernelSet& kernels, const Options& options,
             ThreadPool& pool) {
    lower_parts(graphs, kernels, options);
    weights_.place();
    saved_ = backend::store_parts(graphs, weights_.list());
    graphs.clear();
    weights_.pack(kernels, pool);
  }

  CpuContext(backend::StoredParts& stored, const KernelSet& kernels, const backend::LoadArguments& arguments)
      : weights_(std::move(stored.weights)), saved_(std::move(stored.saved)) {
    const std::optional<std::string> reason = blaming_binary([&] {
      lower_parts(stored.graphs, kernels, {});
      return weights_.reason_to_repack();
    });
    if (reason && arguments.suboptimal) arguments.suboptimal(*reason);
    blaming_binary([&] { weights_.place(); });
    ThreadPool this_thread(1);
    weights_.pack(kernels, this_thread);
  }

  void save_with_panel(int64_t panel) {
    std::vector<std::span<const std::byte>> own;
    own.reserve(saved_.weights.size());
    for (const backend::SavedWeight& weight : saved_.weights) own.push_back(weight.bytes);
    backend::StoredParts stored = backend::restore_parts({saved_.code, own}, packed_bytes);
    for (backend::StoredWeight& weight : stored.weights) {
      if (weight.packing.panel == 0) continue;
      const backend::Packing ours = weight.packing;
      weight.packing.panel = panel;
      const Memory& memory = repacked_.emplace_back(packed_bytes(weight.packing));
      repack(ours, weight.saved.bytes.data(), weight.packing, memory.data());
      weight.saved.bytes = std::span(memory.data(), memory.size());
    }
    saved_ = backend::store_parts(stored.graphs, stored.weights);
  }

  const backend::Part& part(size_t index) const override { return parts_.at(index); }
  int64_t weight_bytes() const override { return weights_.total_bytes(); }
  int64_t table_bytes() const override { return table_bytes_; }
  backend::SavedContext save() const override { return saved_; }

 private:
  void lower_parts(std::vector<ir::Graph>& graphs, const KernelSet& kernels, const Options& options) {
    parts_.reserve(graphs.size());
    std::set<backend::ConstantKey> counted;
    for (ir::Graph& graph : graphs) {
      LoweredPart part = lower(graph, kernels, weights_, options);
      std::vector<Table> tables = tables_of(graph);
      for (const Table& table : tables) table_bytes_ += counted.insert(table.key).second ? table.bytes : 0;
      parts_.emplace_back(std::move(part), std::move(tables), kernels, weights_);
    }
  }

  Weights weights_;
  std::vector<CpuPart> parts_;
  int64_t table_bytes_ = 0;
  backend::SavedContext saved_;
  std::vector<Memory> repacked_;
};

class CpuBackend final : public backend::Backend {
 public:
  CpuBackend(const KernelSet& kernels, const Options& options) : kernels_(kernels), options_(options) {}

  std::string_view name() const override { return "cpu"; }
  std::string configuration() const override { return to_string(options_); }
  backend::Limits limits() const override {
    return {.channels_last = true, .widen_halves = true, .narrow_weights = true};
  }

  std::optional<std::string> refusal(const ir::Node& node) const override {
    if (ir::is_composite(node.op()) && !is_f32(node)) return "it is fused only for float32";
    return std::nullopt;
  }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision /*precision*/) const override {
    auto context = std::make_unique<CpuContext>(std::move(parts), kernels_, options_, pool);
    if (options_.saved_panel != kPanel) context->save_with_panel(options_.saved_panel);
    return context;
  }

  backend::LoadedContext load(const backend::LoadArguments& arguments) const override {
    backend::StoredParts stored = backend::restore_parts(arguments, packed_bytes);
    for (const ir::Graph& graph : stored.graphs) {
      for (const ir::Node* node : graph.nodes()) {
        if (const std::optional<std::string> reason = refusal(*node))
          fail_damaged(node->origin, ": the CPU cannot have compiled this ", node->op(), ": ", *reason);
      }
    }
    return {std::make_unique<CpuContext>(stored, kernels_, arguments), std::move(stored.interfaces)};
  }

 private:
  const KernelSet& kernels_;
  Options options_;
};

}  // namespace

std::string to_string(const Options& options) { return options.no_winograd ? "cpu:no_winograd" : "cpu"; }

std::unique_ptr<backend::Backend> make_backend(const KernelSet& kernels, const Options& options) {
  return std::make_unique<CpuBackend>(kernels, options);
}

}  // namespace sprat::cpu
