// A context binary to a program. Weights are used where they lie.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/storage.h"
#include "format/summary.h"
#include "runtime/profile.h"
#include "runtime/program.h"

namespace sprat::format {

struct LoadOptions {
  /// Each stands in for the binary's own configuration of that kind of back end. Where either has several of
  /// a kind, they go by name.
  std::vector<std::shared_ptr<const backend::Backend>> devices;
  /// Opens any other that the binary needs: devices::backend_named.
  std::function<std::shared_ptr<const backend::Backend>(const std::string& configuration)> open_device;
  /// Whatever is unset takes the value in the binary.
  runtime::Settings settings;
  /// Gets the phases of the load.
  runtime::Profile* profile = nullptr;
  /// Each of `devices` but the CPU must be of a kind that the binary has parts for, so that someone who asks
  /// for a second opinion does not get the first again.
  bool refuses_idle_devices = false;
  /// Runs every part on the CPU, and opens no other device. Throws other_device if a part has no fallback.
  bool uses_fallback = false;
};

/// Where a section lies: at `data`, or if that is null at `offset` in the file `descriptor`.
struct ProvidedSection {
  const std::byte* data = nullptr;
  int descriptor = -1;
  int64_t offset = 0;
  /// How many bytes there are.
  int64_t size = 0;
};

class WeightProvider {
 public:
  virtual ~WeightProvider() = default;
  /// Called at most once a section, in the order of Summary::sections. If it throws, so does the load. The
  /// self-test's is asked for only by each self-test, on its thread, and released before the next asks.
  virtual ProvidedSection provide(size_t index, const Section& section) = 0;
  /// Called exactly once for each that was provided, when nothing reads it any more: when the load fails or
  /// turns from a device to its fallback, or else when the program is freed.
  virtual void release(size_t index, const Section& section, const ProvidedSection& provided) noexcept = 0;
};

// All of these validate the whole structure, and honour this thread's signal. They throw damaged_binary,
// other_version, other_device, suboptimal (if strict; else they log a warning), and invalid_argument for
// memory that is null, empty or misaligned, and for a provided section that is short.

/// Maps the file, so that processes share its pages.
std::shared_ptr<const runtime::Program> load_file(const std::string& path, const LoadOptions& options);
/// The binary begins at `offset`, which needs no alignment. The caller may close the descriptor afterwards.
std::shared_ptr<const runtime::Program> load_descriptor(int descriptor, int64_t offset,
                                                        const LoadOptions& options);
/// The bytes are aligned to kAlignment. The program keeps `binary`.
std::shared_ptr<const runtime::Program> load_memory(std::shared_ptr<const Storage> binary,
                                                    const LoadOptions& options);
/// `structure` is read only during the call. The program keeps the provider.
std::shared_ptr<const runtime::Program> load_provided(std::span<const std::byte> structure,
                                                      std::shared_ptr<WeightProvider> provider,
                                                      const LoadOptions& options);

}  // namespace sprat::format
