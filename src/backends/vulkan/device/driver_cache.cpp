// The file is a checksum, and then what the driver gave. The checksum's seed stands for the device and
// driver.
#include "backends/vulkan/device/driver_cache.h"

#include <cstring>
#include <filesystem>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/signal.h"
#include "base/storage.h"

namespace sprat::vulkan {
namespace {

uint64_t cache_checksum(const VkPhysicalDeviceProperties& device, std::string_view contents) {
  const std::array<uint32_t, 4> numbers = {device.vendorID, device.deviceID, device.driverVersion,
                                           sizeof(void*)};
  const uint64_t seed = checksum(std::as_bytes(std::span(device.pipelineCacheUUID)),
                                 checksum(std::as_bytes(std::span(numbers))));
  return checksum(std::as_bytes(std::span(contents)), seed);
}

}  // namespace

DriverCache::DriverCache(Device& device, const std::string& folder) : device_(device) {
  const VkPhysicalDeviceProperties& properties = device.properties();
  if (!folder.empty()) {
    std::error_code ignored;
    const std::string name = cat("vulkan-", properties.vendorID, '-', properties.deviceID, ".pipelines");
    path_ = (std::filesystem::absolute(folder, ignored) / name).string();
  }
  const std::string contents = read_contents();
  saved_checksum_ = cache_checksum(properties, contents);
  const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = contents.size(),
                                          .pInitialData = contents.data()};
  cache_ = device.make(device.api().CreatePipelineCache, device.api().DestroyPipelineCache, info,
                       "make a pipeline cache");
}

std::string DriverCache::read_contents() const {
  std::error_code ignored;
  if (path_.empty() || !std::filesystem::exists(path_, ignored)) return {};
  try {
    const std::shared_ptr<const Storage> file = map_file(path_);
    const std::string_view bytes(reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size());
    if (uint64_t stated = 0; bytes.size() > sizeof stated) {
      std::memcpy(&stated, bytes.data(), sizeof stated);
      const std::string_view contents = bytes.substr(sizeof stated);
      if (stated == cache_checksum(device_.properties(), contents)) return std::string(contents);
    }
    log_message(LogLevel::info,
                cat(path_, ": it is damaged or from another driver, so pipelines are compiled again"));
  } catch (const Error& error) {
    check_signal();
    log_message(LogLevel::warning, cat("going on without the pipeline cache: ", error.what()));
  }
  return {};
}

void DriverCache::save() {
  if (path_.empty()) return;
  const std::lock_guard lock(mutex_);
  size_t size = 0;
  if (device_.api().GetPipelineCacheData(device_.handle(), handle(), &size, nullptr) != VK_SUCCESS) return;
  std::string contents(size, '\0');
  // If it has grown meanwhile, whoever compiled that will save it.
  if (device_.api().GetPipelineCacheData(device_.handle(), handle(), &size, contents.data()) != VK_SUCCESS)
    return;
  contents.resize(size);
  const uint64_t sum = cache_checksum(device_.properties(), contents);
  if (std::exchange(saved_checksum_, sum) == sum) return;
  try {
    std::error_code reported_below;
    std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), reported_below);
    AtomicFile file(path_);
    file.write({reinterpret_cast<const char*>(&sum), sizeof sum});
    file.write(contents);
    file.commit();
  } catch (const Error& error) {
    check_signal();
    log_message(LogLevel::warning, cat("the pipeline cache is not saved: ", error.what()));
  }
}

}  // namespace sprat::vulkan
