#include "backends/vulkan/part/context.h"

#include "backend/stored_parts.h"
#include "backends/vulkan/part/expand.h"
#include "backends/vulkan/part/fusion.h"
#include "backends/vulkan/part/support.h"
#include "backends/vulkan/plan/executor.h"
#include "base/bytes.h"
#include "base/signal.h"
#include "ir/serialize.h"

namespace sprat::vulkan {
namespace {

using backend::Precision;

class GpuPart final : public backend::Part {
 public:
  GpuPart(ir::Graph graph, Gpu& gpu, Weights& weights, Precision precision)
      : graph_(std::move(graph)), gpu_(gpu), weights_(weights), precision_(precision) {
    expand(graph_);
    steps_ = fuse(graph_);
  }

  const backend::MemorySpace* space() const override { return &gpu_; }

  std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& sizes, int /*threads*/) const override {
    return make_executor(gpu_, weights_, plan_for(sizes));
  }

  int64_t device_bytes(const ir::Bindings& sizes) const override {
    const Plan plan = plan_for(sizes);
    int64_t edges = 0;
    for (const ir::Ints* edge : {&plan.input_bytes, &plan.output_bytes}) {
      for (const int64_t bytes : *edge) edges += round_up(bytes, kPlacement);
    }
    const int64_t copies = gpu_.device.traits().is_unified ? 1 : 2;
    return plan.arena_bytes + copies * edges + std::ssize(plan.commands) * kParameterBytes;
  }

 private:
  Plan plan_for(const ir::Bindings& sizes) const {
    Binder binder(graph_, sizes, gpu_.device.traits(), weights_, precision_);
    for (const Step& step : steps_) {
      check_signal();
      try {
        binder.begin_step(step.origin, step.flops);
        binder.define(step.nodes.back()->output(), bind_step(binder, step));
      } catch (const Error& error) {
        throw error.within(to_string(step.origin));
      }
    }
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const ir::Value* output = graph_.outputs()[i];
      binder.begin_step(output->producer() ? output->producer()->origin : ir::Origin(), 0);
      if (const std::optional<View> target = binder.make_output(i))
        emit_copy(binder, binder.view(output), *target);
    }
    return std::move(binder).finish();
  }

  ir::Graph graph_;
  Gpu& gpu_;
  Weights& weights_;
  Precision precision_;
  std::vector<Step> steps_;
};

class GpuContext final : public backend::Context {
 public:
  GpuContext(std::shared_ptr<Gpu> gpu, Precision precision)
      : gpu_(std::move(gpu)), weights_(*gpu_), precision_(precision) {}

  void store(std::span<const ir::Graph> graphs) {
    saved_ = backend::store_parts(graphs, backend::dense_weights(graphs, [this](const ir::Tensor& constant) {
                                    return constants_.emplace_back(constant).bytes();
                                  }));
  }
  void restore(backend::SavedContext saved) { saved_ = std::move(saved); }

  void add_parts(std::vector<ir::Graph>& graphs) {
    parts_.reserve(graphs.size());
    for (ir::Graph& graph : graphs) parts_.emplace_back(std::move(graph), *gpu_, weights_, precision_);
  }

  const backend::Part& part(size_t index) const override { return parts_.at(index); }
  void trim() const override { gpu_->trim(); }

  int64_t weight_bytes() const override {
    int64_t bytes = 0;
    for (const backend::SavedWeight& weight : saved_.weights) bytes += std::ssize(weight.bytes);
    return bytes;
  }

  std::optional<int64_t> device_weight_bytes() const override { return weights_.bytes(); }

  backend::SavedContext save() const override {
    backend::SavedContext saved = saved_;
    saved.code.insert(saved.code.begin(), static_cast<std::byte>(precision_));
    return saved;
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  Weights weights_;
  Precision precision_;
  /// What the saved weights point into, unless a loader holds them.
  std::vector<ir::Tensor> constants_;
  backend::SavedContext saved_;
  std::vector<GpuPart> parts_;
};

}  // namespace

std::unique_ptr<const backend::Context> compile_parts(const std::shared_ptr<Gpu>& gpu,
                                                      std::vector<ir::Graph> parts, Precision precision) {
  const Device::Use use(gpu->device);
  auto context = std::make_unique<GpuContext>(gpu, precision);
  context->store(parts);
  context->add_parts(parts);
  return context;
}

backend::LoadedContext load_parts(const std::shared_ptr<Gpu>& gpu, const backend::LoadArguments& arguments) {
  const Device::Use use(gpu->device);
  if (arguments.code.empty()) fail_damaged("the Vulkan parts have no code");
  const auto precision = static_cast<Precision>(arguments.code[0]);
  if (precision > Precision::fp16) ir::fail_unknown("precision", cat(static_cast<int>(precision)));
  backend::StoredParts stored =
      backend::restore_parts({arguments.code.subspan(1), arguments.weights}, backend::dense_bytes);
  for (const ir::Graph& graph : stored.graphs) {
    for (const ir::Node* node : graph.nodes()) {
      if (const std::optional<std::string> reason = refusal_of(*node))
        fail(ErrorCode::other_version, node->origin, ": this release does not run it on Vulkan, since ",
             *reason);
    }
  }
  auto context = std::make_unique<GpuContext>(gpu, precision);
  context->restore(std::move(stored.saved));
  blaming_binary([&] { context->add_parts(stored.graphs); });
  return {std::move(context), std::move(stored.interfaces)};
}

}  // namespace sprat::vulkan
