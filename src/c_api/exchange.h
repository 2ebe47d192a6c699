// The tensors of a run, between the caller's structs and the runtime.
#pragma once

#include <sprat/sprat.h>

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "base/memory.h"
#include "runtime/output_sink.h"
#include "runtime/signature.h"

namespace sprat::c_api {

/// One for each session. It allocates only to report an error, or to hold an output larger than any before.
class Exchange final : public runtime::OutputSink {
 public:
  /// The signature outlives it.
  explicit Exchange(const runtime::Signature& signature);

  /// Checks all that can be known before the run. It copies `inputs`, though not their elements, and will
  /// write to `outputs`.
  void accept(std::span<const sprat_input> inputs, std::span<sprat_output> outputs);
  std::span<const host::ConstArray> inputs() const { return arrays_; }
  std::span<const std::shared_ptr<backend::DeviceMemory>> inputs_on_device() const {
    return inputs_on_device_;
  }

  void clear_results();
  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override;
  bool wants_on_device(size_t output) const override { return destinations_[output].on_device != nullptr; }
  std::shared_ptr<backend::DeviceMemory> provide_on_device(size_t output, DType dtype,
                                                           std::span<const int64_t> shape, int64_t bytes,
                                                           const backend::MemorySpace& space) override;
  /// Points the caller at the elements, once the run has succeeded.
  void publish_results();

  /// Lets go of the caller's device values.
  void end_run() noexcept;
  void trim();

 private:
  struct Destination {
    sprat_output* given = nullptr;
    /// For when the caller gives no buffer.
    Memory own;
    std::shared_ptr<backend::DeviceMemory> on_device;
  };

  struct Extent {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    bool is_output = false;
    bool is_own = false;
    size_t position = 0;
  };

  void accept_inputs(std::span<const sprat_input> inputs);
  void accept_outputs(std::span<sprat_output> outputs);
  size_t output_named(std::string_view name) const;
  void refuse_overlaps();
  void refuse_shared_values() const;
  void describe(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes);
  std::string name_of(const Extent& extent) const;

  const runtime::Signature& signature_;
  std::map<std::string_view, size_t> output_positions_;
  /// These two are in the caller's order.
  std::vector<sprat_input> given_inputs_;
  std::vector<runtime::Feed> feeds_;
  /// These three are in the signature's.
  std::vector<host::ConstArray> arrays_;
  std::vector<std::shared_ptr<backend::DeviceMemory>> inputs_on_device_;
  std::vector<Destination> destinations_;
  std::vector<Extent> extents_;
};

}  // namespace sprat::c_api
