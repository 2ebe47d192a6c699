// The Vulkan back end, as the layers above see it. This needs none of Vulkan's headers.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "backend/statistics.h"
#include "backends/vulkan/options.h"

namespace sprat::vulkan {

/// From the most wanted to the least.
enum class AdapterKind : uint8_t { discrete, integrated, virtualised, other, software };
std::string_view to_string(AdapterKind kind);

/// A GPU, or a driver that stands in for one.
struct Adapter {
  std::string name;
  AdapterKind kind = AdapterKind::other;
  std::string vulkan_version;
  int64_t memory_bytes = 0;
  int64_t subgroup_size = 0;
  /// Why sprat cannot use it, or empty.
  std::string obstacle;
};

/// The best first. Throws device_failed, with the way out, if there is no loader or no driver.
std::vector<Adapter> list_adapters();

/// Vulkan's own objects, by their untyped addresses.
struct Handles {
  /// A PFN_vkGetInstanceProcAddr.
  void (*get_instance_proc_addr)() = nullptr;
  void* instance = nullptr;
  void* physical_device = nullptr;
  void* device = nullptr;
  void* queue = nullptr;
  uint32_t queue_family = 0;
  /// Called around each use of the queue, if they are given.
  std::function<void()> lock_queue;
  std::function<void()> unlock_queue;
};

/// The front end for users' shaders. Each function throws invalid_argument with the tool's log.
struct ShaderTools {
  std::vector<uint32_t> (*compile_glsl)(std::string_view source);
  void (*validate)(std::span<const uint32_t> spirv);
};

using SharedMemory = std::shared_ptr<backend::DeviceMemory>;

/// One dispatch of a user's compute shader. The inputs are its first storage buffers, and the output is next.
struct UserDispatch {
  /// SPIR-V or GLSL.
  std::string_view shader;
  /// Null where the library has none.
  const ShaderTools* tools = nullptr;
  std::span<const SharedMemory> inputs;
  int64_t output_bytes = 0;
  std::array<int64_t, 3> groups = {1, 1, 1};
  std::span<const std::byte> push_constants;
};

/// Users' dispatches, which go to the device together once something needs a result. Safe from any thread.
class UserRun {
 public:
  /// One that has not ended drops what it has not submitted.
  virtual ~UserRun() = default;
  /// The output starts as zeros, and expires with the run unless it is kept.
  virtual SharedMemory enqueue(const UserDispatch& dispatch) = 0;
  virtual void keep(const SharedMemory& value) = 0;
  /// Submits what is left, and waits.
  virtual void end() = 0;
  virtual backend::Statistics statistics() const = 0;
};

class Backend : public backend::Backend {
 public:
  virtual const Adapter& adapter() const = 0;
  /// For work of the caller's own on this device. The two functions lock its queue.
  virtual Handles handles() const = 0;
  virtual const backend::MemorySpace& space() const = 0;
  /// A range of the caller's VkBuffer, which outlives every call that uses it.
  virtual SharedMemory wrap(uint64_t buffer, int64_t offset, int64_t bytes) const = 0;
  virtual std::shared_ptr<UserRun> begin_run() const = 0;
  /// Ends the calls in progress, and destroys every Vulkan object that it made on the device. Later calls
  /// throw device_failed.
  virtual void retire() const = 0;

  /// A run of one dispatch, whose output is kept.
  SharedMemory dispatch(const UserDispatch& dispatch) const;
  /// The same from the host's bytes, in place of its inputs, to the host's.
  void compute(UserDispatch dispatch, std::span<const std::span<const std::byte>> inputs,
               std::byte* output) const;
};

std::unique_ptr<Backend> open_backend(const Options& options);
/// On the caller's device, which outlives it or else retires it first.
std::unique_ptr<Backend> adopt_backend(const Handles& handles, const Options& options);

/// Throws invalid_argument for any other back end.
const Backend& as_vulkan(const backend::Backend& device);

}  // namespace sprat::vulkan
