// From graphs to a program: the one place that orders the passes, the partitioner and the back ends.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "compiler/report.h"
#include "compiler/split.h"
#include "compiler/ties.h"
#include "ir/model.h"
#include "passes/pipeline.h"
#include "runtime/profile.h"
#include "runtime/program.h"

namespace sprat::compiler {

struct CompileOptions {
  /// Without the passes, a back end gets the nodes as they stand, except for the composites that it refuses.
  bool optimize = true;
  /// Called after each pass, to verify or dump the graph.
  std::function<void(std::string_view pass, const ir::Graph&)> after_pass;
  /// Gets every pass, those for single parts too.
  passes::PassRunner pass_runner;
  partition::Wishes wishes;
  /// Compiles the parts of every other back end for this one too, for a binary to carry.
  std::shared_ptr<const backend::Backend> fallback;
  backend::Precision precision = backend::Precision::fp32;
  /// For Report::text, which takes time and memory.
  bool keeps_text = false;
  /// Orders each part's nodes to lower its peak of memory.
  bool orders_for_memory = false;
  /// For Report::peak.
  bool reports_peak = false;
  /// Gets the phases.
  runtime::Profile* profile = nullptr;
};

/// Takes methods one by one, then has each back end compile the parts of them all together.
class ProgramBuilder {
 public:
  /// Both outlive it.
  ProgramBuilder(backend::Backends backends, const CompileOptions& options);

  /// It takes the model, so that each weight is freed once it is packed. Throws unsupported for a node that
  /// is left with no back end.
  Report add_method(std::string name, ir::Model model, const StateUse& state = {});

  std::shared_ptr<const runtime::Program> finish(
      ThreadPool& pool, runtime::Settings settings = {},
      std::vector<std::pair<std::string, std::string>> compile_options = {}) &&;

 private:
  bool needs_fallback(size_t backend) const;
  void run_passes(ir::Graph& graph) const;
  void adapt(ir::Graph& part, const backend::Backend& backend) const;

  backend::Backends backends_;
  const CompileOptions& options_;
  /// What the passes arrange for the whole graph.
  backend::Limits limits_;
  WeightPool weights_;
  std::vector<runtime::Method> methods_;
  std::vector<PartGraph> parts_;
  /// The same parts for the fallback; empty graphs for those that need none.
  std::vector<ir::Graph> spares_;
};

/// A program of one method, from a bare graph. Its inputs and outputs go by their values' names.
std::shared_ptr<const runtime::Program> compile(ir::Graph graph, backend::Backends backends, ThreadPool& pool,
                                                const CompileOptions& options = {});
/// The back end outlives the program.
std::shared_ptr<const runtime::Program> compile(ir::Graph graph, const backend::Backend& backend,
                                                ThreadPool& pool, const CompileOptions& options = {});

}  // namespace sprat::compiler
