// What `sprat optimize` calls.
#pragma once

#include <nanobind/nanobind.h>

namespace sprat::python {

void add_optimize(nanobind::module_& module);

}  // namespace sprat::python
