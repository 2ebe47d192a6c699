// Faults to plant in a compile, and a model to plant them in.
#pragma once

#include <cmath>
#include <functional>

#include "devices/named_backends.h"
#include "diagnose/verify.h"
#include "onnx/model_writer.h"
#include "passes/rewrite.h"

namespace sprat::testing {

inline std::vector<float> wave(int64_t count, double step) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(std::sin(step * static_cast<double>(i + 1)));
  return values;
}

inline constexpr int64_t kWidth = 40;

/// Six layers of a product, an activation and a skip. The fourth has `fourth`, from "p3" to "a3".
inline std::string tower(const std::string& fourth) {
  std::string graph = input("h0", kFloat, {"batch", cat(kWidth)});
  for (int i = 0; i < 6; ++i) {
    std::vector<float> weights = wave(kWidth * kWidth, 0.37 * (i + 1));
    for (float& weight : weights) weight /= 4;
    graph += initializer(cat('w', i), {kWidth, kWidth}, weights);
    graph += node(cat('p', i), "MatMul", {cat('h', i), cat('w', i)}, named(cat("layer", i, "/product")));
    graph += i == 3 ? fourth : node(cat('a', i), "Relu", {cat('p', i)}, named(cat("layer", i, "/relu")));
    graph += node(cat('h', i + 1), "Add", {cat('a', i), cat('h', i)}, named(cat("layer", i, "/skip")));
  }
  return model(graph + output("h6"));
}

inline diagnose::Tensors tower_inputs() {
  return {{"h0", ir::Tensor::of<float>({3, kWidth}, wave(3 * kWidth, 1.1))}};
}

/// Has the pass called `name` also take -|x| for |x|.
inline passes::PassRunner with_wrong_pass(std::string_view name) {
  return [name](const passes::Pass& pass, ir::Graph& graph) {
    const bool changed = pass.run(graph);
    if (pass.name != name) return changed;
    return passes::replace_nodes(graph,
                                 [](ir::Builder&, ir::Node* node) -> ir::Value* {
                                   if (node->op() != ir::Op::neg) return nullptr;
                                   const ir::Node* before = node->input(0)->producer();
                                   return before && before->op() == ir::Op::abs ? node->input(0) : nullptr;
                                 }) ||
           changed;
  };
}

/// A back end called "npu" that takes all but additions, and computes `wrong` for `right`.
class WrongKernel final : public backend::Backend {
 public:
  WrongKernel(ir::Op right, ir::Op wrong, bool has_halves)
      : right_(right), wrong_(wrong), has_halves_(has_halves) {}

  std::string_view name() const override { return "npu"; }
  backend::Limits limits() const override { return {}; }
  bool holds_halves(backend::Precision /*precision*/) const override { return has_halves_; }
  std::optional<std::string> refusal(const ir::Node& node) const override {
    return node.op() == ir::Op::add ? std::optional<std::string>("it cannot add") : std::nullopt;
  }
  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision precision) const override {
    for (ir::Graph& part : parts) {
      passes::replace_nodes(part, [&](ir::Builder& builder, ir::Node* node) -> ir::Value* {
        return node->op() == right_ ? builder.add(wrong_, {node->input(0)}) : nullptr;
      });
    }
    return loops_->compile(std::move(parts), pool, precision);
  }

 private:
  ir::Op right_;
  ir::Op wrong_;
  bool has_halves_;
  std::shared_ptr<const Backend> loops_ = devices::backend_named("reference");
};

inline compiler::LoadOptions on_wrong_npu(ir::Op right, ir::Op wrong, bool has_halves = false) {
  return {.backends = {"npu", "cpu"}, .devices = {std::make_shared<WrongKernel>(right, wrong, has_halves)}};
}

}  // namespace sprat::testing
