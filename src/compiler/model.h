// An ONNX model, loaded: what the Python package and applications hold.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnx/import.h"
#include "runtime/output_sink.h"
#include "runtime/survey.h"

namespace sprat::compiler {

struct LoadOptions {
  /// 0 means all that are available.
  int threads = 0;
  /// In order of preference.
  std::vector<std::string> backends = {"cpu"};
  /// A folder that gets the graph after every pass, or empty.
  std::string dump_passes;
};

struct Description {
  std::map<std::string, int64_t> operator_counts;
  /// Of the constants that the back ends were given.
  int64_t weight_bytes = 0;
  runtime::Survey survey;
};

/// Most models are compiled at once. One whose graph depends on the value or rank of an input is compiled
/// by the first run with that value. Every method is safe from any thread.
class Model {
 public:
  /// How many such late programs are kept. Each has its own packed weights.
  static constexpr size_t kMaxVariants = 8;

  /// It lets go of the source once the weights are packed, unless it must compile late.
  explicit Model(onnx::Source source, const LoadOptions& options = {});
  ~Model();

  const runtime::Signature& signature() const { return signature_; }
  int threads() const { return pool_.threads(); }
  /// How often it has been compiled.
  int64_t compile_count() const;

  /// See Session::run.
  void run(std::span<const runtime::Feed> feeds, runtime::OutputSink& outputs,
           runtime::Profile* profile = nullptr);

  // For a model that compiles late, these two speak of the latest run's program. Before the first, there
  // are no steps to describe, and text() throws invalid_argument.

  /// `shapes` has those of any of the inputs, by name.
  Description describe(const std::map<std::string, ir::Ints>& shapes) const;
  /// The graph as the back ends got it, without the weights' elements.
  std::string text() const;

 private:
  struct Variant;

  std::shared_ptr<Variant> build(ir::Model model, onnx::KnownInputs known);
  std::shared_ptr<Variant> find_variant(std::span<const runtime::Feed> feeds);
  std::shared_ptr<Variant> specialise(std::span<const runtime::Feed> feeds);
  std::shared_ptr<const Variant> latest() const;

  std::string path_;
  std::string dump_folder_;
  std::vector<const backend::Backend*> backends_;
  ThreadPool pool_;
  runtime::Signature signature_;
  std::map<std::string, int64_t> operator_counts_;
  /// Only for a model that compiles late.
  std::optional<onnx::Source> source_;

  /// Held while compiling late, so that threads do not compile one variant twice.
  std::mutex compiling_;
  /// Guards the members below, which change only in a model that compiles late.
  mutable std::mutex mutex_;
  /// The most recently used first.
  std::vector<std::shared_ptr<Variant>> variants_;
  int64_t compile_count_ = 0;
};

}  // namespace sprat::compiler
