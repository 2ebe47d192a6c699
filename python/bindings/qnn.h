// QNN's libraries, and the binary of its own that a program holds.
#pragma once

#include <nanobind/nanobind.h>

namespace sprat::python {

void add_qnn(nanobind::module_& module);

}  // namespace sprat::python
