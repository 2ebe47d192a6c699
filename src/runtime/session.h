// Running a program.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/statistics.h"
#include "runtime/output_sink.h"
#include "runtime/profile.h"
#include "runtime/program.h"
#include "runtime/state.h"

namespace sprat::runtime {

/// What serves one run at a time of one method: its arena, and its plans for the sizes that it met last.
/// Threads that run at once need one each, and may share the program and the pool.
class Session {
 public:
  /// The pool outlives the session.
  Session(std::shared_ptr<const Program> program, ThreadPool& pool, std::string_view method = kMainMethod);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Takes the inputs in the signature's order, and reads them in place. With sizes that it has met lately
  /// and no profile, it allocates nothing. After an error the outputs hold nothing of use, and the session
  /// is as good as before. `on_device` is empty, or has for each input its memory if it lies on a device.
  /// A method that has state needs `state`, which changes only if the run succeeds.
  void run(std::span<const host::ConstArray> inputs, OutputSink& outputs, Profile* profile = nullptr,
           std::span<const std::shared_ptr<backend::DeviceMemory>> on_device = {}, State* state = nullptr);

  /// The same, into new tensors.
  std::vector<ir::Tensor> run(const std::vector<ir::Tensor>& inputs);

  /// Those of the last run.
  const backend::Statistics& statistics() const;
  int64_t arena_bytes() const;
  /// In place of the program's Settings::memory_limit. A run that needs more throws out_of_memory.
  void limit_memory(int64_t bytes);
  /// Frees the arena and the plans. The next run makes them again.
  void trim();

 private:
  struct Inner;
  std::unique_ptr<Inner> inner_;
};

}  // namespace sprat::runtime
