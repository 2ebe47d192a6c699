// sprat._core: the library, for the Python package. Its types are declared in sprat/_core.pyi.
#include <nanobind/nanobind.h>

#include <algorithm>

#include "arguments.h"
#include "arrays.h"
#include "backend/registry.h"
#include "backends/cpu/cpu_backend.h"
#include "binaries.h"
#include "call.h"
#include "compiler/model.h"
#include "description.h"
#include "onnx/operators/table.h"
#include "optimize.h"
#include "qnn.h"
#include "state.h"
#include "text.h"
#include "verify.h"
#include "vulkan.h"

namespace sprat::python {
namespace {

using compiler::Method;
using compiler::Model;

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

Model* compile(nb::handle recipe, Call& call) {
  compiler::LoadOptions options = options_from_python(recipe);
  options.profile = call.profile();
  std::vector<compiler::MethodSource> sources = methods_from_python(recipe);
  std::unique_ptr<Model> model;
  call.perform([&] { model = std::make_unique<Model>(std::move(sources), options); });
  return model.release();
}

nb::list method_names(const Model& model) {
  nb::list names;
  for (const std::string& name : model.method_names()) names.append(name_to_python(name));
  return names;
}

nb::list run_into(Method& method, const Inputs& inputs, Outputs& outputs, runtime::State* state, Call& call) {
  const auto work = [&] { method.run(inputs.feeds(), outputs, call.profile(), state); };
  call.perform(std::ref(work));
  return outputs.take_arrays();
}

nb::list run(Method& method, const nb::dict& feeds, runtime::State* state) {
  Outputs outputs(method.signature().outputs().size());
  Call call(nullptr, nullptr);
  return run_into(method, Inputs(feeds, &method.signature()), outputs, state, call);
}

nb::list run_call(Method& method, const nb::dict& feeds, const nb::dict& resident, const nb::dict& out,
                  bool on_device, Call& call, runtime::State* state) {
  const std::vector<runtime::TensorSpec>& specs = method.signature().outputs();
  const Inputs lent(out, nullptr);
  Inputs inputs(feeds, &method.signature());
  inputs.add_on_device(resident);
  Outputs outputs(specs.size(), on_device);
  for (const runtime::Feed& array : lent.feeds()) {
    outputs.lend(std::ranges::find(specs, array.name, &runtime::TensorSpec::name) - specs.begin(), array);
  }
  return run_into(method, inputs, outputs, state, call);
}

nb::dict describe(const Method& method, const nb::dict& given_shapes) {
  const std::map<std::string, ir::Ints> shapes = shapes_from_python(given_shapes);
  return description_to_python(without_gil([&] { return method.describe(shapes); }));
}

// Python cannot be relied on to destroy an object at once.
struct WarmScope {
  std::optional<backend::KeepWarm> scope{std::in_place};
};

nb::object read_tensor(nb::handle given_path) {
  const std::string path = path_from_python(given_path);
  Outputs copy(1);
  without_gil([&] {
    const ir::Tensor tensor = onnx::read_tensor({map_file(path), path});
    if (tensor.shape().size() > ir::kMaxRank) {
      fail(ErrorCode::unsupported, path, ": its rank is above the limit of ", ir::kMaxRank);
    }
    const std::span bytes = tensor.bytes();
    std::copy(bytes.begin(), bytes.end(), copy.provide(0, tensor.dtype(), tensor.shape(), std::ssize(bytes)));
  });
  return copy.take_arrays()[0];
}

nb::list files_of(nb::handle given_path) {
  const std::string path = path_from_python(given_path);
  nb::list files;
  files.append(given_path);
  for (const std::string& file : onnx::data_files_of({map_file(path), path}))
    files.append(nb::steal(PyUnicode_DecodeFSDefault(file.c_str())));
  return files;
}

nb::list operator_names() {
  nb::list names;
  for (const std::string_view name : onnx::operator_names()) names.append(shown(name));
  return names;
}

nb::handle add_exception(nb::module_& module, const char* path, const char* doc) {
  PyObject* type = PyErr_NewExceptionWithDoc(path, doc, PyExc_Exception, nullptr);
  if (!type) throw nb::python_error();
  module.attr(nb::handle(type).attr("__name__")) = nb::handle(type);
  return type;  // The reference is never given up, because the translators outlive the module.
}

void raise_error(nb::handle type, ErrorCode code, std::string_view message) {
  const nb::object error = type(shown(message));
  error.attr("code") = shown(to_string(code));
  PyErr_SetObject(type.ptr(), error.ptr());
}

void add_exceptions(nb::module_& module) {
  static nb::handle error_type;
  static nb::handle internal_type;
  error_type =
      add_exception(module, "sprat.Error", "Something that the user can mend; `code` says what kind.");
  internal_type = add_exception(module, "sprat._core.InternalError", "A fault in sprat itself.");
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_error(error_type, error.code(), error.what());
    } catch (const std::bad_alloc&) {
      raise_error(error_type, ErrorCode::out_of_memory,
                  "the process is out of memory; use smaller inputs or a smaller model");
    } catch (const InternalError& error) {
      PyErr_SetObject(internal_type.ptr(), shown(error.what()).ptr());
    }
  });
}

}  // namespace
}  // namespace sprat::python

NB_MODULE(_core, module) {
  using namespace sprat::python;
  using namespace nb::literals;

  // A daemon thread that still holds a model at exit is no leak of ours.
  nb::set_leak_warnings(false);
  add_exceptions(module);
  add_calls(module);
  add_state(module);
  nb::class_<Method>(module, "Method")
      .def_prop_ro("inputs",
                   [](const Method& method) { return ports_to_python(method.signature().inputs()); })
      .def_prop_ro("outputs",
                   [](const Method& method) { return ports_to_python(method.signature().outputs()); })
      .def("run", run, "feeds"_a, "state"_a = nb::none())
      .def("run_call", run_call, "feeds"_a, "resident"_a, "out"_a, "on_device"_a, "call"_a,
           "state"_a = nb::none())
      .def("statistics", [](const Method& method) { return statistics_to_python(method.statistics()); })
      .def("describe", describe, "shapes"_a)
      .def("text", [](const Method& method) { return shown(method.text()); });
  nb::class_<Model>(module, "Model")
      .def_prop_ro("compiles_late", &Model::compiles_late)
      .def(
          "has_state",
          [](const Model& model, nb::handle method) {
            return !model.compiles_late() && model.program()->method(name_from_python(method)).has_state();
          },
          "method"_a)
      .def("trim", &Model::trim, nb::call_guard<WithoutGil>())
      .def_prop_ro("threads", &Model::threads)
      .def_prop_ro("method_names", method_names)
      .def(
          "method", [](const Model& model, nb::handle name) { return &model.method(name_from_python(name)); },
          "name"_a = "main", nb::rv_policy::reference_internal);
  nb::class_<WarmScope>(module, "KeepWarm")
      .def(nb::init<>())
      .def(
          "end", [](WarmScope& warm) { warm.scope.reset(); }, nb::call_guard<WithoutGil>());
  module.def("compile", compile, "recipe"_a, "call"_a);
  module.def("operator_names", operator_names);
  module.def("files_of", files_of, "path"_a);
  add_binaries(module);
  add_vulkan(module);
  add_qnn(module);
  module.def("device_counters", device_counters);
  module.def("cpu_isa", [] { return shown(sprat::cpu::best_kernels().name); });
  module.def("measure_peak_gflops", sprat::cpu::measure_peak_gflops, "threads"_a,
             nb::call_guard<WithoutGil>());
  add_optimize(module);
  add_verify(module);
  module.def("read_tensor", read_tensor, "path"_a);
}
