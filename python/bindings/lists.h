#pragma once

#include <nanobind/nanobind.h>

namespace sprat::python {

namespace nb = nanobind;

template <class Range, class Convert>
nb::list list_of(const Range& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

}  // namespace sprat::python
