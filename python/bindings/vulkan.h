// Vulkan devices, values on them, and users' shaders.
#pragma once

#include <nanobind/nanobind.h>

#include "backend/device_memory.h"
#include "backend/statistics.h"

namespace sprat::python {

namespace nb = nanobind;

struct DeviceBytes {
  std::shared_ptr<backend::DeviceMemory> memory;
};

nb::dict statistics_to_python(const backend::Statistics& statistics);

void add_vulkan(nb::module_& module);

}  // namespace sprat::python
