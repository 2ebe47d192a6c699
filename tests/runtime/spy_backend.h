// A back end that computes as the reference does, and records what is asked of it.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "backends/reference/reference_backend.h"

namespace sprat::testing {

struct Observations {
  int compiles = 0;
  /// The operators of each part, such as "exp add".
  std::vector<std::string> parts;
  int binds = 0;
  int bound_now = 0;
  /// Of the latest run of a part.
  std::vector<const std::byte*> inputs;
  std::vector<std::byte*> outputs;
};

/// For one thread.
class SpyBackend final : public backend::Backend {
 public:
  explicit SpyBackend(std::string name = "spy") : name_(std::move(name)) {}

  std::string_view name() const override { return name_; }
  backend::Limits limits() const override { return stated_limits; }

  std::optional<std::string> refusal(const ir::Node& node) const override {
    if (std::find(refused.begin(), refused.end(), node.op()) != refused.end()) return "it was told to refuse";
    if (ir::is_composite(node.op())) return "it runs only primitives";
    return std::nullopt;
  }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision /*precision*/) const override {
    ++seen.compiles;
    for (const ir::Graph& part : parts) {
      std::vector<ir::Op> ops;
      for (const ir::Node* node : part.nodes()) ops.push_back(node->op());
      seen.parts.push_back(join(ops, " "));
    }
    if (on_compile) on_compile(parts);
    const size_t count = parts.size();
    return std::make_unique<Context>(plain_->compile(std::move(parts), pool, backend::Precision::fp32), count,
                                     seen);
  }

  std::vector<ir::Op> refused;
  backend::Limits stated_limits;
  std::function<void(std::vector<ir::Graph>&)> on_compile;
  mutable Observations seen;

 private:
  class Bound final : public backend::BoundPart {
   public:
    Bound(std::unique_ptr<BoundPart> inner, Observations& seen) : inner_(std::move(inner)), seen_(seen) {
      ++seen_.binds;
      ++seen_.bound_now;
    }
    ~Bound() override { --seen_.bound_now; }

    int64_t workspace_bytes() const override { return inner_->workspace_bytes(); }
    std::vector<backend::StepInfo> steps() const override { return inner_->steps(); }
    void run(const backend::RunArguments& arguments) override {
      seen_.inputs.assign(arguments.inputs.begin(), arguments.inputs.end());
      seen_.outputs.assign(arguments.outputs.begin(), arguments.outputs.end());
      inner_->run(arguments);
    }

   private:
    std::unique_ptr<BoundPart> inner_;
    Observations& seen_;
  };

  class Part final : public backend::Part {
   public:
    Part(const backend::Part& inner, Observations& seen) : inner_(inner), seen_(seen) {}

    std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& sizes, int threads) const override {
      return std::make_unique<Bound>(inner_.bind(sizes, threads), seen_);
    }

   private:
    const backend::Part& inner_;
    Observations& seen_;
  };

  class Context final : public backend::Context {
   public:
    Context(std::unique_ptr<const backend::Context> inner, size_t count, Observations& seen)
        : inner_(std::move(inner)) {
      for (size_t i = 0; i < count; ++i) parts_.emplace_back(inner_->part(i), seen);
    }

    const backend::Part& part(size_t index) const override { return parts_.at(index); }
    int64_t weight_bytes() const override { return inner_->weight_bytes(); }

   private:
    std::unique_ptr<const backend::Context> inner_;
    std::vector<Part> parts_;
  };

  std::string name_;
  std::unique_ptr<backend::Backend> plain_ = reference::make_backend();
};

}  // namespace sprat::testing
