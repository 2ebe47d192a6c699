// QNN's library, log, backend and device, and the contexts made on them. This needs none of QNN's types.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/qnn/device/graph_spec.h"
#include "backends/qnn/options.h"

namespace sprat::qnn {

/// An input or output of a graph in a binary. Its TensorSpec has no data.
using Port = TensorSpec;

/// Safe from any thread: calls on one graph take turns.
class NpuGraph {
 public:
  virtual ~NpuGraph() = default;
  /// As the binary lists them, which need not be the order in which they were given.
  virtual std::span<const Port> inputs() const = 0;
  virtual std::span<const Port> outputs() const = 0;
  /// Dense elements for each port, in that order. It honours this thread's signal. If `seconds` is not null
  /// it gets the time that QNN's profile gives for the run.
  virtual void execute(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
                       double* seconds) const = 0;
};

/// A loaded context binary. The Npu outlives it.
class NpuContext {
 public:
  virtual ~NpuContext() = default;
  /// Null if it has none of that name.
  virtual const NpuGraph* graph(std::string_view name) const = 0;
};

/// Safe from any thread.
class Npu {
 public:
  /// Throws device_failed, with the way to get the libraries, if there are none.
  static std::unique_ptr<const Npu> open(const Options& options);
  virtual ~Npu() = default;

  /// What a binary must have been made by, such as "2.51.0".
  virtual std::string version() const = 0;
  /// Why QNN's validator refuses the operator, in its own words; or nothing.
  virtual std::optional<std::string> refusal(const GraphSpec& graph, const OpSpec& op) const = 0;
  /// Finalises the graphs in one context, and gives its binary. It honours this thread's signal. Throws
  /// unsupported, with OpSpec::origin, for an operator that is refused only now.
  virtual std::vector<std::byte> compile(std::span<const GraphSpec> graphs) const = 0;
  /// `binary` outlives the context. With `in_place`, QNN is asked to take the weights from there through
  /// callbacks, where it can. Throws other_device for another SoC, other_version for another QNN, and
  /// damaged_binary.
  virtual std::unique_ptr<const NpuContext> load(std::span<const std::byte> binary, bool in_place) const = 0;
};

/// Where the libraries are looked for if no option or variable says. Empty means the system's search path.
void set_default_folder(std::string folder);

/// The calls that have succeeded in this process.
struct HandleCounts {
  int64_t backends_created = 0;
  int64_t backends_freed = 0;
  int64_t devices_created = 0;
  int64_t devices_freed = 0;
};
HandleCounts handle_counts();

}  // namespace sprat::qnn
