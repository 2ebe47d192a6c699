#include "binaries.h"

#include <nanobind/stl/optional.h>

#include "arguments.h"
#include "base/memory.h"
#include "buffer.h"
#include "call.h"
#include "description.h"
#include "devices/named_backends.h"
#include "format/load.h"
#include "format/save.h"
#include "text.h"

namespace sprat::python {
namespace {

using compiler::Model;
using SharedProgram = std::shared_ptr<const runtime::Program>;

// Calls the `provide` and `release` of a Python object, by a section's index. The load has no GIL.
class PythonProvider final : public format::WeightProvider {
 public:
  explicit PythonProvider(nb::handle callbacks) : callbacks_(nb::borrow(callbacks)) {}
  PythonProvider(const PythonProvider&) = delete;
  PythonProvider& operator=(const PythonProvider&) = delete;
  ~PythonProvider() override {
    const nb::gil_scoped_acquire gil;
    callbacks_.reset();
  }

  format::ProvidedSection provide(size_t index, const format::Section& section) override {
    const nb::gil_scoped_acquire gil;
    const nb::object given = callbacks_.attr("provide")(index);
    if (nb::isinstance<nb::tuple>(given)) {
      return {
          .descriptor = nb::cast<int>(given[0]), .offset = nb::cast<int64_t>(given[1]), .size = section.size};
    }
    const std::span bytes = buffers_.try_emplace(index, given).first->second.bytes();
    return {.data = bytes.data(), .size = std::ssize(bytes)};
  }

  void release(size_t index, const format::Section& /*section*/,
               const format::ProvidedSection& /*provided*/) noexcept override {
    const nb::gil_scoped_acquire gil;
    // A model may be freed while an exception is on its way.
    const nb::error_scope pending;
    buffers_.erase(index);
    PyObject* result = PyObject_CallMethod(callbacks_.ptr(), "release", "n", static_cast<Py_ssize_t>(index));
    if (result == nullptr) PyErr_WriteUnraisable(callbacks_.ptr());
    Py_XDECREF(result);
  }

 private:
  nb::object callbacks_;
  std::map<size_t, PythonBuffer> buffers_;
};

// A `bytes` object never has the alignment, so in Python that is no fault of the caller's. Whether a later
// write to the buffer reaches the model must not depend on that chance.
std::shared_ptr<const Storage> aligned_and_fixed(std::shared_ptr<const PythonBuffer> storage) {
  const std::span bytes = storage->bytes();
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment == 0 && !storage->is_writable()) return storage;
  Memory copy(std::ssize(bytes));
  copy_checking_signal(bytes.data(), copy.size(), copy.data());
  return own(std::move(copy));
}

using Loader = std::function<SharedProgram(const format::LoadOptions&)>;

Loader loader_for(nb::handle source, nb::handle callbacks) {
  if (nb::isinstance<nb::str>(source)) {
    return
        [path = path_from_python(source)](const auto& options) { return format::load_file(path, options); };
  }
  if (nb::isinstance<nb::tuple>(source)) {
    return [descriptor = nb::cast<int>(source[0]), offset = nb::cast<int64_t>(source[1])](
               const auto& options) { return format::load_descriptor(descriptor, offset, options); };
  }
  const auto buffer = std::make_shared<PythonBuffer>(source);
  if (callbacks.is_none())
    return [buffer](const auto& options) { return format::load_memory(aligned_and_fixed(buffer), options); };
  return [buffer, provider = std::make_shared<PythonProvider>(callbacks)](const auto& options) {
    return format::load_provided(buffer->bytes(), provider, options);
  };
}

Model* load_binary(nb::handle source, nb::handle callbacks, const nb::list& backends,
                   const nb::dict& settings, Call& call, bool use_fallback) {
  const Loader load = loader_for(source, callbacks);
  const std::string path = nb::isinstance<nb::str>(source) ? path_from_python(source) : "";
  const std::vector<std::string> configurations = names_from_python(backends);
  format::LoadOptions options = {.open_device = devices::backend_named,
                                 .settings = settings_from_python(settings),
                                 .profile = call.profile(),
                                 .refuses_idle_devices = true,
                                 .uses_fallback = use_fallback};
  std::unique_ptr<Model> model;
  call.perform([&] {
    if (!configurations.empty()) options.devices = devices::backends_named(configurations);
    model = std::make_unique<Model>(load(options), path);
  });
  return model.release();
}

double self_test(Model& model, Call& call) {
  double worst = 0;
  call.perform([&] { worst = model.self_test(); });
  return worst;
}

void save_file(const Model& model, nb::handle given_path, Call& call) {
  const std::string path = path_from_python(given_path);
  call.perform([&] { format::save(*model.program(), path); });
}

nb::object save_bytes(const Model& model, Call& call) {
  nb::object bytes;
  call.perform([&] {
    format::save(*model.program(), [&](int64_t size) {
      const nb::gil_scoped_acquire gil;
      bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, size));
      if (!bytes) throw nb::python_error();
      return reinterpret_cast<std::byte*>(PyBytes_AsString(bytes.ptr()));
    });
  });
  return bytes;
}

std::shared_ptr<const Storage> storage_of(nb::handle source) {
  if (nb::isinstance<nb::str>(source)) return map_file(path_from_python(source));
  if (!nb::isinstance<nb::tuple>(source)) return std::make_shared<PythonBuffer>(source);
  const auto offset = nb::cast<int64_t>(source[1]);
  return map_descriptor_up_to(nb::cast<int>(source[0]), offset, INT64_MAX - std::max<int64_t>(offset, 0));
}

nb::dict summarize_binary(nb::handle source, bool check_weights, Call& call) {
  const std::shared_ptr<const Storage> storage = storage_of(source);
  format::Summary summary;
  try {
    call.perform([&] {
      summary = check_weights ? format::verify(storage->bytes()) : format::summarize(storage->bytes());
    });
  } catch (const Error& error) {
    if (!nb::isinstance<nb::str>(source)) throw;
    throw error.within(path_from_python(source));
  }
  return summary_to_python(summary);
}

}  // namespace

void add_binaries(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "is_binary", [](nb::handle source) { return format::is_binary(storage_of(source)->bytes()); },
      "source"_a);
  module.def(
      "structure_bytes",
      [](nb::handle header) { return format::structure_bytes(PythonBuffer(header).bytes()); }, "header"_a);
  module.def("summarize_binary", summarize_binary, "source"_a, "check_weights"_a, "call"_a);
  module.def("load_binary", load_binary, "source"_a, "callbacks"_a.none(), "backends"_a, "settings"_a,
             "call"_a, "use_fallback"_a = false);
  module.def("self_test", self_test, "model"_a, "call"_a);
  module.def("save_file", save_file, "model"_a, "path"_a, "call"_a);
  module.def("save_bytes", save_bytes, "model"_a, "call"_a);
}

}  // namespace sprat::python
