#include "backends/vulkan/device/instance.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/log.h"

namespace sprat::vulkan {
namespace {

AdapterKind kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return AdapterKind::discrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return AdapterKind::integrated;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return AdapterKind::virtualised;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return AdapterKind::software;
    default: return AdapterKind::other;
  }
}

// One without graphics, if there is one, does not wait behind the screen's work.
std::optional<uint32_t> compute_family(const Api& api, VkPhysicalDevice physical) {
  const std::vector<VkQueueFamilyProperties> families = queue_families(api, physical);
  std::optional<uint32_t> found;
  for (uint32_t i = 0; i < families.size(); ++i) {
    const VkQueueFlags flags = families[i].queueFlags;
    if ((flags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    if ((flags & VK_QUEUE_GRAPHICS_BIT) == 0) return i;
    found = found.value_or(i);
  }
  return found;
}

VKAPI_ATTR VkBool32 VKAPI_CALL log_finding(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                           VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                           const VkDebugUtilsMessengerCallbackDataEXT* finding,
                                           void* /*user*/) noexcept {
  try {
    log_message(LogLevel::error, cat("Vulkan validation: ", finding->pMessage));
  } catch (const std::bad_alloc&) {
    // Nothing may be thrown through the layer.
  }
  return VK_FALSE;
}

template <class Function>
Function function_of(const Api& api, VkInstance instance, const char* name) {
  return reinterpret_cast<Function>(api.GetInstanceProcAddr(instance, name));
}

}  // namespace

std::vector<VkQueueFamilyProperties> queue_families(const Api& api, VkPhysicalDevice physical) {
  uint32_t count = 0;
  api.GetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api.GetPhysicalDeviceQueueFamilyProperties(physical, &count, families.data());
  return families;
}

VkPhysicalDeviceSubgroupProperties subgroup_properties(const Api& api, VkPhysicalDevice physical) {
  VkPhysicalDeviceSubgroupProperties subgroups = {.sType =
                                                      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = &subgroups};
  api.GetPhysicalDeviceProperties2(physical, &all);
  return subgroups;
}

Adapter describe_adapter(const Api& api, VkPhysicalDevice physical) {
  VkPhysicalDeviceProperties properties;
  api.GetPhysicalDeviceProperties(physical, &properties);
  const uint32_t version = properties.apiVersion;
  Adapter adapter = {.name = properties.deviceName,
                     .kind = kind_of(properties.deviceType),
                     .vulkan_version = cat(VK_VERSION_MAJOR(version), '.', VK_VERSION_MINOR(version))};
  VkPhysicalDeviceMemoryProperties memory;
  api.GetPhysicalDeviceMemoryProperties(physical, &memory);
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      adapter.memory_bytes = std::max(adapter.memory_bytes, static_cast<int64_t>(heap.size));
  }
  if (version < VK_API_VERSION_1_1) {
    adapter.obstacle = "it lacks Vulkan 1.1; update its driver";
    return adapter;
  }
  adapter.subgroup_size = subgroup_properties(api, physical).subgroupSize;
  if (!compute_family(api, physical)) adapter.obstacle = "it has no queue that computes";
  return adapter;
}

Instance::Objects::~Objects() {
  if (device)
    reinterpret_cast<PFN_vkDestroyDevice>(api.GetDeviceProcAddr(device, "vkDestroyDevice"))(device, nullptr);
  if (messenger) {
    function_of<PFN_vkDestroyDebugUtilsMessengerEXT>(api, instance, "vkDestroyDebugUtilsMessengerEXT")(
        instance, messenger, nullptr);
  }
  if (api.DestroyInstance) api.DestroyInstance(instance, nullptr);
}

Instance::Instance(bool validate) {
  Api& api = own_.api;
  api.GetInstanceProcAddr = system_loader();
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "sprat", .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};

  constexpr std::array kLayers = {"VK_LAYER_KHRONOS_validation"};
  constexpr std::array kExtensions = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                      VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  constexpr VkValidationFeatureEnableEXT kHazards =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                            .enabledValidationFeatureCount = 1,
                                            .pEnabledValidationFeatures = &kHazards};
  if (validate) {
    info.pNext = &features;
    info.enabledLayerCount = kLayers.size();
    info.ppEnabledLayerNames = kLayers.data();
    info.enabledExtensionCount = kExtensions.size();
    info.ppEnabledExtensionNames = kExtensions.data();
  }
  check(function_of<PFN_vkCreateInstance>(api, nullptr, "vkCreateInstance")(&info, nullptr, &own_.instance),
        "start");
  api.load(own_.instance);
  if (!validate) return;

  const VkDebugUtilsMessengerCreateInfoEXT listener = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = log_finding};
  check(function_of<PFN_vkCreateDebugUtilsMessengerEXT>(api, own_.instance, "vkCreateDebugUtilsMessengerEXT")(
            own_.instance, &listener, nullptr, &own_.messenger),
        "report what validation finds");
}

std::vector<std::pair<Adapter, VkPhysicalDevice>> Instance::adapters() const {
  uint32_t count = 0;
  check(own_.api.EnumeratePhysicalDevices(own_.instance, &count, nullptr), "list its devices");
  if (count == 0) check(VK_ERROR_INCOMPATIBLE_DRIVER, "find a GPU");
  std::vector<VkPhysicalDevice> devices(count);
  check(own_.api.EnumeratePhysicalDevices(own_.instance, &count, devices.data()), "list its devices");
  devices.resize(count);

  std::vector<std::pair<Adapter, VkPhysicalDevice>> found;
  found.reserve(count);
  for (VkPhysicalDevice physical : devices)
    found.emplace_back(describe_adapter(own_.api, physical), physical);
  std::stable_sort(found.begin(), found.end(), [](const auto& a, const auto& b) {
    return std::pair(!a.first.obstacle.empty(), a.first.kind) <
           std::pair(!b.first.obstacle.empty(), b.first.kind);
  });
  return found;
}

Handles Instance::open_device(int64_t position) {
  const auto found = adapters();
  if (position >= std::ssize(found)) {
    fail(ErrorCode::invalid_argument, "there is no Vulkan device ", position, "; `sprat devices` lists the ",
         found.size(), " that there are");
  }
  const auto& [adapter, physical] = found[std::max<int64_t>(position, 0)];
  if (!adapter.obstacle.empty())
    fail(ErrorCode::device_failed, in_quotes(adapter.name), ": ", adapter.obstacle);

  Api& api = own_.api;
  const uint32_t family = compute_family(api, physical).value();
  constexpr float kPriority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &kPriority};
  // Our kernels need none of these, but users' may.
  VkPhysicalDeviceFeatures offered;
  api.GetPhysicalDeviceFeatures(physical, &offered);
  const VkPhysicalDeviceFeatures features = {.shaderFloat64 = offered.shaderFloat64,
                                             .shaderInt64 = offered.shaderInt64,
                                             .shaderInt16 = offered.shaderInt16};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .pEnabledFeatures = &features};
  check(api.CreateDevice(physical, &info, nullptr, &own_.device), cat("open ", in_quotes(adapter.name)));
  api.load(own_.device);
  VkQueue own_queue = VK_NULL_HANDLE;
  api.GetDeviceQueue(own_.device, family, 0, &own_queue);
  return {reinterpret_cast<void (*)()>(api.GetInstanceProcAddr),
          own_.instance,
          physical,
          own_.device,
          own_queue,
          family};
}

std::vector<Adapter> list_adapters() {
  std::vector<Adapter> adapters;
  for (auto& [adapter, physical] : Instance(false).adapters()) adapters.push_back(std::move(adapter));
  return adapters;
}

}  // namespace sprat::vulkan
