// Works out BoundPart::flows from the buffers that each step touches.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "backend/backend.h"

namespace sprat::backend {

class FlowTracer {
 public:
  struct Buffer {
    /// Its position among the part's inputs or outputs, if it is one.
    std::optional<size_t> input;
    std::optional<size_t> output;
    /// Whether it takes working memory, from the first step that touches it to the last.
    bool is_temporary = false;
    /// No step counts more of it than this.
    int64_t bytes = INT64_MAX;
  };

  FlowTracer(size_t steps, const std::vector<Buffer>& buffers);

  // In running order. `buffer` is a position in `buffers`.
  void read(size_t step, size_t buffer, int64_t bytes);
  void write(size_t step, size_t buffer, int64_t bytes);

  std::vector<StepFlow> finish() &&;

 private:
  struct Touch {
    int64_t read_bytes = 0;
    int64_t written_bytes = 0;
  };
  struct Use {
    Buffer buffer;
    std::vector<size_t> writers;
    /// By step.
    std::map<size_t, Touch> touches;
  };

  std::vector<StepFlow> flows_;
  std::vector<Use> uses_;
};

}  // namespace sprat::backend
