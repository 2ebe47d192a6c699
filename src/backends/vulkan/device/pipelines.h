// Compute pipelines, compiled on worker threads and cached.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "backends/vulkan/device/driver_cache.h"

namespace sprat::vulkan {

inline constexpr uint32_t kPushConstantBytes = 128;

/// The bindings of set 0: a uniform buffer, if any, and then storage buffers.
struct Bindings {
  bool has_uniform = false;
  uint32_t storage = 0;
  auto operator<=>(const Bindings&) const = default;
};

struct PipelineSpec {
  /// For errors.
  std::string name;
  /// Equal only for equal code.
  std::string code_key;
  /// Called on a worker. It may throw.
  std::function<std::vector<uint32_t>()> spirv;
  Bindings bindings;
  /// The specialisation constants, from 0.
  std::vector<uint32_t> constants;
};

/// Its members may be read once Pipelines::wait has returned.
struct Pipeline {
  Owned<VkPipeline> handle;
  Bindings bindings;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;

  bool is_done = false;
  std::exception_ptr failure;
  /// With its own, when it began.
  int64_t busy_workers = 0;
};

/// Safe from any thread.
class Pipelines {
 public:
  static constexpr size_t kCapacity = 1024;

  Pipelines(Device& device, const Options& options);
  ~Pipelines();

  /// It does not wait. Equal requests share one pipeline, pending or not, unless that has failed.
  std::shared_ptr<const Pipeline> request(PipelineSpec spec);
  /// Honours this thread's signal, and throws what the compile threw.
  void wait(const Pipeline& pipeline);
  void save_cache() { driver_cache_.save(); }

 private:
  struct Layouts {
    Owned<VkDescriptorSetLayout> set;
    Owned<VkPipelineLayout> pipeline;
  };
  struct Job {
    PipelineSpec spec;
    std::shared_ptr<Pipeline> pipeline;
  };
  using Recent = std::list<std::pair<std::string, std::shared_ptr<Pipeline>>>;

  void work();
  void compile(const PipelineSpec& spec, Pipeline& pipeline);
  const Layouts& layouts_for(Bindings bindings);

  Device& device_;
  DriverCache driver_cache_;
  size_t most_workers_;

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::condition_variable has_result_;
  std::map<Bindings, Layouts> layouts_;
  /// The last one asked for is at the front.
  Recent recent_;
  std::unordered_map<std::string_view, Recent::iterator> by_key_;
  std::deque<Job> jobs_;
  std::vector<std::thread> workers_;
  size_t busy_ = 0;
  bool is_closing_ = false;
};

}  // namespace sprat::vulkan
