#include "compiler/compile.h"

#include <algorithm>
#include <array>

#include "backend/pieces.h"
#include "backend/registry.h"
#include "compiler/pass_dump.h"
#include "compiler/signatures.h"
#include "compiler/state_layout.h"
#include "partition/fences.h"
#include "partition/regions.h"
#include "passes/allow_bfloats.h"
#include "passes/block_weights.h"
#include "passes/duplicate_dequantize.h"
#include "passes/fold_constants.h"
#include "passes/highest_rank.h"
#include "passes/order_for_memory.h"
#include "passes/use_integers.h"
#include "passes/widen_halves.h"
#include "runtime/state.h"

namespace sprat::compiler {
namespace {

// Any back end can work at a low rank or channels-last, so one that asks for it is enough. Widening would
// take 16-bit arithmetic from one that has it, so that waits for the parts unless all ask.
backend::Limits common_limits(backend::Backends backends) {
  backend::Limits common = {.widen_halves = true, .narrow_weights = true};
  for (const auto& backend : backends) {
    const backend::Limits limits = backend->limits();
    common.channels_last = common.channels_last || limits.channels_last;
    common.widen_halves = common.widen_halves && limits.widen_halves;
    common.narrow_weights = common.narrow_weights && limits.narrow_weights;
    common.max_rank = std::min(common.max_rank, limits.max_rank);
  }
  return common;
}

std::vector<ir::Port> ports_of(std::span<ir::Value* const> values, std::string_view stem) {
  std::vector<ir::Port> ports;
  for (const ir::Value* value : values) {
    ports.push_back({value->name.empty() ? cat(stem, ports.size()) : value->name});
  }
  return ports;
}

}  // namespace

ProgramBuilder::ProgramBuilder(backend::Backends backends, const CompileOptions& options)
    : backends_(backends), options_(options), limits_(common_limits(backends)) {
  ensure(!backends.empty(), "there is no back end to compile for");
}

bool ProgramBuilder::needs_fallback(size_t backend) const {
  return options_.fallback && options_.fallback->name() != backends_[backend]->name();
}

void ProgramBuilder::run_passes(ir::Graph& graph) const {
  partition::add_fences(graph, options_.wishes);
  passes::optimize(graph, {.channels_last = limits_.channels_last,
                           .widen_halves = limits_.widen_halves,
                           .keeps_narrow_weights = limits_.narrow_weights,
                           .max_rank = limits_.max_rank,
                           .after_pass = options_.after_pass,
                           .runner = options_.pass_runner});
  if (!options_.wishes.has_rules()) return;
  partition::remove_fences(graph);
  // Readers that shared a fence share the dequantise behind it again.
  passes::Pass{"duplicate_dequantize", passes::duplicate_dequantize}.run(graph);
}

void ProgramBuilder::adapt(ir::Graph& part, const backend::Backend& backend) const {
  const backend::Limits limits = backend.limits();
  const auto run = [&](const passes::Pass& pass) { return pass.run(part, options_.pass_runner); };
  if (options_.optimize && !limits_.widen_halves && limits.widen_halves &&
      run({"widen_halves", passes::widen_halves}))
    run({"fold_constants",
         limits.narrow_weights ? passes::fold_constants_but_narrow_weights : passes::fold_constants});
  if (options_.optimize && limits.narrow_weights) {
    run({"use_integers", passes::use_integers});
    run({"spell_weights_in_blocks", passes::spell_weights_in_blocks});
    const auto keeps_fp32 = [&](const ir::Node& node) { return options_.wishes.keeps_fp32(node.origin); };
    if (options_.precision == backend::Precision::bf16)
      run({"allow_bfloats", [&](ir::Graph& graph) { return passes::allow_bfloats(graph, keeps_fp32); }});
    part.remove_unused();
  }
  backend::decompose_refused(part, backend);
}

Report ProgramBuilder::add_method(std::string name, ir::Model model, const StateUse& state) {
  runtime::Profile::Stopwatch stopwatch(options_.profile);
  const int64_t rank_before = passes::highest_rank(model.graph);
  partition::hand_down_wishes(model.graph, options_.wishes);
  if (options_.optimize) run_passes(model.graph);
  model.graph.remove_unused();
  lay_out_state(model, state);
  stopwatch.lap("passes");

  const size_t first_part = parts_.size();
  const partition::Partition partition = partition::partition(model.graph, backends_, options_.wishes);
  Report report = report_on(partition, backends_, first_part);
  report.highest_rank_before = rank_before;
  report.highest_rank_after = passes::highest_rank(model.graph);
  report.arithmetic = narrow_arithmetic_of(model.graph);
  if (options_.keeps_text) report.text = brief_text(model.graph);

  methods_.push_back(
      {std::move(name), signature_of(model), split(model.graph, partition.units, weights_, parts_)});
  separate_state(methods_.back(), state);
  model = {};  // Now only the parts hold the weights.
  const auto order = [&](ir::Graph& part) {
    const passes::Pass pass = {"order_for_memory", passes::order_for_memory};
    if (options_.orders_for_memory && pass.run(part, options_.pass_runner)) report.is_reordered = true;
  };
  std::vector<const ir::Graph*> graphs;
  for (PartGraph& part : std::span(parts_).subspan(first_part)) {
    ir::Graph& spare = spares_.emplace_back();
    if (needs_fallback(part.backend)) {
      spare = part.graph.clone();
      adapt(spare, *options_.fallback);
      order(spare);
      weights_.share_constants(spare);
    }
    adapt(part.graph, *backends_[part.backend]);
    order(part.graph);
    weights_.share_constants(part.graph);
    graphs.push_back(&part.graph);
  }
  if (options_.reports_peak) report.peak = peak_text(graphs);
  weights_.end_method();
  stopwatch.lap("partition");
  return report;
}

std::shared_ptr<const runtime::Program> ProgramBuilder::finish(
    ThreadPool& pool, runtime::Settings settings,
    std::vector<std::pair<std::string, std::string>> compile_options) && {
  runtime::Profile::Stopwatch stopwatch(options_.profile);
  weights_ = {};
  runtime::state_tensors(methods_);
  runtime::ProgramSpec spec = {.methods = std::move(methods_),
                               .homes = std::vector<size_t>(parts_.size()),
                               .settings = settings,
                               .compile_options = std::move(compile_options)};
  const auto context_on = [&](const std::shared_ptr<const backend::Backend>& device,
                              std::vector<ir::Graph> graphs) {
    return backend::share(device, device->compile(std::move(graphs), pool, options_.precision));
  };
  for (size_t position = 0; position < backends_.size(); ++position) {
    std::vector<ir::Graph> graphs;
    std::vector<ir::Graph> spares;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i].backend != position) continue;
      spec.homes[i] = spec.contexts.size();
      graphs.push_back(std::move(parts_[i].graph));
      spares.push_back(std::move(spares_[i]));
    }
    if (graphs.empty()) continue;
    const std::shared_ptr<const backend::Backend>& device = backends_[position];
    spec.contexts.push_back(
        {std::string(device->name()), device->stored_configuration(), context_on(device, std::move(graphs))});
    if (needs_fallback(position))
      spec.contexts.back().fallback = context_on(options_.fallback, std::move(spares));
  }
  stopwatch.lap("back ends");
  return std::make_shared<runtime::Program>(std::move(spec));
}

std::shared_ptr<const runtime::Program> compile(ir::Graph graph, backend::Backends backends, ThreadPool& pool,
                                                const CompileOptions& options) {
  ir::Model model = {.inputs = ports_of(graph.inputs(), "input"),
                     .outputs = ports_of(graph.outputs(), "output")};
  model.graph = std::move(graph);
  ProgramBuilder builder(backends, options);
  builder.add_method(std::string(runtime::kMainMethod), std::move(model));
  return std::move(builder).finish(pool);
}

std::shared_ptr<const runtime::Program> compile(ir::Graph graph, const backend::Backend& backend,
                                                ThreadPool& pool, const CompileOptions& options) {
  const std::shared_ptr<const backend::Backend> borrowed(std::shared_ptr<void>(), &backend);
  return compile(std::move(graph), std::array{borrowed}, pool, options);
}

}  // namespace sprat::compiler
