#include "ir/graph.h"

#include <algorithm>

#include "base/signal.h"
#include "ir/attribute_fields.h"
#include "ir/hash.h"
#include "ir/infer.h"
#include "ir/symbol_scope.h"

namespace sprat::ir {
namespace {

bool has_used_result(const Node& node) {
  return std::any_of(node.outputs().begin(), node.outputs().end(),
                     [](const Value* result) { return !result->uses().empty(); });
}

/// Whether it does depends on what comes before it, which only a walk of the whole graph can tell.
bool may_bind_symbols(const Node& node) {
  return belongs_to_runtime(node.op()) && !SymbolScope().define_bound_by(node).empty();
}

}  // namespace

Graph::Graph() = default;
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Graph Graph::clone() const {
  Graph copy;
  std::vector<Value*> twins(next_value_id_);
  for (const auto& value : values_) {
    if (value->dead_) continue;
    Value* twin = copy.add_value(value->type_, value->name);
    twin->constant_ = value->constant_;
    twin->id_ = value->id_;
    twins[value->id_] = twin;
  }
  for (const Value* input : inputs_) copy.inputs_.push_back(twins[input->id_]);
  for (const Node* original : nodes()) {
    const Node& node = *original;
    NodeSpec spec{.op = node.op_, .attributes = node.attributes_, .origin = node.origin};
    for (const Value* input : node.inputs_) spec.inputs.push_back(twins[input->id_]);
    for (const Graph& region : node.regions_) spec.regions.push_back(region.clone());
    Node* twin = copy.insert_node(std::move(spec), nullptr);
    for (const Value* result : node.outputs_) {
      twin->outputs_.push_back(twins[result->id_]);
      twins[result->id_]->producer_ = twin;
    }
  }
  for (const Value* output : outputs_) copy.add_output(twins[output->id_]);
  copy.requirements_ = requirements_;
  copy.requirements_by_hash_ = requirements_by_hash_;
  copy.next_value_id_ = next_value_id_;
  copy.region_depth_ = region_depth_;
  return copy;
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> snapshot;
  if (links_.empty()) return snapshot;
  snapshot.reserve(links_.size());
  for (uint32_t place = links_[0].after; place != 0; place = links_[place].after)
    snapshot.push_back(links_[place].node.get());
  return snapshot;
}

Value* Graph::add_input(TensorType type, std::string name) {
  check_limits(type);
  return inputs_.emplace_back(add_value(std::move(type), std::move(name)));
}

Value* Graph::add_constant(Tensor tensor, std::string name) {
  TensorType type = tensor.type();
  check_limits(type);
  Value* value = add_value(std::move(type), std::move(name));
  value->constant_ = std::move(tensor);
  return value;
}

void Graph::add_output(Value* value) {
  outputs_.push_back(nullptr);
  output_slots_.push_back(0);
  link({nullptr, std::ssize(outputs_) - 1}, value);
}

Node* Graph::add_node(NodeSpec spec, Node* before) {
  check_signal();  // Whatever reads, splits or rewrites a graph comes by here.
  ensure(before == nullptr || !before->erased_, "a node was inserted in front of an erased one");
  for (const Value* input : spec.inputs)
    ensure(input != nullptr && !input->dead_, "an operand is missing or dead");
  if (std::holds_alternative<std::monostate>(spec.attributes)) spec.attributes = default_attributes(spec.op);
  int region_depth = region_depth_;
  for (const Graph& region : spec.regions) region_depth = std::max(region_depth, region.region_depth_ + 1);
  if (region_depth > kMaxRegionDepth) {
    fail(ErrorCode::unsupported, spec.origin, ": branches and loops nest more than ", kMaxRegionDepth,
         " deep");
  }
  Inferred inferred = infer(spec.op, spec.inputs, spec.attributes, spec.regions, spec.origin);

  region_depth_ = region_depth;
  for (Requirement& requirement : inferred.requirements) keep(std::move(requirement));
  Node* node = insert_node(std::move(spec), before);
  for (TensorType& type : inferred.results) {
    node->outputs_.emplace_back(add_value(std::move(type), {}))->producer_ = node;
  }
  return node;
}

void Graph::require(Requirement requirement) {
  if (!requirement.settled()) keep(std::move(requirement));
}

void Graph::set_input(Node* node, int64_t index, Value* value) {
  ensure(!node->erased_ && index >= 0 && index < std::ssize(node->inputs_),
         "there is no such operand to set");
  unlink({node, index});
  link({node, index}, value);
}

void Graph::replace_uses(Value* from, Value* to) {
  ensure(from->dtype() == to->dtype() && from->rank() == to->rank(),
         "a value was replaced by one of another type");
  if (from == to) return;
  for (const Use use : std::exchange(from->uses_, {})) link(use, to);
  if (to->name.empty()) to->name = from->name;
}

void Graph::erase(Node* node) {
  ensure(!has_used_result(*node), "a node was erased while its results are in use");
  if (node->erased_ || may_bind_symbols(*node)) return;
  std::vector<Value*> unused;
  take_out(node, unused);
  while (!unused.empty()) {
    Value* value = unused.back();
    unused.pop_back();
    Node* producer = value->producer_;
    if (value->constant_) {
      value->constant_.reset();
      value->dead_ = true;
    } else if (producer && !producer->erased_ && !has_used_result(*producer) &&
               !may_bind_symbols(*producer)) {
      take_out(producer, unused);
    }
  }
}

void Graph::remove_unused() {
  SymbolScope scope;
  SymbolScope needed;
  remove_unused(scope, needed);
}

/// `scope` has the symbols that are defined around this graph; `needed` gets those that it reads.
void Graph::remove_unused(SymbolScope& scope, SymbolScope& needed) {
  const auto need = [&](const std::vector<Symbol>& symbols) {
    for (const Symbol symbol : symbols) needed.define(symbol);
  };
  const size_t outer = scope.mark();
  for (const Value* input : inputs_) {
    scope.define_bare(input->shape());
    need(symbols_in(input->shape()));
  }
  for (const Requirement& requirement : requirements_) need(symbols_in(requirement));

  struct Visit {
    Node* node;
    size_t mark;
    std::vector<Symbol> bound;
  };
  std::vector<Visit> visits;
  visits.reserve(links_.size());
  for (Node* node : nodes()) visits.push_back({node, scope.mark(), scope.define_bound_by(*node)});

  std::vector<Value*> unused;
  for (auto visit = visits.rbegin(); visit != visits.rend(); ++visit) {
    scope.rewind(visit->mark);
    if (has_used_result(*visit->node) ||
        std::any_of(visit->bound.begin(), visit->bound.end(), [&](Symbol s) { return needed.defines(s); })) {
      need(symbols_in(*visit->node));
      for (Graph& region : visit->node->regions_) region.remove_unused(scope, needed);
    } else {
      take_out(visit->node, unused);
    }
  }
  scope.rewind(outer);
  std::erase_if(values_,
                [](const auto& value) { return value->dead_ || (value->constant_ && value->uses_.empty()); });
  free_erased_nodes();
}

void Graph::free_erased_nodes() {
  std::vector<uint32_t> order;
  for (uint32_t place = links_.empty() ? 0 : links_[0].after; place != 0; place = links_[place].after)
    order.push_back(place);
  if (order.size() + 1 >= links_.size()) return;
  std::vector<Link> kept(order.size() + 1);
  const auto count = static_cast<uint32_t>(kept.size());
  for (uint32_t place = 0; place < count; ++place) {
    kept[place].before = (place + count - 1) % count;
    kept[place].after = (place + 1) % count;
    if (place == 0) continue;
    kept[place].node = std::move(links_[order[place - 1]].node);
    kept[place].node->place_ = place;
  }
  links_ = std::move(kept);
}

Value* Graph::add_value(TensorType type, std::string name) {
  Value* value = values_.emplace_back(std::make_unique<Value>()).get();
  value->type_ = std::move(type);
  value->name = std::move(name);
  value->id_ = next_value_id_++;
  return value;
}

Node* Graph::insert_node(NodeSpec spec, Node* before) {
  if (links_.empty()) links_.emplace_back();
  const uint32_t next = before != nullptr ? before->place_ : 0;
  const uint32_t previous = links_[next].before;
  const auto place = static_cast<uint32_t>(links_.size());
  Node* node = links_.emplace_back(Link{std::make_unique<Node>(), previous, next}).node.get();
  links_[previous].after = links_[next].before = node->place_ = place;
  node->op_ = spec.op;
  node->attributes_ = std::move(spec.attributes);
  node->origin = std::move(spec.origin);
  node->regions_ = std::move(spec.regions);
  node->inputs_ = std::move(spec.inputs);
  node->use_slots_.resize(node->inputs_.size());
  for (int64_t i = 0; i < std::ssize(node->inputs_); ++i) link({node, i}, node->inputs_[i]);
  return node;
}

void Graph::keep(Requirement requirement) {
  const bool symmetric =
      requirement.relation == Relation::equal || requirement.relation == Relation::broadcasts_with;
  const size_t key = hash_next(requirement.left.hash() + requirement.right.hash(),
                               static_cast<size_t>(requirement.relation));
  for (auto [entry, end] = requirements_by_hash_.equal_range(key); entry != end; ++entry) {
    const Requirement& known = requirements_[entry->second];
    if (known.relation != requirement.relation) continue;
    if (known.left == requirement.left && known.right == requirement.right) return;
    if (symmetric && known.left == requirement.right && known.right == requirement.left) return;
  }
  requirements_by_hash_.emplace(key, requirements_.size());
  requirements_.push_back(std::move(requirement));
}

Value*& Graph::operand_of(Use use) { return use.node ? use.node->inputs_[use.index] : outputs_[use.index]; }
size_t& Graph::slot_of(Use use) {
  return use.node ? use.node->use_slots_[use.index] : output_slots_[use.index];
}

void Graph::link(Use use, Value* value) {
  ensure(value != nullptr && !value->dead_, "a missing or dead value was used");
  operand_of(use) = value;
  slot_of(use) = value->uses_.size();
  value->uses_.push_back(use);
}

Value* Graph::unlink(Use use) {
  Value* value = operand_of(use);
  const size_t slot = slot_of(use);
  const Use last = value->uses_.back();
  value->uses_[slot] = last;
  slot_of(last) = slot;
  value->uses_.pop_back();
  return value;
}

void Graph::take_out(Node* node, std::vector<Value*>& now_unused) {
  for (int64_t i = 0; i < std::ssize(node->inputs_); ++i) {
    Value* input = unlink({node, i});
    if (input->uses_.empty()) now_unused.push_back(input);
  }
  for (Value* result : node->outputs_) result->dead_ = true;
  node->erased_ = true;
  const Link& link = links_[node->place_];
  links_[link.before].after = link.after;
  links_[link.after].before = link.before;
}

}  // namespace sprat::ir
