// One suite of cases for every back end: each is a graph whose results must match the reference's.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "backends/under_test.h"
#include "runtime/session.h"

namespace sprat::testing {

/// A float may be off by Case::tolerance times...
enum class Match {
  largest,      ///< the largest in its tensor, as befits sums.
  each,         ///< itself.
  each_or_one,  ///< itself or 1, whichever is larger.
  bits,         ///< nothing: even the sign of zero must match.
};

struct Case {
  std::string text;
  Match match = Match::largest;
  double tolerance = 2e-5;
  /// The first inputs. The others are random.
  std::vector<ir::Tensor> inputs;
  /// Multiplies the first input, if that is random.
  float scale = 1;
  /// The symbols' values in each of several runs of one session.
  std::vector<ir::Ints> runs = {ir::Ints{}};
  /// For the rare operators and types that need no kernel.
  bool may_use_plain_loops = false;
  /// For what a GPU leaves to the next back end, though the CPU has a kernel.
  bool may_leave_gpu = false;
  /// It magnifies roundings, as a comparison or a long recurrence does, so an NPU's 16 bits cannot pass it.
  bool needs_fp32 = false;
  /// For a graph that reaches its kernels only through the passes.
  bool reloads_rewritten = false;
};

/// For `backend` alone, or a GPU with the reference behind it.
std::shared_ptr<const runtime::Program> compile_for(const backend::Backend& backend, ir::Graph graph,
                                                    ThreadPool& pool, bool optimize = true);

/// An element that the run never writes comes out as NaN.
std::vector<ir::Tensor> run_on(runtime::Session& session, const std::vector<ir::Tensor>& inputs,
                               runtime::Profile* profile = nullptr);

inline void PrintTo(const NamedBackend& backend, std::ostream* stream) { *stream << backend.name; }

class EveryBackend : public ::testing::TestWithParam<NamedBackend> {
 protected:
  /// Expects the reference's results, with and without the passes, and the same bits on any number of
  /// threads and after a save and a load.
  void check(const Case& test);
  /// The message of the invalid_input error that a run throws.
  std::string run_error(const std::string& text, const std::vector<ir::Tensor>& inputs);

 private:
  int cases_ = 0;
  int failures_ = 0;
};

inline ir::Ints matrices(ir::Ints batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

/// Float32 elements, `values` over and over.
ir::Tensor repeating(ir::Ints shape, const std::vector<float>& values);
/// Random float32 elements, of which every `period`th is the next of `values`.
ir::Tensor sprinkled(ir::Ints shape, int64_t period, const std::vector<float>& values);

}  // namespace sprat::testing
