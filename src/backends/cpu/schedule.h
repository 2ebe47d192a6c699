// A part with its sizes known: a flat list of calls, and the buffers that they touch.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backend/arena_plan.h"
#include "backend/backend.h"
#include "backends/cpu/view.h"

namespace sprat::cpu {

/// What a call gets when it runs.
class Frame {
 public:
  Frame(std::byte* const* operands, ThreadPool& pool) : operands_(operands), pool_(pool) {}

  /// The first element of the call's `index`th view; null if that is absent.
  template <class T = float>
  T* at(int64_t index) const {
    return reinterpret_cast<T*>(operands_[index]);
  }
  ThreadPool& pool() const { return pool_; }
  /// With the views from the `first`th on.
  Frame from(int64_t first) const { return {operands_ + first, pool_}; }

 private:
  std::byte* const* operands_;
  ThreadPool& pool_;
};

using Call = std::function<void(const Frame&)>;

class Schedule {
 public:
  // Each gives a buffer's number.
  int64_t add_input(int64_t index);
  int64_t add_constant(const std::byte* data);
  int64_t add_temporary(int64_t bytes);

  /// If `view` is the whole of a temporary, makes the caller's output take that one's place.
  bool redirect_to_output(const View& view, int64_t index);

  /// A temporary is alive from the first call that names it to the last. `weight_bytes` are those of the
  /// packed weights that it reads besides.
  void add_call(backend::StepInfo info, std::span<const View> operands, Call call, int64_t weight_bytes);
  /// Says that the calls so far which name this buffer have written it.
  void mark_written(int64_t buffer) { buffers_[buffer].written_before = next_.calls; }

  /// How much had been added.
  struct Mark {
    size_t buffers = 0;
    size_t calls = 0;
    bool operator==(const Mark&) const = default;
  };
  Mark mark() const { return next_; }
  /// What is added from now on takes the place of what was added from `mark` on. Each call must name the
  /// buffers that it named before, or else deviates() is true.
  void rewind(Mark mark) { next_ = mark; }
  bool deviates() const { return deviates_; }
  /// Undoes each redirect_to_output.
  void restore_temporaries();

  /// Plans the workspace, once all calls are in.
  void finish();

  int64_t workspace_bytes() const { return workspace_bytes_; }
  std::vector<backend::StepInfo> steps() const { return infos_; }
  std::vector<backend::StepFlow> flows() const;
  void run(const backend::RunArguments& arguments);

 private:
  enum class Home : uint8_t { input, constant, workspace };

  struct Buffer {
    Home home = Home::workspace;
    /// The input's index, or the offset in the workspace.
    int64_t place = 0;
    /// The output whose place a temporary takes, if any.
    std::optional<int64_t> output;
    const std::byte* constant = nullptr;
    backend::Lifetime lifetime;
    /// The cache lines that it has in the workspace.
    int64_t planned_lines = -1;
    /// See mark_written.
    size_t written_before = 0;
  };

  struct Operand {
    int64_t buffer;
    int64_t byte_offset;
    /// Of its distinct elements.
    int64_t bytes;
  };

  static Operand operand_for(const View& view);
  int64_t add(Buffer buffer);
  std::span<const Operand> operands_of(size_t call) const;
  std::byte* locate(const Operand& operand, const backend::RunArguments& arguments) const;

  std::vector<Buffer> buffers_;
  std::vector<Call> calls_;
  std::vector<backend::StepInfo> infos_;
  std::vector<int64_t> weight_bytes_;
  // The operands of all calls, end to end, and where each call's start.
  std::vector<Operand> operands_;
  std::vector<int64_t> first_operands_;
  std::vector<std::byte*> addresses_;
  int64_t workspace_bytes_ = 0;
  Mark next_;
  bool deviates_ = false;
};

}  // namespace sprat::cpu
