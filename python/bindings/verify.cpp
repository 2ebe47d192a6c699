#include "verify.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arguments.h"
#include "arrays.h"
#include "call.h"
#include "compiler/signatures.h"
#include "diagnose/verify.h"
#include "host/copy.h"
#include "lists.h"
#include "text.h"

namespace sprat::python {
namespace {

diagnose::Tensors tensors_from(const nb::dict& arrays, const runtime::Signature* signature) {
  diagnose::Tensors tensors;
  const Inputs inputs(arrays, signature);
  for (const runtime::Feed& feed : inputs.feeds()) tensors.emplace(feed.name, host::copy_of(feed.array));
  return tensors;
}

nb::dict arrays_from(const diagnose::Tensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) {
    Outputs copy(1);
    std::ranges::copy(tensor.bytes(),
                      copy.provide(0, tensor.dtype(), tensor.shape(), std::ssize(tensor.bytes())));
    nb::object array = copy.take_arrays()[0];
    if (tensor.dtype() == DType::bf16)
      array = array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
    arrays[name_to_python(name)] = array;
  }
  return arrays;
}

template <class T, class Convert>
nb::object or_none(const std::optional<T>& value, const Convert& convert) {
  return value ? nb::object(convert(*value)) : nb::none();
}

nb::dict source_entry(const ir::SourceNode& node) {
  nb::dict entry;
  entry["node"] = shown(node.name);
  entry["operator"] = shown(node.op_type);
  return entry;
}

nb::dict difference_entry(const diagnose::TensorDifference& found) {
  const diagnose::Difference& difference = found.difference;
  nb::dict entry;
  entry["tensor"] = shown(found.tensor);
  entry["error"] = difference.error;
  entry["noise"] = difference.noise;
  entry["unequal"] = difference.count;
  entry["position"] = difference.position < 0 ? std::nullopt : std::optional(difference.position);
  entry["shapes"] = difference.shapes;
  entry["actual"] = difference.actual;
  entry["expected"] = difference.expected;
  return entry;
}

nb::dict fault_entry(const diagnose::Fault& fault) {
  nb::dict entry = source_entry(fault.node);
  entry["subgraph"] = list_of(fault.nodes, source_entry);
  entry["difference"] = difference_entry(fault.shown);
  entry["pass_name"] = fault.pass.empty() ? nb::none() : nb::object(shown(fault.pass));
  entry["backend"] = fault.backend.empty() ? nb::none() : nb::object(shown(fault.backend));
  entry["kernels"] = list_of(fault.kernels, shown);
  entry["magnitude"] = fault.magnitude;
  return entry;
}

nb::dict verdict_entry(const diagnose::Verdict& verdict) {
  nb::dict entry;
  entry["cause"] = shown(to_string(verdict.cause));
  entry["tolerance"] = verdict.tolerance;
  entry["outputs"] = list_of(verdict.outputs, difference_entry);
  entry["tipped"] = or_none(verdict.tipped, source_entry);
  entry["fault"] = or_none(verdict.fault, fault_entry);
  entry["remedy"] = or_none(verdict.remedy, [](const diagnose::Remedy& remedy) {
    nb::dict result;
    result["keep_fp32"] = list_of(remedy.nodes, shown);
    result["adds_cpu"] = remedy.adds_cpu;
    return result;
  });
  entry["first_non_finite"] = or_none(verdict.first_non_finite, [](const diagnose::NonFinite& found) {
    nb::dict result = source_entry(found.node);
    result["tensor"] = shown(found.tensor);
    result["is_nan"] = found.is_nan;
    result["is_expected"] = found.is_expected;
    return result;
  });
  entry["layers"] = list_of(verdict.layers, [](const diagnose::LayerError& layer) {
    nb::dict result = source_entry(layer.node);
    result["tensor"] = shown(layer.tensor);
    result["own"] = layer.own;
    result["total"] = layer.total;
    return result;
  });
  return entry;
}

nb::tuple verify(nb::handle recipe, const compiler::Method& loaded, const nb::dict& inputs,
                 nb::handle request, Call& call) {
  const compiler::LoadOptions configuration = options_from_python(recipe);
  const std::vector<compiler::MethodSource> methods = methods_from_python(recipe);
  const diagnose::Tensors feeds = tensors_from(inputs, &loaded.signature());
  const diagnose::VerifyOptions options = {
      .tolerance = nb::cast<std::optional<double>>(request.attr("tolerance")),
      .expected = tensors_from(nb::dict(request.attr("expected")), nullptr),
      .is_from_peer = nb::cast<bool>(request.attr("is_from_peer")),
      .wants_layers = nb::cast<bool>(request.attr("wants_layers")),
      .wants_model = nb::cast<bool>(request.attr("wants_model")),
      .on_stage = [request](std::string_view stage) {
        const nb::gil_scoped_acquire gil;
        request.attr("on_stage")(shown(stage));
      }};
  diagnose::Verdict verdict;
  call.perform([&] { verdict = diagnose::verify(methods.at(0), configuration, feeds, options); });
  const diagnose::Fault none;
  const diagnose::Fault& fault = verdict.fault ? *verdict.fault : none;
  return nb::make_tuple(verdict_entry(verdict), nb::bytes(fault.model.data(), fault.model.size()),
                        arrays_from(fault.inputs));
}

nb::bytes with_all_exposed(nb::handle given_path) {
  const std::string path = path_from_python(given_path);
  const std::string model = diagnose::with_all_exposed({map_file(path), path});
  return nb::bytes(model.data(), model.size());
}

}  // namespace

void add_verify(nb::module_& module) {
  using namespace nb::literals;
  module.def("verify", verify, "recipe"_a, "loaded"_a, "inputs"_a, "request"_a, "call"_a);
  module.def("with_all_exposed", with_all_exposed, "path"_a);
}

}  // namespace sprat::python
