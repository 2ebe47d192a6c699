#include "compiler/budget.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "compiler/fallback.h"

namespace sprat::compiler {
namespace {

struct Need {
  size_t method = 0;
  bool is_on_fallback = false;
  Footprint footprint;
};

struct Attempt {
  std::unique_ptr<Model> model;
  /// By method, and then once more for the CPU fallback, if there is one.
  std::vector<Need> needs;

  const Need& hungriest() const {
    return *std::ranges::max_element(needs, {}, [](const Need& each) { return each.footprint.most(); });
  }
  int64_t need() const { return hungriest().footprint.most(); }
};

Attempt attempt(const std::vector<MethodSource>& sources, const LoadOptions& options) {
  Attempt result = {std::make_unique<Model>(sources, options)};
  const auto add = [&](const runtime::Program& program, bool is_on_fallback) {
    const std::vector<runtime::Method>& methods = program.spec().methods;
    for (size_t i = 0; i < methods.size(); ++i)
      result.needs.push_back(
          {i, is_on_fallback, footprint_of(program, methods[i], {}, result.model->threads())});
  };
  const std::shared_ptr<const runtime::Program> program = result.model->program();
  add(*program, false);
  if (auto spare = on_fallback(program->spec())) add(runtime::Program(std::move(*spare)), true);
  return result;
}

// What the budget leaves for the host's arena, wherever the method runs; but enough to run it everywhere.
int64_t arena_limit(const Attempt& best, size_t method, int64_t budget) {
  int64_t left = budget;
  int64_t needed = kAlignment;
  for (const Need& need : best.needs) {
    if (need.method != method) continue;
    left = std::min(left, budget - (need.footprint.most() - need.footprint.arena));
    needed = std::max(needed, need.footprint.arena);
  }
  return std::max(left, needed);
}

// The pass knows nothing of views and scratch, so the real plans have the last word.
Attempt in_best_order(const std::vector<MethodSource>& sources, LoadOptions options) {
  options.orders_for_memory = true;
  Attempt ordered = attempt(sources, options);
  const auto is_reordered = [&](const auto& name) {
    return ordered.model->method(name).report().is_reordered;
  };
  if (std::ranges::none_of(ordered.model->method_names(), is_reordered)) return ordered;
  options.orders_for_memory = false;
  Attempt plain = attempt(sources, options);
  // With open sizes there are no plans, and the two differ only by chance.
  const bool is_known = plain.hungriest().footprint.why_more.empty();
  return is_known && plain.need() < ordered.need() ? std::move(plain) : std::move(ordered);
}

std::string size_text(int64_t bytes) {
  const bool is_small = bytes < 1 << 20;
  const double hundredths = std::ceil(static_cast<double>(bytes) / (is_small ? 0x1p10 : 0x1p20) * 100);
  return cat(hundredths / 100, is_small ? " KiB" : " MiB");
}

[[noreturn]] void fail_to_fit(const Attempt& best, int64_t budget) {
  const auto& [position, is_on_fallback, need] = best.hungriest();
  const std::string& name = best.model->method_names()[position];
  const Method& method = best.model->method(name);
  const int64_t weights = need.weights + need.whole_tables + need.device_weights;
  const int64_t work = need.arena + need.device_work;
  std::vector<std::string> shares;
  for (const auto& [what, bytes] : {std::pair("weights", weights),
                                    {"working memory", work},
                                    {"inputs and outputs", need.inputs + need.outputs},
                                    {"state", need.state},
                                    {"bookkeeping", need.bookkeeping}}) {
    if (bytes > 0) shares.push_back(cat(what, ' ', size_text(bytes)));
  }
  const std::string& path = method.facts().path;
  const std::string& peak = method.report().peak;
  fail(ErrorCode::out_of_memory, path, path.empty() ? "" : ": ", "a run of ", in_quotes(name),
       is_on_fallback ? " on its CPU fallback" : "", " needs ", need.why_more.empty() ? "" : "at least ",
       size_text(need.most()), ", but the budget is ", size_text(budget), " (", join(shares, ", "), ")",
       work > 0 && !peak.empty() ? "; " + peak : "", "; ",
       weights >= budget ? "quantise the weights" : "use smaller sizes or fewer threads, quantise the model",
       ", or raise the budget");
}

}  // namespace

BudgetedModel compile_within(int64_t budget, const std::vector<MethodSource>& sources, LoadOptions options) {
  options.reports_peak = true;
  Attempt best = in_best_order(sources, options);
  const auto cpu = std::ranges::find(options.backends, "cpu");
  const bool is_given = std::ranges::count(options.devices, "cpu", &backend::Backend::name) > 0;
  if (best.need() > budget && cpu != options.backends.end() && !is_given) {
    *cpu = "cpu:no_winograd";
    if (Attempt lean = in_best_order(sources, options); lean.need() < best.need()) best = std::move(lean);
  }
  if (best.need() > budget) fail_to_fit(best, budget);

  // The methods share one limit, which must let each of them run.
  int64_t limit = kAlignment;
  for (size_t i = 0; i < sources.size(); ++i) limit = std::max(limit, arena_limit(best, i, budget));
  for (size_t i = 0; i < sources.size(); ++i) {
    const std::string& why_more = best.needs[i].footprint.why_more;
    if (why_more.empty()) continue;
    log_message(
        LogLevel::warning,
        cat("the budget is not proved for ", in_quotes(sources[i].name), ", since ", why_more,
            "; a run that needs over ", size_text(limit), " of working memory on the host will fail, ",
            "and its inputs, outputs, state and any device's working memory come on top"));
  }
  return {std::move(best.model), limit};
}

}  // namespace sprat::compiler
