// What the library says about a model, as the dicts and lists of sprat/_core.pyi.
#pragma once

#include <nanobind/nanobind.h>

#include "compiler/method.h"
#include "format/summary.h"

namespace sprat::python {

namespace nb = nanobind;

nb::list ports_to_python(const std::vector<runtime::TensorSpec>& specs);
nb::dict description_to_python(const compiler::Description& description);
/// Its kernel and its nodes.
nb::dict step_entry(const runtime::StepRecord& step);
nb::dict summary_to_python(const format::Summary& summary);
nb::dict device_counters();

}  // namespace sprat::python
