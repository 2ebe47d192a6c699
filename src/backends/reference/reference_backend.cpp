#include "backends/reference/reference_backend.h"

#include <map>
#include <unordered_set>

#include "backend/arena_plan.h"
#include "backend/flops.h"
#include "backend/pieces.h"
#include "backend/step_flows.h"
#include "backend/stored_parts.h"
#include "backend/timeline.h"
#include "base/arithmetic.h"
#include "base/signal.h"
#include "host/evaluate.h"
#include "ir/decompose.h"
#include "ir/serialize.h"

namespace sprat::reference {
namespace {

enum class Place : uint8_t { input, constant, output, workspace };

struct Variable {
  ir::TensorType type;
  Place place = Place::workspace;
  // Among the inputs, the constants or the outputs.
  size_t index = 0;
};

struct Step {
  ir::Op op = ir::Op::reshape;
  ir::Attributes attributes;
  ir::Origin origin;
  std::vector<size_t> operands;
  size_t result = 0;
  ir::Dim flops;
};

struct Listing {
  std::vector<Variable> variables;
  std::vector<ir::Tensor> constants;
  std::vector<Step> steps;
};

// Constants that share their elements share an aligned copy too.
class Constants {
 public:
  ir::Tensor aligned(const ir::Tensor& tensor) {
    const backend::ConstantKey key = backend::key_of(tensor);
    auto entry = copies_.find(key);
    if (entry == copies_.end()) entry = copies_.emplace(key, tensor.aligned()).first;
    return entry->second.reshaped(tensor.shape());
  }

  int64_t bytes() const {
    int64_t total = 0;
    for (const auto& [key, tensor] : copies_) total += std::ssize(tensor.bytes());
    return total;
  }

 private:
  std::map<backend::ConstantKey, ir::Tensor> copies_;
};

Listing list(const ir::Graph& graph, Constants& constants) {
  Listing listing;
  std::vector<std::optional<size_t>> numbers(graph.value_id_limit());
  const auto variable = [&](const ir::Value* value) {
    std::optional<size_t>& number = numbers[value->id()];
    if (number) return *number;
    number = listing.variables.size();
    if (value->constant()) {
      listing.variables.push_back({value->type(), Place::constant, listing.constants.size()});
      listing.constants.push_back(constants.aligned(*value->constant()));
    } else {
      listing.variables.push_back({value->type()});
    }
    return *number;
  };

  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const size_t input = variable(graph.inputs()[i]);
    listing.variables[input] = {graph.inputs()[i]->type(), Place::input, i};
  }
  for (const ir::Node* node : graph.nodes()) {
    Step step = {.op = node->op(), .attributes = node->attributes(), .origin = node->origin};
    for (const ir::Value* operand : node->inputs()) step.operands.push_back(variable(operand));
    step.result = variable(node->output());
    step.flops = backend::flops_of(*node);
    listing.steps.push_back(std::move(step));
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    size_t output = variable(graph.outputs()[i]);
    if (listing.variables[output].place != Place::workspace) {
      listing.steps.push_back(
          {.op = ir::Op::reshape, .operands = {output}, .result = listing.variables.size()});
      output = listing.variables.size();
      listing.variables.emplace_back();
    }
    listing.variables[output] = {graph.outputs()[i]->type(), Place::output, i};
  }
  return listing;
}

class BoundListing final : public backend::BoundPart {
 public:
  BoundListing(const Listing& listing, const ir::Bindings& sizes) : listing_(listing), sizes_(sizes) {
    std::vector<backend::Lifetime> lifetimes;
    for (const Variable& variable : listing.variables) {
      const ir::Ints& shape = shapes_.emplace_back(ir::evaluate(variable.type.shape, sizes));
      const int64_t bytes = checked_multiply(product(shape), size_of(variable.type.dtype));
      lifetimes.push_back({.bytes = variable.place == Place::workspace ? bytes : 0});
    }
    int64_t time = 0;
    for (const Step& step : listing.steps) {
      attributes_.push_back(ir::evaluate(step.attributes, sizes));
      operands_.resize(std::max(operands_.size(), step.operands.size()));
      for (const size_t operand : step.operands) lifetimes[operand].last = time;
      lifetimes[step.result].first = lifetimes[step.result].last = time++;
    }
    workspace_ = backend::plan_arena(lifetimes);
  }

  int64_t workspace_bytes() const override { return workspace_.bytes; }

  std::vector<backend::StepInfo> steps() const override {
    std::vector<backend::StepInfo> infos;
    infos.reserve(listing_.steps.size());
    for (const Step& step : listing_.steps) {
      infos.push_back({std::string(to_string(step.op)), step.origin, true, step.flops.evaluate(sizes_)});
    }
    return infos;
  }

  std::vector<backend::StepFlow> flows() const override {
    std::vector<backend::FlowTracer::Buffer> buffers(listing_.variables.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      const auto& [type, place, index] = listing_.variables[i];
      buffers[i] = {.is_temporary = place == Place::workspace,
                    .bytes = product(shapes_[i]) * size_of(type.dtype)};
      if (place == Place::input) buffers[i].input = index;
      if (place == Place::output) buffers[i].output = index;
    }
    backend::FlowTracer tracer(listing_.steps.size(), buffers);
    for (size_t i = 0; i < listing_.steps.size(); ++i) {
      const Step& step = listing_.steps[i];
      for (const size_t operand : step.operands) tracer.read(i, operand, buffers[operand].bytes);
      tracer.write(i, step.result, buffers[step.result].bytes);
    }
    return std::move(tracer).finish();
  }

  void run(const backend::RunArguments& arguments) override {
    backend::StepTimer timer;
    for (size_t i = 0; i < listing_.steps.size(); ++i) {
      check_signal();
      run_step(listing_.steps[i], attributes_[i], arguments);
      timer.lap(i);
    }
  }

 private:
  void run_step(const Step& step, const ir::Attributes& attributes, const backend::RunArguments& arguments) {
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const size_t operand = step.operands[i];
      operands_[i] = {listing_.variables[operand].type.dtype, shapes_[operand], source(operand, arguments)};
    }
    const DType dtype = listing_.variables[step.result].type.dtype;
    try {
      host::evaluate(step.op, attributes, {operands_.data(), step.operands.size()},
                     {dtype, shapes_[step.result], target(step.result, arguments)});
    } catch (const Error& error) {
      throw error.within(to_string(step.origin));
    }
  }

  const std::byte* source(size_t number, const backend::RunArguments& arguments) const {
    const Variable& variable = listing_.variables[number];
    if (variable.place == Place::input) return arguments.inputs[variable.index];
    if (variable.place == Place::constant) return listing_.constants[variable.index].bytes().data();
    return target(number, arguments);
  }

  std::byte* target(size_t number, const backend::RunArguments& arguments) const {
    const Variable& variable = listing_.variables[number];
    if (variable.place == Place::output) return arguments.outputs[variable.index];
    return arguments.workspace + workspace_.offsets[number];
  }

  const Listing& listing_;
  ir::Bindings sizes_;
  std::vector<ir::Ints> shapes_;
  std::vector<ir::Attributes> attributes_;
  backend::ArenaPlan workspace_;
  std::vector<host::ConstArray> operands_;
};

class ReferencePart final : public backend::Part {
 public:
  explicit ReferencePart(Listing listing) : listing_(std::move(listing)) {}

  std::unique_ptr<backend::BoundPart> bind(const ir::Bindings& sizes, int /*threads*/) const override {
    return std::make_unique<BoundListing>(listing_, sizes);
  }

 private:
  Listing listing_;
};

class ReferenceContext final : public backend::Context {
 public:
  // Composites are saved whole, as the abilities judged them.
  explicit ReferenceContext(std::vector<ir::Graph>& graphs)
      : saved_(
            backend::store_parts(graphs, backend::dense_weights(graphs, [this](const ir::Tensor& constant) {
                                   return constants_.aligned(constant).bytes();
                                 }))) {
    list_parts(graphs);
  }
  explicit ReferenceContext(backend::StoredParts& stored) : saved_(std::move(stored.saved)) {
    blaming_binary([&] { list_parts(stored.graphs); });
  }

  const backend::Part& part(size_t index) const override { return parts_.at(index); }
  int64_t weight_bytes() const override { return constants_.bytes(); }
  backend::SavedContext save() const override { return saved_; }

 private:
  void list_parts(std::vector<ir::Graph>& graphs) {
    parts_.reserve(graphs.size());
    for (ir::Graph& graph : graphs) {
      ir::decompose_where(graph, [](const ir::Node&) { return true; });
      parts_.emplace_back(list(graph, constants_));
    }
  }

  Constants constants_;
  backend::SavedContext saved_;
  std::vector<ReferencePart> parts_;
};

class ReferenceBackend final : public backend::Backend {
 public:
  explicit ReferenceBackend(Abilities abilities) : abilities_(std::move(abilities)) {}

  std::string_view name() const override { return abilities_.name; }
  std::string configuration() const override { return to_string(abilities_); }
  backend::Limits limits() const override { return abilities_.limits; }
  backend::Overhead overhead() const override { return abilities_.overhead; }
  std::optional<std::string> refusal(const ir::Node& node) const override { return abilities_.refusal(node); }
  std::vector<backend::Group> groups(const ir::Graph& graph) const override {
    return abilities_.groups(graph);
  }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& /*pool*/,
                                                  backend::Precision /*precision*/) const override {
    return std::make_unique<ReferenceContext>(parts);
  }

  backend::LoadedContext load(const backend::LoadArguments& arguments) const override {
    backend::StoredParts stored = backend::restore_parts(arguments, backend::dense_bytes);
    for (const ir::Graph& graph : stored.graphs) check_abilities(graph);
    return {std::make_unique<ReferenceContext>(stored), std::move(stored.interfaces)};
  }

 private:
  void check_abilities(const ir::Graph& graph) const {
    const std::unordered_set<const ir::Node*> grouped = backend::taken_in_groups(graph, *this);
    for (const ir::Node* node : graph.nodes()) {
      const std::optional<std::string> reason = grouped.contains(node) ? std::nullopt : refusal(*node);
      if (!reason) continue;
      fail(ErrorCode::other_device, configuration(), " cannot run ", node->origin, ": ", *reason,
           "; compile the model for this device");
    }
  }

  Abilities abilities_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(Abilities abilities) {
  return std::make_unique<ReferenceBackend>(std::move(abilities));
}

}  // namespace sprat::reference
