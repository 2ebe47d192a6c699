#include "ir/verify.h"

#include <algorithm>
#include <unordered_map>

#include "ir/infer.h"
#include "ir/symbol_scope.h"

namespace sprat::ir {
namespace {

/// After a rewrite the two may spell one size differently, so only constants are compared.
bool may_be_equal(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(),
                                          [](const Dim& x, const Dim& y) {
                                            return !x.is_constant() || !y.is_constant() || x == y;
                                          });
}

class Verifier {
 public:
  Verifier(const Graph& graph, SymbolScope& scope) : graph_(graph), scope_(scope) {}

  void run() {
    const size_t outer = scope_.mark();
    for (const Value* input : graph_.inputs()) scope_.define_bare(input->shape());
    for (const Value* input : graph_.inputs()) {
      define(input);
      check_defined(symbols_in(input->shape()));
    }
    for (const Node* node : graph_.nodes()) {
      node_ = node;
      check_node(*node);
    }
    node_ = nullptr;
    for (int64_t i = 0; i < std::ssize(graph_.outputs()); ++i) read(graph_.outputs()[i], i);
    for (const Requirement& requirement : graph_.requirements()) check_defined(symbols_in(requirement));
    for (auto& [value, uses] : uses_) check_use_list(*value, uses);
    scope_.rewind(outer);
  }

 private:
  using Reading = std::pair<const Node*, int64_t>;

  template <class... Parts>
  void check(bool holds, const Parts&... fault) const {
    if (holds) return;
    internal_error(node_ != nullptr ? cat(node_->op(), " from ", node_->origin, ": ", fault...)
                                    : cat(fault...));
  }

  void check_defined(const std::vector<Symbol>& symbols) const {
    if (const std::optional<Symbol> symbol = scope_.first_undefined(symbols)) {
      check(false, Dim(*symbol), " is read before it is bound");
    }
  }

  void define(const Value* value) {
    check(value->id() < graph_.value_id_limit() && owners_.emplace(value->id(), value).second,
          "a value belongs to another graph");
    uses_[value];
  }

  void read(const Value* value, int64_t index) {
    if (value->constant() != nullptr && !uses_.contains(value)) define(value);
    const auto found = uses_.find(value);
    check(found != uses_.end(), node_ != nullptr ? "operand " : "output ", index,
          " is used before it is defined");
    found->second.emplace_back(node_, index);
  }

  void check_node(const Node& node) {
    check(!node.origin.empty(), "it has no origin");
    for (int64_t i = 0; i < std::ssize(node.inputs()); ++i) read(node.inputs()[i], i);
    for (const Graph& region : node.regions()) Verifier(region, scope_).run();
    const size_t bound = scope_.define_bound_by(node).size();
    check(node.op() != Op::read_dims || bound == node.attrs<DimsAttrs>().values.size(),
          "it binds a symbol again");
    check_defined(symbols_in(node));

    std::vector<TensorType> types;
    try {
      types = infer(node.op(), node.inputs(), node.attributes(), node.regions(), node.origin).results;
    } catch (const Error& error) {
      internal_error(error.what());
    }
    check(types.size() == node.outputs().size(), "it has the wrong number of results");
    for (size_t i = 0; i < types.size(); ++i) {
      const Value* result = node.output(i);
      check(result->producer() == &node, "a result names another producer");
      check(may_be_equal(result->type(), types[i]), "its result is ", result->type(),
            ", but its operands give ", types[i]);
      define(result);
    }
  }

  void check_use_list(const Value& value, std::vector<Reading>& actual) const {
    std::vector<Reading> listed;
    for (const Use use : value.uses()) listed.emplace_back(use.node, use.index);
    std::sort(listed.begin(), listed.end());
    std::sort(actual.begin(), actual.end());
    check(listed == actual, "the list of uses of value ", value.id(), " is wrong");
  }

  const Graph& graph_;
  SymbolScope& scope_;
  const Node* node_ = nullptr;
  std::unordered_map<int64_t, const Value*> owners_;
  std::unordered_map<const Value*, std::vector<Reading>> uses_;
};

}  // namespace

void verify(const Graph& graph) {
  // The caller binds all that the inputs mention, since a part of a model may take a size such as 2*s0.
  SymbolScope scope;
  for (const Value* input : graph.inputs()) {
    for (const Symbol symbol : symbols_in(input->shape())) scope.define(symbol);
  }
  Verifier(graph, scope).run();
}

}  // namespace sprat::ir
