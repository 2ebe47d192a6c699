// sprat._core: the library, for the Python package. Its types are declared in sprat/_core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "backends/cpu/cpu_backend.h"
#include "compiler/model.h"
#include "text.h"

namespace sprat::python {
namespace {

using compiler::Model;

// A model given as bytes is read in place.
class PythonBytes final : public Storage {
 public:
  explicit PythonBytes(nb::bytes bytes)
      : view_(std::as_bytes(std::span(bytes.c_str(), bytes.size()))), owner_(bytes.release()) {}
  PythonBytes(const PythonBytes&) = delete;
  PythonBytes& operator=(const PythonBytes&) = delete;
  ~PythonBytes() override {
    const nb::gil_scoped_acquire gil;
    owner_.dec_ref();
  }

  std::span<const std::byte> bytes() const override { return view_; }

 private:
  std::span<const std::byte> view_;
  nb::handle owner_;
};

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

void load(Model* self, nb::handle source, int threads, const nb::list& backends, nb::handle dump_passes) {
  compiler::LoadOptions options = {
      .threads = threads, .backends = {}, .dump_passes = path_from_python(dump_passes)};
  for (const nb::handle name : backends) options.backends.push_back(name_from_python(name));
  onnx::Source file;
  if (nb::isinstance<nb::bytes>(source)) {
    file.storage = std::make_shared<PythonBytes>(nb::borrow<nb::bytes>(source));
  } else {
    file.path = path_from_python(source);
  }
  without_gil([&] {
    if (!file.storage) file.storage = map_file(file.path);
    new (self) Model(std::move(file), options);
  });
}

nb::list shape_to_python(const std::vector<runtime::DeclaredSize>& shape) {
  nb::list sizes;
  for (const runtime::DeclaredSize& size : shape) {
    if (const auto* name = std::get_if<std::string>(&size)) {
      sizes.append(shown(*name));
    } else {
      sizes.append(std::get<int64_t>(size));
    }
  }
  return sizes;
}

nb::list ports(const std::vector<runtime::TensorSpec>& specs) {
  nb::list list;
  for (const runtime::TensorSpec& spec : specs) {
    const nb::object dtype = spec.dtype ? nb::object(shown(to_string(*spec.dtype))) : nb::none();
    const nb::object shape = spec.shape ? nb::object(shape_to_python(*spec.shape)) : nb::none();
    list.append(nb::make_tuple(name_to_python(spec.name), dtype, shape));
  }
  return list;
}

nb::list run(Model& model, const nb::dict& feeds, runtime::Profile* profile) {
  const Inputs inputs(feeds, model.signature());
  Outputs outputs(model.signature().outputs().size());
  without_gil([&] { model.run(inputs.feeds(), outputs, profile); });
  return outputs.take_arrays();
}

nb::dict step_to_python(const runtime::StepRecord& step) {
  nb::list nodes;
  for (const ir::SourceNode& source : step.info.origin.sources()) nodes.append(shown(source.name));
  nb::dict entry;
  entry["kernel"] = shown(step.info.kernel);
  entry["nodes"] = nodes;
  return entry;
}

nb::list profile(Model& model, const nb::dict& feeds) {
  runtime::Profile timings;
  run(model, feeds, &timings);
  nb::list steps;
  for (const runtime::StepRecord& step : timings.steps()) {
    nb::dict entry = step_to_python(step);
    entry["seconds"] = step.seconds;
    entry["flops"] = step.info.flops;
    steps.append(entry);
  }
  return steps;
}

nb::dict describe(const Model& model, const nb::dict& given_shapes) {
  std::map<std::string, ir::Ints> shapes;
  for (const auto& [name, shape] : given_shapes) {
    if (!nb::try_cast(shape, shapes[name_from_python(name)])) {
      throw nb::type_error("a shape must be a list of integers that fit in 64 bits");
    }
  }
  const compiler::Description description = without_gil([&] { return model.describe(shapes); });

  nb::dict operators;
  for (const auto& [type, count] : description.operator_counts) operators[shown(type)] = count;
  nb::list steps;
  for (const runtime::StepRecord& step : description.survey.steps) {
    nb::dict entry = step_to_python(step);
    entry["backend"] = shown(step.backend);
    entry["reference"] = step.info.reference;
    steps.append(entry);
  }
  nb::dict result;
  result["operators"] = operators;
  result["weight_bytes"] = description.weight_bytes;
  result["arena_bytes"] = description.survey.arena_bytes;
  result["flops"] = description.survey.flops;
  result["steps"] = steps;
  return result;
}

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
  error_type.attr("code") = shown(to_string(ErrorCode::invalid_argument));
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
  nb::class_<Model>(module, "Model")
      .def("__init__", load, "source"_a, "threads"_a, "backends"_a, "dump_passes"_a)
      .def_prop_ro("inputs", [](const Model& model) { return ports(model.signature().inputs()); })
      .def_prop_ro("outputs", [](const Model& model) { return ports(model.signature().outputs()); })
      .def_prop_ro("threads", &Model::threads)
      .def(
          "run", [](Model& model, const nb::dict& feeds) { return run(model, feeds, nullptr); }, "feeds"_a)
      .def("profile", profile, "feeds"_a)
      .def("describe", describe, "shapes"_a)
      .def("text", [](const Model& model) { return shown(model.text()); });
  module.def("cpu_isa", [] { return shown(sprat::cpu::best_kernels().name); });
  module.def("measure_peak_gflops", sprat::cpu::measure_peak_gflops, "threads"_a,
             nb::call_guard<nb::gil_scoped_release>());
  module.def("read_tensor", read_tensor, "path"_a);
}
