#include "diagnose/stand_in.h"

#include <algorithm>

#include "devices/named_backends.h"
#include "diagnose/difference.h"
#include "ir/decompose.h"
#include "passes/rewrite.h"

namespace sprat::diagnose {
namespace {

ir::Value* as_half(ir::Builder& builder, ir::Value* x) {
  using ir::Op;
  if (x->dtype() != DType::f32) return x;
  const auto number = [&](double value) { return builder.scalar(DType::f32, value); };
  x = builder.map(Op::select,
                  {builder.map(Op::less_equal, {x, number(kMaskFill)}), number(2 * kNarrowMaskFill), x});
  ir::Value* is_subnormal = builder.map(Op::less, {builder.map(Op::abs, {x}), number(0x1p-14)});
  return builder.cast(builder.cast(builder.map(Op::select, {is_subnormal, number(0), x}), DType::f16),
                      DType::f32);
}

void round_to_halves(ir::Graph& graph) {
  ir::decompose_where(graph, [](const ir::Node&) { return true; });
  passes::replace_nodes(graph, [](ir::Builder& builder, ir::Node* node) {
    std::vector<ir::Value*> operands(node->inputs().begin(), node->inputs().end());
    // The scales of quantised tensors stay in float32.
    const bool has_scale = node->op() == ir::Op::quantize || node->op() == ir::Op::dequantize;
    for (size_t i = 0; i < (has_scale ? 1 : operands.size()); ++i)
      operands[i] = as_half(builder, operands[i]);
    return as_half(builder, builder.add(node->op(), std::move(operands), node->attributes()));
  });
}

class StandIn final : public backend::Backend {
 public:
  StandIn(std::shared_ptr<const Backend> real, bool takes_all, bool rounds)
      : real_(std::move(real)), takes_all_(takes_all), rounds_(rounds) {}

  std::string_view name() const override { return real_->name(); }
  backend::Limits limits() const override { return real_->limits(); }
  backend::Overhead overhead() const override { return real_->overhead(); }
  bool holds_halves(backend::Precision precision) const override { return real_->holds_halves(precision); }
  std::optional<std::string> refusal(const ir::Node& node) const override {
    return takes_all_ ? std::nullopt : real_->refusal(node);
  }
  std::vector<backend::Group> groups(const ir::Graph& graph) const override {
    return takes_all_ ? std::vector<backend::Group>() : real_->groups(graph);
  }
  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision /*precision*/) const override {
    if (rounds_) std::ranges::for_each(parts, round_to_halves);
    return reference_->compile(std::move(parts), pool, backend::Precision::fp32);
  }

 private:
  std::shared_ptr<const Backend> real_;
  std::shared_ptr<const Backend> reference_ = devices::backend_named("reference");
  bool takes_all_;
  bool rounds_;
};

}  // namespace

std::shared_ptr<const backend::Backend> stand_in_for(std::shared_ptr<const backend::Backend> real,
                                                     bool takes_all) {
  return std::make_shared<StandIn>(std::move(real), takes_all, false);
}

std::shared_ptr<const backend::Backend> stand_in_with_halves(std::shared_ptr<const backend::Backend> real) {
  return std::make_shared<StandIn>(std::move(real), false, true);
}

}  // namespace sprat::diagnose
