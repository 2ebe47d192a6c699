#include "compiler/model.h"

#include <algorithm>

#include "compiler/compile.h"
#include "compiler/named_backends.h"
#include "compiler/pass_dump.h"
#include "compiler/signatures.h"

namespace sprat::compiler {
namespace {

using Imported = std::variant<ir::Model, onnx::Undecided>;

// What every compile of one model has in common, the late ones too.
struct Target {
  std::vector<std::shared_ptr<const backend::Backend>> backends;
  partition::Wishes wishes;
  std::string dump_folder;
};

class Compilation {
 public:
  explicit Compilation(const Target& target)
      : options_{.wishes = target.wishes}, builder_(target.backends, options_) {
    if (target.dump_folder.empty()) return;
    options_.after_pass = [dump = PassDump(target.dump_folder)](std::string_view pass,
                                                                const ir::Graph& graph) mutable {
      dump.write(pass, graph);
    };
  }

  Report add(const Method::Facts& facts, ir::Model model) {
    return naming(facts.path, [&] {
      if (options_.after_pass) options_.after_pass("import", model.graph);
      return builder_.add_method(facts.name, std::move(model));
    });
  }

  // `path` is that of the only file, or empty.
  std::shared_ptr<const runtime::Program> finish(const std::string& path, ThreadPool& pool) {
    return naming(path, [&] { return std::move(builder_).finish(pool); });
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

std::vector<MethodSource> only_method(onnx::Source source) {
  std::vector<MethodSource> sources(1);
  sources[0].source = std::move(source);
  return sources;
}

}  // namespace

Model::Model(onnx::Source source, const LoadOptions& options)
    : Model(only_method(std::move(source)), options) {}

Model::Model(std::vector<MethodSource> sources, const LoadOptions& options)
    : pool_(options.threads), names_(checked_names(sources)), methods_(sources.size()) {
  const auto target =
      std::make_shared<Target>(Target{backends_named(options.backends), {}, options.dump_passes});

  std::vector<Imported> imports;
  std::vector<Method::Facts> facts;
  std::vector<std::string> node_names;
  for (const auto& [name, source, shapes] : sources) {
    const auto take_facts = [&, &name = name, &path = source.path](auto& imported) {
      facts.push_back({name, path, std::move(imported.operator_counts)});
      std::ranges::move(imported.node_names, std::back_inserter(node_names));
    };
    std::visit(take_facts, imports.emplace_back(onnx::import_model(source, {.shapes = shapes})));
  }
  target->wishes = partition::Wishes(options.placement, std::exchange(node_names, {}), target->backends);

  Compilation compilation(*target);
  std::vector<Report> reports(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (auto* model = std::get_if<ir::Model>(&imports[i])) {
      sources[i] = {};
      reports[i] = compilation.add(facts[i], std::move(*model));
      continue;
    }
    const auto compile_late = [this, target, known = facts[i]](ir::Model model) {
      Compilation late(*target);
      Report report = late.add(known, std::move(model));
      return CompiledMethod{late.finish(known.path, pool_), std::move(report)};
    };
    Method::LateSource late = {std::move(sources[i].source), {.shapes = sources[i].shapes}, compile_late};
    methods_[i] = std::make_unique<Method>(facts[i], signature_of(std::get<onnx::Undecided>(imports[i])),
                                           std::move(late), pool_);
  }

  const auto program = compilation.finish(facts.size() == 1 ? facts[0].path : "", pool_);
  for (size_t i = 0; i < methods_.size(); ++i) {
    if (methods_[i]) continue;
    methods_[i] =
        std::make_unique<Method>(std::move(facts[i]), CompiledMethod{program, std::move(reports[i])}, pool_);
  }
}

Method& Model::method(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) runtime::fail_on_method(name, names_);
  return *methods_[found - names_.begin()];
}

}  // namespace sprat::compiler
