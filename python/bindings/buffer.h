// The bytes of a Python object, read in place.
#pragma once

#include <nanobind/nanobind.h>

#include "base/storage.h"

namespace sprat::python {

namespace nb = nanobind;

/// It is made with the GIL, and takes the GIL to let go.
class PythonBuffer final : public Storage {
 public:
  explicit PythonBuffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  PythonBuffer(const PythonBuffer&) = delete;
  PythonBuffer& operator=(const PythonBuffer&) = delete;
  ~PythonBuffer() override {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(&view_);
  }

  std::span<const std::byte> bytes() const override {
    return {static_cast<const std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }
  bool is_writable() const { return view_.readonly == 0; }

 private:
  Py_buffer view_{};
};

}  // namespace sprat::python
