#pragma once

#include <nanobind/nanobind.h>

namespace sprat::python {

/// Adds verify and with_all_exposed.
void add_verify(nanobind::module_& module);

}  // namespace sprat::python
