// Text between C++ and Python. A model's names are bytes that need not be UTF-8.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace sprat::python {

namespace nb = nanobind;

/// For showing: a stray byte becomes an escape such as \xff.
nb::str shown(std::string_view text);

/// For a name that the caller will pass back: a stray byte becomes a surrogate, as in file names.
nb::str name_to_python(std::string_view name);
/// Undoes that. Raises TypeError unless it is a str.
std::string name_from_python(nb::handle name);

std::string path_from_python(nb::handle path);

}  // namespace sprat::python
