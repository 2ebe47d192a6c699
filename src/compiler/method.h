// One method of a loaded model.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backend/statistics.h"
#include "compiler/footprint.h"
#include "compiler/report.h"
#include "onnx/import.h"
#include "runtime/output_sink.h"
#include "runtime/state.h"
#include "runtime/survey.h"

namespace sprat::compiler {

struct CompiledMethod {
  std::shared_ptr<const runtime::Program> program;
  Report report;
};

struct Description {
  std::map<std::string, int64_t> operator_counts;
  /// As they are stored, for all the methods of its program together.
  int64_t weight_bytes = 0;
  Report report;
  runtime::Survey survey;
  Footprint footprint;
};

/// Most are compiled at once. One whose graph depends on the value or shape of an input is compiled by the
/// first run with that value. Every function is safe from any thread.
class Method {
 public:
  /// How many such late programs are kept. Each has its own packed weights.
  static constexpr size_t kMaxVariants = 8;

  struct Facts {
    std::string name;
    /// Of its file, for errors; may be empty.
    std::string path;
    std::map<std::string, int64_t> operator_counts;
  };

  /// What a method that compiles late keeps for that.
  struct LateSource {
    onnx::Source source;
    onnx::KnownInputs known;
    std::function<CompiledMethod(ir::Model)> compile;
  };

  /// The pool outlives it.
  Method(Facts facts, CompiledMethod compiled, ThreadPool& pool);
  Method(Facts facts, runtime::Signature signature, LateSource late, ThreadPool& pool);
  ~Method();

  const runtime::Signature& signature() const { return signature_; }
  const Facts& facts() const { return facts_; }
  /// Not for a method that compiles late.
  const Report& report() const;
  /// How often it has been compiled.
  int64_t compile_count() const;

  /// See Session::run.
  void run(std::span<const runtime::Feed> feeds, runtime::OutputSink& outputs,
           runtime::Profile* profile = nullptr, runtime::State* state = nullptr);

  /// Those of the run that ended last.
  backend::Statistics statistics() const;

  /// Frees the working memory of the sessions that are idle.
  void trim();

  // For a method that compiles late, these two speak of the latest run's program. Before the first, there
  // are no steps to describe, and text() throws invalid_argument.

  /// `shapes` has those of any of the inputs, by name.
  Description describe(const std::map<std::string, ir::Ints>& shapes) const;
  /// The graph after the passes, without the weights' elements.
  std::string text() const;

 private:
  struct Variant;

  std::shared_ptr<Variant> find_variant(std::span<const runtime::Feed> feeds);
  std::shared_ptr<Variant> specialise(const LateSource& late, std::span<const runtime::Feed> feeds);
  std::shared_ptr<const Variant> latest() const;

  Facts facts_;
  ThreadPool& pool_;
  runtime::Signature signature_;
  std::optional<LateSource> late_;

  /// The process that is compiling late, or 0, so that threads do not compile one variant twice. The child of
  /// a fork does not wait for its parent.
  std::atomic<int> compiler_process_ = 0;
  /// Guards the members below, which change only in a method that compiles late.
  mutable std::mutex mutex_;
  /// The most recently used first.
  std::vector<std::shared_ptr<Variant>> variants_;
  int64_t compile_count_ = 0;
};

}  // namespace sprat::compiler
