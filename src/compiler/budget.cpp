#include "compiler/budget.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"

namespace sprat::compiler {
namespace {

struct Attempt {
  std::unique_ptr<Model> model;
  /// By method.
  std::vector<Footprint> footprints;

  size_t hungriest() const {
    return std::ranges::max_element(footprints, {}, &Footprint::most) - footprints.begin();
  }
  int64_t need() const { return footprints[hungriest()].most(); }
};

Attempt attempt(const std::vector<MethodSource>& sources, const LoadOptions& options) {
  Attempt result = {std::make_unique<Model>(sources, options)};
  const std::shared_ptr<const runtime::Program> program = result.model->program();
  for (const runtime::Method& method : program->spec().methods)
    result.footprints.push_back(footprint_of(*program, method, {}, result.model->threads()));
  return result;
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
  const bool is_known = plain.footprints[plain.hungriest()].why_more.empty();
  return is_known && plain.need() < ordered.need() ? std::move(plain) : std::move(ordered);
}

std::string size_text(int64_t bytes) {
  const bool is_small = bytes < 1 << 20;
  const double hundredths = std::ceil(static_cast<double>(bytes) / (is_small ? 0x1p10 : 0x1p20) * 100);
  return cat(hundredths / 100, is_small ? " KiB" : " MiB");
}

[[noreturn]] void fail_to_fit(const Attempt& best, int64_t budget) {
  const Footprint& need = best.footprints[best.hungriest()];
  const std::string& name = best.model->method_names()[best.hungriest()];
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
  fail(ErrorCode::out_of_memory, path, path.empty() ? "" : ": ", "a run of ", in_quotes(name), " needs ",
       need.why_more.empty() ? "" : "at least ", size_text(need.most()), ", but the budget is ",
       size_text(budget), " (", join(shares, ", "), ")", work > 0 && !peak.empty() ? "; " + peak : "", "; ",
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
  for (const Footprint& need : best.footprints)
    limit = std::max(limit, budget - (need.most() - need.arena - need.device_work));
  for (size_t i = 0; i < sources.size(); ++i) {
    if (best.footprints[i].why_more.empty()) continue;
    log_message(LogLevel::warning,
                cat("the budget is not proved for ", in_quotes(sources[i].name), ", since ",
                    best.footprints[i].why_more, "; a run that needs over ", size_text(limit),
                    " of working memory will fail, and its inputs, outputs and state come on top"));
  }
  return {std::move(best.model), limit};
}

}  // namespace sprat::compiler
