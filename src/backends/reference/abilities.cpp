#include "backends/reference/abilities.h"

#include <algorithm>

#include "backend/quantized_groups.h"

namespace sprat::reference {
namespace {

// A second of any CPU's work, and small enough to multiply by a size.
constexpr int64_t kHighestCost = 1'000'000'000'000;

bool any_value(const ir::Node& node, const auto& test) {
  return std::ranges::any_of(node.inputs(), test) || std::ranges::any_of(node.outputs(), test);
}

// What holds for a node in a group and for one alone.
std::optional<std::string> refusal_of_kind(const Abilities& abilities, const ir::Node& node) {
  if (abilities.refused.contains(node.op())) return cat("it is set to refuse ", node.op());
  if (any_value(node, [&](const ir::Value* value) { return value->rank() > abilities.limits.max_rank; })) {
    return cat("it takes no tensor above rank ", abilities.limits.max_rank);
  }
  return std::nullopt;
}

}  // namespace

Abilities Abilities::from(backend::Configuration& configuration) {
  Abilities abilities;
  abilities.name = configuration.take_text("name").value_or(abilities.name);
  abilities.limits.max_rank = configuration.take_integer("max_rank", ir::kMaxRank, 1, ir::kMaxRank);
  abilities.limits.channels_last = configuration.take_flag("channels_last");
  abilities.overhead.per_call = configuration.take_integer("call_cost", 0, 0, kHighestCost);
  abilities.overhead.per_byte = configuration.take_integer("byte_cost", 0, 0, kHighestCost);
  abilities.quantized = configuration.take_flag("quantized");
  for (const std::string& name : configuration.take_list("refuse")) {
    const std::optional<ir::Op> op = ir::op_named(name);
    if (!op) {
      configuration.refuse(cat("there is no operator ", in_quotes(name),
                               "; use sprat's names, as `sprat inspect --nodes` shows them"));
    }
    abilities.refused.insert(*op);
  }
  return abilities;
}

std::optional<std::string> Abilities::refusal(const ir::Node& node) const {
  if (std::optional<std::string> reason = refusal_of_kind(*this, node)) return reason;
  const bool converts = node.op() == ir::Op::quantize || node.op() == ir::Op::dequantize;
  if (quantized && !converts &&
      any_value(node, [](const ir::Value* value) { return is_float(value->dtype()); })) {
    return "it computes floats only between a dequantise and a quantise";
  }
  return std::nullopt;
}

std::vector<backend::Group> Abilities::groups(const ir::Graph& graph) const {
  std::vector<backend::Group> groups;
  if (!quantized) return groups;
  for (std::vector<const ir::Node*>& nodes : backend::quantized_groups(graph)) {
    backend::Group& group = groups.emplace_back(backend::Group{std::move(nodes)});
    for (const ir::Node* node : group.nodes) {
      if (!group.refusal) group.refusal = refusal_of_kind(*this, *node);
    }
  }
  return groups;
}

std::string to_string(const Abilities& abilities) {
  const Abilities usual;
  std::string text = usual.name;
  if (abilities.name != usual.name) text += cat(":name=", abilities.name);
  if (abilities.limits.max_rank != usual.limits.max_rank)
    text += cat(":max_rank=", abilities.limits.max_rank);
  if (abilities.limits.channels_last) text += ":channels_last";
  if (abilities.overhead.per_call != 0) text += cat(":call_cost=", abilities.overhead.per_call);
  if (abilities.overhead.per_byte != 0) text += cat(":byte_cost=", abilities.overhead.per_byte);
  if (abilities.quantized) text += ":quantized";
  if (!abilities.refused.empty()) text += cat(":refuse=", join(abilities.refused, "+"));
  return text;
}

}  // namespace sprat::reference
