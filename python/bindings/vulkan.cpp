#include "vulkan.h"

#include <nanobind/stl/array.h>

#include "buffer.h"
#include "call.h"
#include "devices/named_backends.h"
#include "glsl/shader_tools.h"
#include "text.h"

namespace sprat::python {
namespace {

using Groups = std::array<int64_t, 3>;

struct OpenGpu {
  std::shared_ptr<const backend::Backend> backend;
  const vulkan::Backend& gpu() const { return vulkan::as_vulkan(*backend); }
};

struct ShaderRun {
  std::shared_ptr<vulkan::UserRun> run;
};

template <class Work>
auto performed(const Work& work) {
  std::invoke_result_t<Work> result;
  Call(nullptr, nullptr).perform([&] { result = work(); });
  return result;
}

nb::dict adapter_to_python(const vulkan::Adapter& adapter) {
  nb::dict entry;
  entry["name"] = shown(adapter.name);
  entry["kind"] = shown(to_string(adapter.kind));
  entry["vulkan_version"] = shown(adapter.vulkan_version);
  entry["memory_bytes"] = adapter.memory_bytes;
  entry["subgroup_size"] = adapter.subgroup_size;
  entry["obstacle"] = adapter.obstacle.empty() ? nb::none() : nb::object(shown(adapter.obstacle));
  return entry;
}

nb::list list_adapters() {
  nb::list adapters;
  for (const vulkan::Adapter& adapter : performed(vulkan::list_adapters))
    adapters.append(adapter_to_python(adapter));
  return adapters;
}

OpenGpu open_gpu(nb::handle configuration) {
  OpenGpu opened = {
      performed([text = name_from_python(configuration)] { return devices::backend_named(text); })};
  opened.gpu();
  return opened;
}

DeviceBytes upload(const OpenGpu& device, nb::handle contents) {
  const PythonBuffer buffer(contents);
  return {performed([&] {
    vulkan::SharedMemory memory = device.gpu().space().allocate(std::ssize(buffer.bytes()));
    memory->upload(buffer.bytes().data(), memory->bytes());
    return memory;
  })};
}

void download(const DeviceBytes& value, nb::handle target) {
  const PythonBuffer buffer(target);
  ensure(buffer.is_writable() && std::ssize(buffer.bytes()) <= value.memory->bytes(),
         "a download's target does not fit");
  Call(nullptr, nullptr).perform([&] {
    value.memory->download(const_cast<std::byte*>(buffer.bytes().data()), std::ssize(buffer.bytes()));
  });
}

DeviceBytes enqueue(const ShaderRun& batch, const nb::bytes& shader, const nb::list& inputs,
                    int64_t output_bytes, const Groups& groups, const nb::bytes& push_constants) {
  std::vector<vulkan::SharedMemory> memory;
  for (const nb::handle input : inputs) memory.push_back(nb::cast<const DeviceBytes&>(input).memory);
  const vulkan::UserDispatch dispatch = {
      {shader.c_str(), shader.size()},
      glsl::shader_tools(),
      memory,
      output_bytes,
      groups,
      std::as_bytes(std::span(push_constants.c_str(), push_constants.size()))};
  return {performed([&] { return batch.run->enqueue(dispatch); })};
}

}  // namespace

nb::dict statistics_to_python(const backend::Statistics& statistics) {
  nb::dict fields;
  for (const auto& [name, field] : backend::kStatisticsCounts) fields[shown(name)] = statistics.*field;
  for (const auto& [name, field] : backend::kStatisticsTimes) fields[shown(name)] = statistics.*field;
  return fields;
}

void add_vulkan(nb::module_& module) {
  nb::class_<DeviceBytes>(module, "DeviceBytes").def("download", download);
  nb::class_<ShaderRun>(module, "ShaderRun")
      .def("enqueue", enqueue)
      .def(
          "keep", [](const ShaderRun& batch, const DeviceBytes& value) { batch.run->keep(value.memory); },
          nb::call_guard<WithoutGil>())
      .def("end", [](const ShaderRun& batch) { Call(nullptr, nullptr).perform([&] { batch.run->end(); }); })
      .def("statistics", [](const ShaderRun& batch) {
        return statistics_to_python(performed([&] { return batch.run->statistics(); }));
      });
  nb::class_<OpenGpu>(module, "Gpu")
      .def_prop_ro("adapter", [](const OpenGpu& device) { return adapter_to_python(device.gpu().adapter()); })
      .def("upload", upload)
      .def("begin_run", [](const OpenGpu& device) { return ShaderRun{device.gpu().begin_run()}; });
  module.def("list_adapters", list_adapters);
  module.def("open_gpu", open_gpu);
}

}  // namespace sprat::python
