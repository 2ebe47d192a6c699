#include "compiler/compile.h"

#include <array>

#include "compiler/signatures.h"
#include "compiler/split.h"
#include "ir/decompose.h"
#include "passes/pipeline.h"

namespace sprat::compiler {
namespace {

void decompose_refused(ir::Graph& graph, const backend::Backend& backend) {
  // The pieces may hold simpler composites, which are offered in the next round.
  for (bool changed = true; changed;) {
    changed = false;
    for (ir::Node* node : graph.nodes()) {
      if (node->erased() || !ir::is_composite(node->op()) || !backend.refusal(*node)) continue;
      ir::decompose(graph, node);
      changed = true;
    }
  }
  for (ir::Node* node : graph.nodes()) {
    for (ir::Graph& region : node->regions()) decompose_refused(region, backend);
  }
}

std::vector<runtime::CompiledPart> compile_parts(std::vector<PartGraph> parts, Backends backends,
                                                 ThreadPool& pool) {
  std::vector<runtime::CompiledPart> compiled(parts.size());
  for (size_t backend = 0; backend < backends.size(); ++backend) {
    std::vector<size_t> positions;
    std::vector<ir::Graph> graphs;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].backend != backend) continue;
      positions.push_back(i);
      graphs.push_back(std::move(parts[i].graph));
    }
    if (graphs.empty()) continue;
    const std::shared_ptr context = backends[backend]->compile(std::move(graphs), pool);
    for (size_t i = 0; i < positions.size(); ++i) {
      compiled[positions[i]] = {std::string(backends[backend]->name()), {context, &context->part(i)}};
    }
  }
  return compiled;
}

std::vector<ir::Port> ports_of(std::span<ir::Value* const> values, std::string_view stem) {
  std::vector<ir::Port> ports;
  for (const ir::Value* value : values) {
    ports.push_back({value->name.empty() ? cat(stem, ports.size()) : value->name});
  }
  return ports;
}

}  // namespace

void prepare(ir::Graph& graph, Backends backends, const CompileOptions& options) {
  ensure(!backends.empty(), "there is no back end to compile for");
  const backend::Backend& first = *backends.front();
  if (options.optimize) {
    const backend::Limits limits = first.limits();
    passes::optimize(graph, {.channels_last = limits.channels_last,
                             .widen_halves = limits.widen_halves,
                             .after_pass = options.after_pass});
  }
  decompose_refused(graph, first);
  graph.remove_unused();
  if (options.after_pass) options.after_pass("decompose_refused", graph);
}

std::shared_ptr<const runtime::Program> lower(ir::Model model, Backends backends, ThreadPool& pool) {
  std::vector<PartGraph> parts;
  std::vector<runtime::Method> methods;
  methods.push_back(
      {std::string(runtime::kMainMethod), signature_of(model), split(model.graph, backends, parts)});
  model = {};  // Now only the parts hold the weights.
  return std::make_shared<runtime::Program>(std::move(methods),
                                            compile_parts(std::move(parts), backends, pool));
}

std::shared_ptr<const runtime::Program> compile(ir::Graph graph, Backends backends, ThreadPool& pool,
                                                const CompileOptions& options) {
  ir::Model model = {.inputs = ports_of(graph.inputs(), "input"),
                     .outputs = ports_of(graph.outputs(), "output")};
  model.graph = std::move(graph);
  prepare(model.graph, backends, options);
  return lower(std::move(model), backends, pool);
}

std::shared_ptr<const runtime::Program> compile(ir::Graph graph, const backend::Backend& backend,
                                                ThreadPool& pool, const CompileOptions& options) {
  return compile(std::move(graph), std::array{&backend}, pool, options);
}

}  // namespace sprat::compiler
