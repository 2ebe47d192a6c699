#include "text.h"

#include "base/error.h"

namespace sprat::python {
namespace {

nb::str decoded(std::string_view text, const char* on_error) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), on_error);
  if (!result) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

std::string text_in(PyObject* new_bytes) {
  if (!new_bytes) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(new_bytes);
  return {bytes.c_str(), bytes.size()};
}

}  // namespace

nb::str shown(std::string_view text) { return decoded(text, "backslashreplace"); }

nb::str name_to_python(std::string_view name) { return decoded(name, "surrogateescape"); }

std::string name_from_python(nb::handle name) {
  if (!PyUnicode_Check(name.ptr())) throw nb::type_error("a name must be a str");
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size)) return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  if (PyObject* bytes = PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape"))
    return text_in(bytes);
  // It has a surrogate that stands for no byte, so it names nothing; the library will say so.
  PyErr_Clear();
  return text_in(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "backslashreplace"));
}

std::string path_from_python(nb::handle path) {
  if (!PyUnicode_Check(path.ptr())) throw nb::type_error("a path must be a str");
  if (PyObject* bytes = PyUnicode_EncodeFSDefault(path.ptr())) return text_in(bytes);
  PyErr_Clear();
  fail(ErrorCode::io, in_quotes(name_from_python(path)), ": no file can have this name");
}

}  // namespace sprat::python
