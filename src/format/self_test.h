// The samples that a binary carries, and their check on the device. What is close enough was decided by the
// compiler, and is stored with them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/program.h"
#include "runtime/state.h"

namespace sprat::format {

/// An element may be off by `absolute` plus `relative` of its own size, and `strays` of them by any amount.
struct Expected {
  ir::Tensor tensor;
  float absolute = 0;
  float relative = 0;
  int64_t strays = 0;
};

/// One run. Samples run in order, on one state.
struct Sample {
  size_t method = 0;
  bool resets_state = false;
  std::vector<ir::Tensor> inputs;
  /// The method's outputs, and then the state that it writes.
  std::vector<Expected> results;
};

std::vector<std::byte> write_samples(std::span<const Sample> samples);
/// Throws damaged_binary or other_version unless they are samples of these methods.
std::vector<Sample> read_samples(std::span<const std::byte> bytes, std::span<const runtime::Method> methods);

/// Runs samples with a state of its own, and the same random numbers each time.
class SampleRunner {
 public:
  /// The pool outlives it.
  SampleRunner(const runtime::Program& program, ThreadPool& pool);

  /// In the order of Sample::results.
  std::vector<ir::Tensor> run(const Sample& sample);

 private:
  std::shared_ptr<const runtime::Program> program_;
  ThreadPool& pool_;
  std::optional<runtime::State> state_;
};

/// Gives the largest error, as a share of what is allowed. Throws self_test_failed, with `way_out` at its
/// end; or with `way_out_of_size`, if that is given and a result has another size.
double check_samples(const runtime::Program& program, ThreadPool& pool, std::span<const Sample> samples,
                     std::string_view way_out, std::string_view way_out_of_size = {});

/// The same for the program's own samples. Throws invalid_argument if it has none.
double self_test(const runtime::Program& program, ThreadPool& pool);

}  // namespace sprat::format
