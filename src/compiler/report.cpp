#include "compiler/report.h"

#include <algorithm>
#include <unordered_map>

#include "passes/order_for_memory.h"

namespace sprat::compiler {
namespace {

struct PartLister {
  void list(std::span<const partition::Unit> units, const std::string& region) {
    for (const partition::Unit& unit : units) {
      if (unit.backend) add_part(unit.nodes, *backends[*unit.backend], region);
      for (size_t i = 0; i < unit.regions.size(); ++i) {
        const ir::Node& control = *unit.nodes.front();
        const std::string_view side = i == 0 ? ", then" : ", else";
        list(unit.regions[i], cat(control.origin, control.op() == ir::Op::branch ? side : ""));
      }
    }
  }

  void add_part(std::span<const ir::Node* const> nodes, const backend::Backend& backend,
                const std::string& region) {
    PartReport part = {first_number + parts.size(), std::string(backend.name()), region};
    part.nodes.reserve(nodes.size());
    for (const ir::Node* node : nodes) {
      part.nodes.push_back({node->op(), node->origin});
      if (const auto found = refusals.find(node); found != refusals.end()) {
        part.nodes.back().refusals = std::move(found->second);
      }
    }
    parts.push_back(std::move(part));
  }

  backend::Backends backends;
  size_t first_number;
  std::unordered_map<const ir::Node*, std::vector<RefusalReport>> refusals;
  std::vector<PartReport> parts;
};

}  // namespace

Report report_on(const partition::Partition& partition, backend::Backends backends, size_t first_part) {
  const auto refusal_of = [&](const auto& refusal) {
    return RefusalReport{std::string(backends[refusal.backend]->name()), refusal.reason};
  };
  PartLister lister = {backends, first_part};
  for (const partition::Refusal& refusal : partition.refusals) {
    lister.refusals[refusal.node].push_back(refusal_of(refusal));
  }
  lister.list(partition.units, "");

  Report report = {.parts = std::move(lister.parts)};
  for (const partition::BrokenGroup& group : partition.broken_groups) {
    report.broken_groups.push_back({group.name, refusal_of(group)});
    for (const ir::Node* node : group.path) report.broken_groups.back().path.push_back(node->origin);
  }
  return report;
}

std::string peak_text(std::span<const ir::Graph* const> parts) {
  constexpr size_t kMostNamed = 4;
  passes::MemoryPeak peak;
  for (const ir::Graph* part : parts) {
    if (passes::MemoryPeak own = passes::memory_peak(*part); own.bytes > peak.bytes) peak = std::move(own);
  }
  if (peak.node == nullptr) return "";
  std::vector<std::string> tensors;
  for (const ir::Value* value : std::span(peak.alive).first(std::min(kMostNamed, peak.alive.size())))
    tensors.push_back(cat(value->type(), " from ", value->producer()->origin));
  return cat("the peak is at ", peak.node->origin, ": ", join(tensors, ", "),
             peak.alive.size() > kMostNamed ? cat(" and ", peak.alive.size() - kMostNamed, " more") : "");
}

}  // namespace sprat::compiler
