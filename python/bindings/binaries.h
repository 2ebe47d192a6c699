// Saving, loading and describing context binaries.
#pragma once

#include <nanobind/nanobind.h>

namespace sprat::python {

void add_binaries(nanobind::module_& module);

}  // namespace sprat::python
