#include "compiler/model.h"

#include <algorithm>
#include <cmath>

#include "base/star_pattern.h"
#include "compiler/budget.h"
#include "compiler/cache.h"
#include "compiler/compile.h"
#include "compiler/pass_dump.h"
#include "compiler/samples.h"
#include "compiler/signatures.h"
#include "devices/named_backends.h"

namespace sprat::compiler {
namespace {

using Imported = std::variant<ir::Model, onnx::Undecided>;

// What every compile of one model has in common, the late ones too.
struct Target {
  std::vector<std::shared_ptr<const backend::Backend>> backends;
  CompileOptions options;
  std::string dump_folder;
  runtime::Settings settings;
  std::vector<std::pair<std::string, std::string>> compile_options;
};

class Compilation {
 public:
  Compilation(const Target& target, runtime::Profile* profile)
      : target_(target), options_(target.options), builder_(target.backends, options_) {
    options_.profile = profile;
    if (target.dump_folder.empty()) return;
    options_.after_pass = [dump = PassDump(target.dump_folder)](std::string_view pass,
                                                                const ir::Graph& graph) mutable {
      dump.write(pass, graph);
    };
  }

  Report add(const Method::Facts& facts, ir::Model model, const StateUse& state = {}) {
    return naming(facts.path, [&] {
      if (options_.after_pass) options_.after_pass("import", model.graph);
      return builder_.add_method(facts.name, std::move(model), state);
    });
  }

  // `path` is that of the only file, or empty.
  std::shared_ptr<const runtime::Program> finish(const std::string& path, ThreadPool& pool) {
    return naming(
        path, [&] { return std::move(builder_).finish(pool, target_.settings, target_.compile_options); });
  }

 private:
  template <class Work>
  static std::invoke_result_t<Work> naming(const std::string& path, const Work& work) {
    try {
      return work();
    } catch (const Error& error) {
      if (path.empty() || error.code() == ErrorCode::io) throw;
      throw error.within(path);
    }
  }

  const Target& target_;
  CompileOptions options_;
  ProgramBuilder builder_;
};

std::vector<std::string> checked_names(const std::vector<MethodSource>& sources) {
  if (sources.empty()) fail(ErrorCode::invalid_argument, "there is no model to load; give one or more");
  std::vector<std::string> names;
  for (const MethodSource& source : sources) {
    if (source.name.empty()) fail(ErrorCode::invalid_argument, "a method's name is empty; give it one");
    if (std::ranges::count(names, source.name) > 0) {
      fail(ErrorCode::invalid_argument, "two methods are called ", in_quotes(source.name), "; rename one");
    }
    names.push_back(source.name);
  }
  return names;
}

int threads_of(const runtime::Settings& settings) {
  settings.check();
  return settings.threads.value_or(0);
}

Target target_of(const LoadOptions& options) {
  Target target = {.backends = devices::backends_named(options.backends, options.devices),
                   .options = {.optimize = options.optimize,
                               .pass_runner = options.pass_runner,
                               .precision = options.precision,
                               .keeps_text = options.keeps_text,
                               .orders_for_memory = options.orders_for_memory,
                               .reports_peak = options.reports_peak},
                   .dump_folder = options.dump_passes,
                   .settings = options.settings};
  if (options.cpu_fallback) target.options.fallback = devices::backend_named("cpu");
  for (const auto& backend : target.backends)
    target.compile_options.emplace_back("backend", backend->stored_configuration());
  const partition::Placement& placement = options.placement;
  for (const partition::UserGroup& group : placement.groups) {
    std::vector<std::string> members;
    for (const partition::NodePattern& member : group.members) members.push_back(in_quotes(member.text));
    target.compile_options.emplace_back("group", join(members, ", "));
  }
  for (const auto& [nodes, backend] : placement.pins)
    target.compile_options.emplace_back("pin", cat(nodes.text, '=', backend));
  for (const auto& [nodes, backend] : placement.exclusions)
    target.compile_options.emplace_back("exclude", cat(nodes.text, '=', backend));
  if (placement.keep_small_parts) target.compile_options.emplace_back("keep_small_parts", "true");
  if (options.precision != backend::Precision::fp32)
    target.compile_options.emplace_back("precision",
                                        options.precision == backend::Precision::fp16 ? "fp16" : "bf16");
  for (const partition::NodePattern& nodes : placement.kept_in_fp32)
    target.compile_options.emplace_back("keep_fp32", nodes.text);
  if (options.cpu_fallback) target.compile_options.emplace_back("cpu_fallback", "true");
  return target;
}

onnx::KnownInputs known_inputs(const MethodSource& method) {
  return {
      .shapes = method.shapes, .constants = method.values, .taps = method.taps, .outputs = method.outputs};
}

void check_kept_outputs(const std::vector<MethodSource>& sources, const std::vector<Imported>& imports) {
  std::vector<std::string_view> names;
  for (const Imported& imported : imports) {
    if (const auto* model = std::get_if<ir::Model>(&imported)) {
      for (const ir::Port& port : model->outputs) names.push_back(port.name);
    } else {
      for (const auto& output : std::get<onnx::Undecided>(imported).outputs)
        names.push_back(output.port.name);
    }
  }
  for (const MethodSource& method : sources) {
    for (const std::string& pattern : method.outputs) {
      if (std::ranges::any_of(names, [&](auto name) { return star_matches(pattern, name).has_value(); }))
        continue;
      fail(ErrorCode::invalid_argument, "there is no output ", in_quotes(pattern),
           " to keep; sprat inspect lists the outputs");
    }
  }
}

std::string explain_lateness(const onnx::Undecided& undecided, const Method::Facts& facts) {
  const bool needs_value = !undecided.values_needed.empty();
  for (const onnx::Declaration& input : undecided.inputs) {
    if (!input.port.form.starts_with("sequence") && !input.port.form.starts_with("optional")) continue;
    return cat(facts.path, facts.path.empty() ? "" : ": ", "its input ", in_quotes(input.port.name),
               " is of the type ", input.port.form, ", so it cannot be compiled ahead of a run; ",
               "export it with tensors for inputs, or run it from Python");
  }
  const std::string_view what = needs_value ? "value" : "shape";
  return cat(facts.path, facts.path.empty() ? "" : ": ", "its graph depends on the ", what, " of the input ",
             in_quotes(undecided.first_needed()), ", so it cannot be compiled ahead of a run; fix that ",
             what, " when you compile it");
}

std::vector<StateUse> state_uses(const std::vector<MethodSource>& sources,
                                 const std::vector<Imported>& imports,
                                 const std::vector<Method::Facts>& facts) {
  std::vector<TiedModel> models;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (const auto* undecided = std::get_if<onnx::Undecided>(&imports[i]))
      fail(ErrorCode::unsupported, explain_lateness(*undecided, facts[i]), ", as a model with state must");
    models.push_back({sources[i].name, &std::get<ir::Model>(imports[i]), sources[i].ties});
  }
  return resolve_ties(models);
}

void check_extras(const std::vector<MethodSource>& sources, const LoadOptions& options) {
  if (options.max_memory < 0)
    fail(ErrorCode::invalid_argument, "max_memory is ", options.max_memory,
         "; give bytes, or 0 for no budget");
  const double tolerance = options.self_test_tolerance;
  if (!std::isfinite(tolerance) || tolerance < 0)
    fail(ErrorCode::invalid_argument, "the self-test's tolerance is ", tolerance, "; give one such as 0.01");
  const auto has_sample = [](const MethodSource& method) { return !method.sample.empty(); };
  if (!options.self_test && (tolerance > 0 || std::ranges::any_of(sources, has_sample)))
    fail(ErrorCode::invalid_argument,
         "a self-test has inputs or a tolerance, but is not asked for; ask for it");
}

std::vector<MethodSource> only_method(onnx::Source source) {
  std::vector<MethodSource> sources(1);
  sources[0].source = std::move(source);
  return sources;
}

}  // namespace

Model::Model(onnx::Source source, const LoadOptions& options)
    : Model(only_method(std::move(source)), options) {}

Model::Model(std::vector<MethodSource> sources, const LoadOptions& options)
    : pool_(threads_of(options.settings)), names_(checked_names(sources)), methods_(sources.size()) {
  check_extras(sources, options);
  if (options.max_memory > 0 || options.self_test) {
    compile_with_checks(sources, options);
  } else {
    compile_methods(std::move(sources), options);
  }
}

void Model::compile_with_checks(const std::vector<MethodSource>& sources, const LoadOptions& options) {
  const std::vector<MethodSource> bare = without_samples(sources);
  LoadOptions plain = options;
  plain.cache_folder.clear();
  plain.max_memory = 0;
  plain.self_test = false;
  plain.self_test_tolerance = 0;
  const BudgetedModel made = options.max_memory > 0 ? compile_within(options.max_memory, bare, plain)
                                                    : BudgetedModel{std::make_unique<Model>(bare, plain)};

  runtime::ProgramSpec spec = made.model->program()->spec();
  if (options.max_memory > 0) {
    const int64_t own_limit = spec.settings.memory_limit.value_or(0);
    spec.settings.memory_limit = own_limit > 0 ? std::min(own_limit, made.memory_limit) : made.memory_limit;
    spec.compile_options.emplace_back("max_memory", cat(options.max_memory));
  }
  if (options.self_test) attach_samples(spec, make_samples(sources, options), pool_);
  program_ = std::make_shared<const runtime::Program>(std::move(spec));
  for (size_t i = 0; i < methods_.size(); ++i) {
    const Method& method = made.model->method(names_[i]);
    methods_[i] = std::make_unique<Method>(method.facts(), CompiledMethod{program_, method.report()}, pool_);
  }
}

void Model::compile_methods(std::vector<MethodSource> sources, const LoadOptions& options) {
  runtime::Profile::Stopwatch stopwatch(options.profile);
  const auto target = std::make_shared<Target>(target_of(options));
  stopwatch.lap("devices");

  std::optional<CacheEntry> cached;
  if (!options.cache_folder.empty() && options.dump_passes.empty()) {
    program_ = cached.emplace(sources, options, target->compile_options).load();
    if (program_) {
      for (size_t i = 0; i < sources.size(); ++i) {
        methods_[i] = std::make_unique<Method>(Method::Facts{names_[i], sources[i].source.path},
                                               CompiledMethod{program_}, pool_);
      }
      return;
    }
    stopwatch.lap("cache");
  }

  std::vector<Tie> ties;
  for (const MethodSource& method : sources) ties.insert(ties.end(), method.ties.begin(), method.ties.end());
  std::vector<Imported> imports;
  std::vector<Method::Facts> facts;
  std::vector<std::string> node_names;
  for (const MethodSource& method : sources) {
    const auto take_facts = [&](auto& imported) {
      facts.push_back({method.name, method.source.path, std::move(imported.operator_counts)});
      std::ranges::move(imported.node_names, std::back_inserter(node_names));
    };
    onnx::KnownInputs known = known_inputs(method);
    known.is_state = [&ties](std::string_view input) { return may_be_tied(ties, input); };
    std::visit(take_facts, imports.emplace_back(onnx::import_model(method.source, known)));
  }
  check_kept_outputs(sources, imports);
  const std::vector<StateUse> state =
      ties.empty() ? std::vector<StateUse>(sources.size()) : state_uses(sources, imports, facts);
  stopwatch.lap("import");
  target->options.wishes = partition::Wishes(options.placement, std::exchange(node_names, {}),
                                             target->backends, options.precision);

  Compilation compilation(*target, options.profile);
  std::vector<Report> reports(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (auto* model = std::get_if<ir::Model>(&imports[i])) {
      sources[i] = {};
      reports[i] = compilation.add(facts[i], std::move(*model), state[i]);
      continue;
    }
    const auto compile_late = [this, target, known = facts[i]](ir::Model model) {
      Compilation late(*target, nullptr);
      Report report = late.add(known, std::move(model));
      return CompiledMethod{late.finish(known.path, pool_), std::move(report)};
    };
    Method::LateSource late = {onnx::with_data_mapped(sources[i].source), known_inputs(sources[i]),
                               compile_late};
    why_late_ = explain_lateness(std::get<onnx::Undecided>(imports[i]), facts[i]);
    methods_[i] = std::make_unique<Method>(facts[i], signature_of(std::get<onnx::Undecided>(imports[i])),
                                           std::move(late), pool_);
  }

  program_ = compilation.finish(facts.size() == 1 ? facts[0].path : "", pool_);
  for (size_t i = 0; i < methods_.size(); ++i) {
    if (methods_[i]) continue;
    methods_[i] =
        std::make_unique<Method>(std::move(facts[i]), CompiledMethod{program_, std::move(reports[i])}, pool_);
  }
  if (!cached || !why_late_.empty()) return;
  runtime::Profile::Stopwatch storing(options.profile);
  cached->store(*program_);
  storing.lap("cache");
}

Model::Model(std::shared_ptr<const runtime::Program> program, const std::string& path)
    : pool_(threads_of(program->spec().settings)), program_(std::move(program)) {
  for (const runtime::Method& method : program_->spec().methods) {
    names_.push_back(method.name);
    methods_.push_back(
        std::make_unique<Method>(Method::Facts{method.name, path}, CompiledMethod{program_}, pool_));
  }
}

std::shared_ptr<const runtime::Program> Model::program() const {
  if (!why_late_.empty()) fail(ErrorCode::unsupported, why_late_);
  return program_;
}

void Model::trim() const {
  for (const std::unique_ptr<Method>& method : methods_) method->trim();
}

Method& Model::method(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) runtime::fail_on_method(name, names_);
  return *methods_[found - names_.begin()];
}

}  // namespace sprat::compiler
