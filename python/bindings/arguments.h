// The arguments of a load, from the dicts and lists of sprat/_core.pyi.
#pragma once

#include <nanobind/nanobind.h>

#include "compiler/model.h"

namespace sprat::python {

namespace nb = nanobind;

/// Bytes are read in place. A path is mapped, once however many methods name it.
std::vector<compiler::MethodSource> methods_from_python(const nb::list& methods);
partition::Placement placement_from_python(const nb::dict& placement);
std::map<std::string, ir::Ints> shapes_from_python(const nb::dict& shapes);

}  // namespace sprat::python
