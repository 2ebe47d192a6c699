// ONNX models, loaded as the methods of one program: what the Python package and applications hold.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/method.h"
#include "compiler/ties.h"
#include "format/self_test.h"
#include "partition/placement.h"
#include "passes/pipeline.h"

namespace sprat::compiler {

struct LoadOptions {
  runtime::Settings settings;
  /// In order of preference; see backend::Configuration.
  std::vector<std::string> backends = {"cpu"};
  /// Each stands in for the entry of `backends` that is just its name.
  std::vector<std::shared_ptr<const backend::Backend>> devices;
  partition::Placement placement;
  backend::Precision precision = backend::Precision::fp32;
  /// Its binary carries CPU code for the parts of the other back ends too.
  bool cpu_fallback = false;
  /// Keeps compiled programs there, and loads them when the same sources come again. Empty for no cache.
  std::string cache_folder;
  /// Beyond this, the programs that were used least lately go.
  int64_t cache_bytes = int64_t{4} << 30;
  /// Gets the phases of the compile.
  runtime::Profile* profile = nullptr;
  /// A folder that gets the graph after every pass, or empty.
  std::string dump_passes;
  /// Otherwise Method::text is empty.
  bool keeps_text = false;
  /// See CompileOptions. A cache knows nothing of these two, so use none with them.
  bool optimize = true;
  passes::PassRunner pass_runner;
  /// See CompileOptions. A budget sets them.
  bool orders_for_memory = false;
  bool reports_peak = false;

  // With a budget or a self-test no method may compile late, and the cache is not used.
  /// The most bytes that a run may need, or 0 for any: see compile_within.
  int64_t max_memory = 0;
  /// The program carries samples, and must pass them here. The tolerance is relative; 0 suits the precision.
  bool self_test = false;
  double self_test_tolerance = 0;
};

struct MethodSource {
  std::string name = std::string(runtime::kMainMethod);
  onnx::Source source;
  /// Fixes the shapes of any of its inputs.
  std::map<std::string, ir::Ints> shapes;
  /// Fixes the values of any of its inputs, which then are inputs no longer.
  std::map<std::string, ir::Tensor> values;
  onnx::Taps taps;
  /// These outputs become state, and so do their inputs in every method.
  std::vector<Tie> ties;
  /// Patterns for the outputs to keep, or empty for all. Each must match one in some method.
  std::vector<std::string> outputs;
  /// For the self-test, the values of any of its inputs.
  std::map<std::string, ir::Tensor> sample;
};

/// Its methods share one thread pool, one context on each back end, and their equal weights. Safe from any
/// thread.
class Model {
 public:
  /// It lets go of each source once the weights are packed, unless that method must compile late.
  explicit Model(std::vector<MethodSource> sources, const LoadOptions& options = {});
  explicit Model(onnx::Source source, const LoadOptions& options = {});

  /// From a context binary.
  Model(std::shared_ptr<const runtime::Program> program, const std::string& path);

  /// That of all its methods. If one compiles late, it throws unsupported and names the input to fix.
  std::shared_ptr<const runtime::Program> program() const;
  bool compiles_late() const { return !why_late_.empty(); }
  /// Frees the working memory of the sessions that are idle.
  void trim() const;

  const std::vector<std::string>& method_names() const { return names_; }
  /// Throws invalid_argument, with the names that there are.
  Method& method(std::string_view name = runtime::kMainMethod) const;
  int threads() const { return pool_.threads(); }
  /// See format::self_test.
  double self_test() { return format::self_test(*program(), pool_); }

 private:
  void compile_methods(std::vector<MethodSource> sources, const LoadOptions& options);
  void compile_with_checks(const std::vector<MethodSource>& sources, const LoadOptions& options);

  ThreadPool pool_;
  std::vector<std::string> names_;
  std::vector<std::unique_ptr<Method>> methods_;
  std::shared_ptr<const runtime::Program> program_;
  /// Empty unless a method compiles late.
  std::string why_late_;
};

}  // namespace sprat::compiler
