// Tensors that last from run to run, such as a decoder's keys and values.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/output_sink.h"
#include "runtime/pages.h"
#include "runtime/program.h"

namespace sprat::runtime {

/// The tensors that these methods read or write, each once. Throws invalid_argument if they disagree on one.
std::vector<StateTensor> state_tensors(std::span<const Method> methods);

/// One value of each of a program's state tensors, for all its methods. It serves one call at a time, and
/// refuses a second. A call that fails leaves it as it was. Names and shapes are the model's own.
class State {
 public:
  /// Throws invalid_argument if the program has no state. It does not keep the program alive.
  explicit State(const std::shared_ptr<const Program>& program);

  const std::vector<TensorSpec>& tensors() const { return signature_.inputs(); }

  /// Makes every tensor blank, as at first, and frees its memory. A run reads a blank one as zeros, whose
  /// dynamic sizes are 0 unless another input has them too.
  void reset();
  /// Copies a tensor to output 0 of the sink.
  void read(std::string_view name, OutputSink& sink);
  void write(std::string_view name, const host::ConstArray& array);

  // The rest is for the runtime.

  /// A tensor as it is stored.
  struct Cell {
    size_t axis = 0;
    bool is_blank = true;
    std::array<int64_t, ir::kMaxRank> shape{};
    Pages elements;
    /// Gets a new value that does not begin with the old one, which must outlast a run that fails.
    Pages spare;
    /// In a run, how many bytes of `elements` are in use. Those beyond are free for a concat to fill.
    int64_t filled = 0;
  };

  class Claim {
   public:
    /// Does nothing for null.
    explicit Claim(State* state);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    State* state_;
  };

  bool belongs_to(const std::shared_ptr<const Program>& program) const;
  Cell& cell(std::string_view name) { return cells_[signature_.position_of(name)]; }

 private:
  size_t position_of(std::string_view name) const;

  std::weak_ptr<const Program> program_;
  Signature signature_;
  std::vector<Cell> cells_;
  std::atomic<bool> is_claimed_ = false;
};

/// From the order in which a state tensor's sizes are stored to the model's own.
template <class Sizes>
void restore_order(Sizes& sizes, size_t axis) {
  for (size_t i = 0; i < axis; ++i) std::swap(sizes[i], sizes[i + 1]);
}

}  // namespace sprat::runtime
