#include "harness/interpret.h"

#include <algorithm>
#include <optional>

#include "host/evaluate.h"
#include "ir/decompose.h"

namespace sprat::testing {
namespace {

using Tensors = std::vector<ir::Tensor>;

void decompose_all(ir::Graph& graph) {
  for (bool found = true; found;) {
    found = false;
    for (ir::Node* node : graph.nodes()) {
      if (node->erased() || !ir::is_composite(node->op())) continue;
      ir::decompose(graph, node);
      found = true;
    }
  }
  for (ir::Node* node : graph.nodes()) {
    for (ir::Graph& region : node->regions()) decompose_all(region);
  }
}

// One run of one graph. A region's run starts from a copy of the symbols bound around it.
class Activation {
 public:
  Activation(const ir::Graph& graph, ir::Bindings bindings)
      : graph_(graph), bindings_(std::move(bindings)), values_(graph.value_id_limit()) {}

  Tensors run(const Tensors& inputs) {
    for (const ir::Requirement& requirement : graph_.requirements()) unchecked_.push_back(&requirement);
    define(graph_.inputs(), inputs);
    check_requirements();
    for (const ir::Node* node : graph_.nodes()) {
      define(node->outputs(), compute(*node, read(node->inputs())));
      if (ir::belongs_to_runtime(node->op())) check_requirements();
    }
    return read(graph_.outputs());
  }

 private:
  Tensors read(std::span<ir::Value* const> values) const {
    Tensors tensors;
    for (const ir::Value* value : values) {
      const std::optional<ir::Tensor>& computed = values_[value->id()];
      tensors.push_back(computed ? *computed : *value->constant());
    }
    return tensors;
  }

  void define(std::span<ir::Value* const> values, const Tensors& tensors) {
    ensure(values.size() == tensors.size(), "the interpreter got the wrong number of tensors");
    for (size_t i = 0; i < values.size(); ++i) {
      const ir::Shape& shape = values[i]->shape();
      for (size_t axis = 0; axis < std::min(shape.size(), tensors[i].shape().size()); ++axis) {
        const auto symbol = shape[axis].as_symbol();
        if (symbol && !bindings_.find(*symbol)) bindings_.set(*symbol, tensors[i].shape()[axis]);
      }
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (tensors[i].type() != type_of(*values[i])) {
        fail(ErrorCode::invalid_input, "expected ", type_of(*values[i]), ", got ", tensors[i].type());
      }
      values_[values[i]->id()] = tensors[i];
    }
  }

  void check_requirements() {
    std::erase_if(unchecked_, [&](const ir::Requirement* requirement) {
      std::vector<ir::Symbol> symbols;
      requirement->left.collect_symbols(symbols);
      requirement->right.collect_symbols(symbols);
      for (const ir::Symbol symbol : symbols) {
        if (!bindings_.find(symbol)) return false;
      }
      requirement->check(bindings_);
      return true;
    });
  }

  ir::TensorType type_of(const ir::Value& value) const {
    return {value.dtype(), ir::to_shape(ir::evaluate(value.shape(), bindings_))};
  }

  Tensors compute(const ir::Node& node, const Tensors& operands) {
    switch (node.op()) {
      case ir::Op::dims: {
        const auto& attrs = node.attrs<ir::DimsAttrs>();
        return {ir::Tensor::of(attrs.shape, ir::evaluate(attrs.values, bindings_))};
      }
      case ir::Op::read_dims: {
        int64_t index = 0;
        for (const ir::Dim& dim : node.attrs<ir::DimsAttrs>().values) {
          const ir::Symbol symbol = dim.as_symbol().value_or(ir::Symbol{});
          const int64_t value = operands[0].integer_at(index++);
          if (symbol.is_size && value < 0) fail(ErrorCode::invalid_input, node.origin, ": a negative size");
          bindings_.set(symbol, value);
        }
        return {};
      }
      case ir::Op::branch:
        return Activation(node.regions()[operands[0].integer_at(0) ? 0 : 1], bindings_)
            .run({operands.begin() + 1, operands.end()});
      case ir::Op::loop: return loop(node, operands);
      default: break;
    }
    try {
      const ir::Attributes attributes = ir::evaluate(node.attributes(), bindings_);
      return {host::fold(node.op(), attributes, operands, type_of(*node.output()))};
    } catch (const Error& error) {
      throw error.within(to_string(node.origin));
    }
  }

  Tensors loop(const ir::Node& node, const Tensors& operands) const {
    const auto carried = static_cast<size_t>(node.attrs<ir::ControlAttrs>().carried);
    Tensors state(operands.begin() + 1, operands.end());
    std::vector<Tensors> items(node.outputs().size() - carried);
    bool go_on = operands[1].integer_at(0) != 0;
    for (int64_t iteration = 0; go_on && iteration < operands[0].integer_at(0); ++iteration) {
      state[0] = ir::Tensor::of<int64_t>({}, {iteration});
      const Tensors results = Activation(node.regions()[0], bindings_).run(state);
      go_on = results[0].integer_at(0) != 0;
      for (size_t i = 1; i <= carried; ++i) state[i] = results[i];
      for (size_t i = 0; i < items.size(); ++i) items[i].push_back(results[1 + carried + i]);
    }
    Tensors results;
    for (size_t i = 1; i <= carried; ++i) results.push_back(state[i]);
    for (size_t i = 0; i < items.size(); ++i) results.push_back(stack(items[i], *node.output(carried + i)));
    return results;
  }

  ir::Tensor stack(const Tensors& items, const ir::Value& result) const {
    ir::Ints shape = {static_cast<int64_t>(items.size())};
    for (int64_t axis = 1; axis < result.rank(); ++axis) {
      const ir::Dim& size = result.shape()[axis];
      const auto symbol = size.as_symbol();
      const bool unknown = symbol && !bindings_.find(*symbol);
      shape.push_back(!items.empty() ? items[0].shape()[axis - 1] : unknown ? 0 : size.evaluate(bindings_));
    }
    std::vector<std::byte> bytes;
    for (const ir::Tensor& item : items) {
      if (item.shape() != items[0].shape()) fail(ErrorCode::invalid_input, "a loop's items differ in shape");
      bytes.insert(bytes.end(), item.bytes().begin(), item.bytes().end());
    }
    return ir::Tensor::copy_of(result.dtype(), shape, bytes);
  }

  const ir::Graph& graph_;
  ir::Bindings bindings_;
  std::vector<std::optional<ir::Tensor>> values_;
  std::vector<const ir::Requirement*> unchecked_;
};

}  // namespace

Tensors interpret(const ir::Graph& graph, const Tensors& inputs) {
  ir::Graph primitives = graph.clone();
  decompose_all(primitives);
  return Activation(primitives, {}).run(inputs);
}

}  // namespace sprat::testing
