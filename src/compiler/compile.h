// From a graph to a program: the one place that orders the passes, the split and the back ends.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "backend/backend.h"
#include "ir/model.h"
#include "runtime/program.h"

namespace sprat::compiler {

/// In order of preference. They outlive the programs that they compile.
using Backends = std::span<const backend::Backend* const>;

struct CompileOptions {
  /// Without the passes, a back end gets the nodes as they stand, except for the composites that it refuses.
  bool optimize = true;
  /// Called after each pass, to verify or dump the graph.
  std::function<void(std::string_view pass, const ir::Graph&)> after_pass;
};

/// The first half: runs the passes, within the first back end's limits, and decomposes the composites that
/// it refuses.
void prepare(ir::Graph& graph, Backends backends, const CompileOptions& options = {});

/// The second half: splits a prepared model into parts, and has the back ends compile them. It takes the
/// model, so that each weight is freed once it is packed. Throws unsupported for a node that all refuse.
std::shared_ptr<const runtime::Program> lower(ir::Model model, Backends backends, ThreadPool& pool);

/// Both halves, for a bare graph. Its inputs and outputs go by their values' names.
std::shared_ptr<const runtime::Program> compile(ir::Graph graph, Backends backends, ThreadPool& pool,
                                                const CompileOptions& options = {});
std::shared_ptr<const runtime::Program> compile(ir::Graph graph, const backend::Backend& backend,
                                                ThreadPool& pool, const CompileOptions& options = {});

}  // namespace sprat::compiler
