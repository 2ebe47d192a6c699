// A profile's run, as python/sprat/_records.py describes it.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime/run_record.h"

namespace sprat::python {

namespace nb = nanobind;

nb::dict timed_step_entry(const runtime::StepRecord& step);
nb::dict run_record_to_python(const runtime::RunRecord& record);

}  // namespace sprat::python
