#include "optimize.h"

#include <nanobind/stl/optional.h>

#include "arguments.h"
#include "call.h"
#include "compiler/optimize_file.h"
#include "compiler/signatures.h"
#include "description.h"
#include "text.h"

namespace sprat::python {
namespace {

nb::list declared_inputs(nb::handle given_path) {
  const std::string path = path_from_python(given_path);
  std::vector<runtime::TensorSpec> inputs;
  {
    const WithoutGil released;
    inputs = std::visit([](const auto& model) { return compiler::signature_of(model).inputs(); },
                        onnx::import_model({map_file(path), path}));
  }
  return ports_to_python(inputs);
}

nb::dict figures_to_python(const compiler::FileFigures& figures) {
  nb::dict result;
  result["opset"] = figures.opset;
  result["nodes"] = figures.nodes;
  result["highest_rank"] = figures.highest_rank;
  result["transposes"] = figures.transposes;
  result["bytes_moved"] = nb::int_(nb::float_(figures.bytes_moved));
  return result;
}

nb::dict optimize_file(nb::handle source, nb::handle destination, std::optional<int64_t> max_rank,
                       const nb::dict& shapes, std::optional<int64_t> largest_file) {
  const std::string path = path_from_python(source);
  compiler::OptimizeOptions options{.destination = {.path = path_from_python(destination)},
                                    .max_rank = max_rank.value_or(ir::kMaxRank),
                                    .shapes = shapes_from_python(shapes)};
  if (largest_file) options.destination.largest_file = *largest_file;
  compiler::OptimizeReport report;
  {
    const WithoutGil released;
    report = compiler::optimize_file({map_file(path), path}, options);
  }

  nb::list above_limit;
  for (const auto& [place, rank, reason] : report.above_limit) {
    nb::dict entry;
    entry["place"] = shown(place);
    entry["rank"] = rank;
    entry["reason"] = shown(reason);
    above_limit.append(entry);
  }
  nb::dict result;
  result["before"] = figures_to_python(report.before);
  result["after"] = figures_to_python(report.after);
  result["above_limit"] = above_limit;
  result["external_data"] =
      report.data_path.empty() ? nb::none() : nb::object(name_to_python(report.data_path));
  return result;
}

}  // namespace

void add_optimize(nb::module_& module) {
  using namespace nb::literals;
  module.def("declared_inputs", declared_inputs, "path"_a);
  module.def("optimize_file", optimize_file, "source"_a, "destination"_a, "max_rank"_a.none(), "shapes"_a,
             "largest_file"_a.none());
}

}  // namespace sprat::python
