// What is the same with Vulkan and without it.
#include "backends/vulkan/vulkan_backend.h"

namespace sprat::vulkan {

std::string_view to_string(AdapterKind kind) {
  constexpr std::array<std::string_view, 5> kKindNames = {"discrete", "integrated", "virtual", "other",
                                                          "software"};
  return kKindNames.at(static_cast<size_t>(kind));
}

SharedMemory Backend::dispatch(const UserDispatch& dispatch) const {
  const std::shared_ptr<UserRun> run = begin_run();
  SharedMemory output = run->enqueue(dispatch);
  run->keep(output);
  run->end();
  return output;
}

void Backend::compute(UserDispatch dispatch, std::span<const std::span<const std::byte>> inputs,
                      std::byte* output) const {
  std::vector<SharedMemory> uploaded;
  for (const std::span<const std::byte> input : inputs)
    uploaded.emplace_back(space().allocate(std::ssize(input)))->upload(input.data(), std::ssize(input));
  dispatch.inputs = uploaded;
  this->dispatch(dispatch)->download(output, dispatch.output_bytes);
}

const Backend& as_vulkan(const backend::Backend& device) {
  const auto* found = dynamic_cast<const Backend*>(&device);
  if (!found)
    fail(ErrorCode::invalid_argument, "the device ", in_quotes(device.name()),
         " is not a Vulkan one; open \"vulkan\"");
  return *found;
}

#ifndef SPRAT_HAS_VULKAN
std::vector<Adapter> list_adapters() {
  fail(ErrorCode::device_failed,
       "this sprat was built without Vulkan; install its headers and glslang (on Debian: ",
       "libvulkan-dev glslang-tools glslang-dev spirv-tools), and build or install sprat again");
}

std::unique_ptr<Backend> open_backend(const Options& /*options*/) {
  list_adapters();
  return nullptr;
}

std::unique_ptr<Backend> adopt_backend(const Handles& /*handles*/, const Options& options) {
  return open_backend(options);
}
#endif

}  // namespace sprat::vulkan
