#pragma once

#include <nanobind/nanobind.h>

namespace sprat::python {

void add_state(nanobind::module_& module);

}  // namespace sprat::python
