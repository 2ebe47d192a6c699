#include "compiler/split.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/symbol_scope.h"

namespace sprat::compiler {
namespace {

using runtime::SlotId;

// A view would keep the whole source file alive, and with it every weight that the back ends have packed.
ir::Tensor detached(const ir::Tensor& tensor) {
  constexpr size_t kEvictFrom = 64 << 10;  // Below this, the system call costs more than the pages are worth.
  ir::Tensor copy = ir::Tensor::copy_of(tensor.dtype(), tensor.shape(), tensor.bytes());
  if (tensor.bytes().size() >= kEvictFrom) tensor.evict();
  return copy;
}

// Splits one graph. Each region gets a Splitter of its own.
class Splitter {
 public:
  Splitter(const ir::Graph& graph, WeightPool& weights, std::vector<PartGraph>& parts, ir::SymbolScope& scope)
      : graph_(graph),
        weights_(weights),
        parts_(parts),
        scope_(scope),
        slots_(graph.value_id_limit()),
        twins_(graph.value_id_limit()) {}

  runtime::Routine run(std::span<const partition::Unit> units) && {
    const size_t outer = scope_.mark();
    routine_.stages.emplace_back();
    routine_.inputs = slots_of(graph_.inputs());
    routine_.input_sizes = bind_new_sizes(routine_.inputs);
    for (const partition::Unit& unit : units) add(unit);
    routine_.outputs = slots_of(graph_.outputs());
    place_requirements();
    for (runtime::Stage& stage : routine_.stages) drop_repeats(stage.symbols);
    scope_.rewind(outer);
    return std::move(routine_);
  }

 private:
  void add(const partition::Unit& unit) {
    if (unit.backend) return add_part(unit.nodes, *unit.backend);
    const ir::Node& node = *unit.nodes.front();
    if (node.op() != ir::Op::dims) return end_stage(node, unit.regions);
    const std::vector<ir::Dim>& values = node.attrs<ir::DimsAttrs>().values;
    stage().size_lists.push_back({slot_of(node.output()), values});
    depend(stage(), ir::symbols_in(values));
  }

  void add_part(std::span<const ir::Node* const> nodes, size_t backend) {
    runtime::PartCall call = {.part = parts_.size()};
    ir::Graph part;
    const auto twin_of = [&](const ir::Value* value) {
      auto& [home, twin] = twins_[value->id()];
      if (std::exchange(home, call.part) == call.part) return twin;
      if (value->constant()) return twin = part.add_constant(*value->constant(), value->name);
      call.inputs.push_back(slot_of(value));
      depend(stage(), ir::symbols_in(value->shape()));
      return twin = part.add_input(value->type(), value->name);
    };

    for (const ir::Node* node : nodes) twins_[node->output()->id()].part = call.part;
    const auto is_outside = [&](const ir::Use& use) {
      return !use.node || ir::belongs_to_runtime(use.node->op()) ||
             twins_[use.node->output()->id()].part != call.part;
    };
    for (const ir::Node* node : nodes) {
      ir::NodeSpec spec = {.op = node->op(), .attributes = node->attributes(), .origin = node->origin};
      for (const ir::Value* operand : node->inputs()) spec.inputs.push_back(twin_of(operand));
      const ir::Node* copy = part.add_node(std::move(spec));
      depend(stage(), ir::symbols_in(*node));
      for (size_t i = 0; i < node->outputs().size(); ++i) {
        const ir::Value* result = node->output(i);
        twins_[result->id()] = {call.part, copy->output(i)};
        copy->output(i)->name = result->name;
        if (std::none_of(result->uses().begin(), result->uses().end(), is_outside)) continue;
        part.add_output(copy->output(i));
        call.outputs.push_back(slot_of(result));
      }
    }
    parts_.push_back({backend, std::move(part)});
    stage().calls.push_back(std::move(call));
  }

  void end_stage(const ir::Node& node, std::span<const std::vector<partition::Unit>> regions) {
    runtime::Control control = {.op = node.op(), .origin = node.origin};
    control.operands = slots_of(node.inputs());
    control.results = slots_of(node.outputs());
    for (size_t i = 0; i < regions.size(); ++i) {
      control.regions.push_back(Splitter(node.regions()[i], weights_, parts_, scope_).run(regions[i]));
    }
    const size_t ended = routine_.stages.size() - 1;
    routine_.stages.emplace_back();
    if (node.op() == ir::Op::read_dims) {
      control.symbols = ir::symbols_in(node.attrs<ir::DimsAttrs>().values);
      for (const ir::Symbol symbol : control.symbols) define(symbol);
    } else if (node.op() != ir::Op::random_key) {
      control.carried = node.attrs<ir::ControlAttrs>().carried;
      control.result_sizes = bind_new_sizes(control.results);
    }
    routine_.stages[ended].control = std::move(control);
  }

  // Each goes to the first stage that knows all its symbols.
  void place_requirements() {
    for (const ir::Requirement& requirement : graph_.requirements()) {
      const std::vector<ir::Symbol> symbols = ir::symbols_in(requirement);
      size_t first = 0;
      for (const ir::Symbol symbol : symbols) first = std::max(first, known_from_[key_of(symbol)]);
      routine_.stages[first].requirements.push_back(requirement);
      depend(routine_.stages[first], symbols);
    }
  }

  std::vector<runtime::SizeSource> bind_new_sizes(const std::vector<SlotId>& ids) {
    std::vector<runtime::SizeSource> sources;
    for (const SlotId id : ids) {
      const ir::Shape& shape = routine_.slots[id].type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::optional<ir::Symbol> symbol = shape[axis].as_symbol();
        if (!symbol || scope_.defines(*symbol)) continue;
        define(*symbol);
        sources.push_back({*symbol, id, axis});
      }
    }
    return sources;
  }

  void define(ir::Symbol symbol) {
    scope_.define(symbol);
    known_from_[key_of(symbol)] = routine_.stages.size() - 1;
  }

  SlotId slot_of(const ir::Value* value) {
    std::optional<SlotId>& known = slots_[value->id()];
    if (known) return *known;
    const SlotId id = routine_.slots.size();
    routine_.slots.push_back(
        {value->name, value->type(), value->producer() ? value->producer()->origin : ir::Origin()});
    if (value->constant()) routine_.constants.push_back({id, weights_.shared(detached(*value->constant()))});
    known = id;
    return id;
  }

  std::vector<SlotId> slots_of(std::span<ir::Value* const> values) {
    std::vector<SlotId> ids;
    for (const ir::Value* value : values) ids.push_back(slot_of(value));
    return ids;
  }

  runtime::Stage& stage() { return routine_.stages.back(); }

  static void depend(runtime::Stage& stage, const std::vector<ir::Symbol>& symbols) {
    stage.symbols.insert(stage.symbols.end(), symbols.begin(), symbols.end());
  }

  static void drop_repeats(std::vector<ir::Symbol>& symbols) {
    std::sort(symbols.begin(), symbols.end(),
              [](ir::Symbol a, ir::Symbol b) { return key_of(a) < key_of(b); });
    symbols = {symbols.begin(), std::unique(symbols.begin(), symbols.end())};
  }

  using SymbolKey = std::pair<int32_t, bool>;
  static SymbolKey key_of(ir::Symbol symbol) { return {symbol.id, symbol.is_size}; }

  const ir::Graph& graph_;
  WeightPool& weights_;
  std::vector<PartGraph>& parts_;
  ir::SymbolScope& scope_;

  runtime::Routine routine_;
  std::vector<std::optional<SlotId>> slots_;
  struct Twin {
    size_t part = SIZE_MAX;
    ir::Value* value = nullptr;
  };
  // By a value's id: its copy in the last part that has it.
  std::vector<Twin> twins_;
  // The first stage that knows a symbol; 0 for those of the graphs around this one.
  std::map<SymbolKey, size_t> known_from_;
};

}  // namespace

runtime::Routine split(const ir::Graph& graph, std::span<const partition::Unit> units, WeightPool& weights,
                       std::vector<PartGraph>& parts) {
  ir::SymbolScope scope;
  return Splitter(graph, weights, parts, scope).run(units);
}

}  // namespace sprat::compiler
