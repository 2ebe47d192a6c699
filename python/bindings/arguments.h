// The arguments of a load, from the dicts and lists of sprat/_core.pyi.
#pragma once

#include <nanobind/nanobind.h>

#include "compiler/model.h"

namespace sprat::python {

namespace nb = nanobind;

/// Bytes are read in place. A path is mapped, once however many methods name it.
std::vector<compiler::MethodSource> methods_from_python(nb::handle recipe);
/// Of a sprat._compile.Recipe.
compiler::LoadOptions options_from_python(nb::handle recipe);
runtime::Settings settings_from_python(const nb::dict& settings);
std::vector<std::string> names_from_python(nb::handle names);
std::map<std::string, ir::Ints> shapes_from_python(const nb::dict& shapes);

}  // namespace sprat::python
