#include "arguments.h"

#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "buffer.h"
#include "host/copy.h"
#include "text.h"

namespace sprat::python {
namespace {

partition::NodePattern pattern_from(nb::handle pattern) {
  return {name_from_python(pattern[0]), name_from_python(pattern[1])};
}

std::vector<partition::NodeRule> rules_from(nb::handle rules) {
  std::vector<partition::NodeRule> result;
  for (const nb::handle rule : rules) result.push_back({pattern_from(rule[0]), name_from_python(rule[1])});
  return result;
}

partition::Placement placement_from(const nb::dict& placement) {
  partition::Placement result = {.pins = rules_from(placement["pins"]),
                                 .exclusions = rules_from(placement["exclusions"]),
                                 .keep_small_parts = nb::cast<bool>(placement["keep_small_parts"])};
  for (const nb::handle group : nb::object(placement["groups"])) {
    result.groups.push_back({name_from_python(group[0])});
    for (const nb::handle member : nb::object(group[1]))
      result.groups.back().members.push_back(pattern_from(member));
  }
  for (const nb::handle nodes : nb::object(placement["kept_in_fp32"]))
    result.kept_in_fp32.push_back(pattern_from(nodes));
  return result;
}

std::map<std::string, ir::Tensor> values_from(const nb::dict& values) {
  std::map<std::string, ir::Tensor> tensors;
  const Inputs inputs(values, nullptr);
  for (const runtime::Feed& feed : inputs.feeds()) tensors.emplace(feed.name, host::copy_of(feed.array));
  return tensors;
}

}  // namespace

std::vector<compiler::MethodSource> methods_from_python(nb::handle recipe) {
  const onnx::Taps taps = {names_from_python(recipe.attr("expose")),
                           names_from_python(recipe.attr("override"))};
  std::vector<compiler::MethodSource> sources;
  std::map<std::string, std::shared_ptr<const Storage>> files;
  for (const nb::handle method : nb::object(recipe.attr("methods"))) {
    const nb::object given = method[1];
    onnx::Source source;
    if (nb::isinstance<nb::bytes>(given)) {
      source.storage = std::make_shared<PythonBuffer>(given);
    } else {
      source.path = path_from_python(given);
      if (!files.contains(source.path)) files[source.path] = map_file(source.path);
      source.storage = files[source.path];
    }
    sources.push_back({name_from_python(method[0]), std::move(source),
                       shapes_from_python(nb::dict(method[2])), values_from(nb::dict(method[3])), taps});
    sources.back().outputs = names_from_python(recipe.attr("outputs"));
    const nb::dict samples = recipe.attr("samples");
    if (samples.contains(method[0])) sources.back().sample = values_from(nb::dict(samples[method[0]]));
    for (const auto& [output, input] : nb::dict(method[4]))
      sources.back().ties.push_back({name_from_python(output), name_from_python(input)});
  }
  return sources;
}

compiler::LoadOptions options_from_python(nb::handle recipe) {
  compiler::LoadOptions options = {
      .settings = settings_from_python(nb::dict(recipe.attr("settings"))),
      .backends = names_from_python(recipe.attr("backends")),
      .placement = placement_from(nb::dict(recipe.attr("placement"))),
      .cpu_fallback = nb::cast<bool>(recipe.attr("cpu_fallback")),
      .cache_folder = path_from_python(recipe.attr("cache")),
      .dump_passes = path_from_python(recipe.attr("dump_passes")),
      .keeps_text = nb::cast<bool>(recipe.attr("keeps_text")),
      .max_memory = nb::cast<int64_t>(recipe.attr("max_memory")),
      .self_test = nb::cast<bool>(recipe.attr("self_test")),
      .self_test_tolerance = nb::cast<double>(recipe.attr("self_test_tolerance"))};
  const std::string precision = name_from_python(recipe.attr("precision"));
  if (precision != "fp32")
    options.precision = precision == "fp16" ? backend::Precision::fp16 : backend::Precision::bf16;
  if (const nb::object bytes = recipe.attr("cache_size"); !bytes.is_none())
    options.cache_bytes = nb::cast<int64_t>(bytes);
  return options;
}

runtime::Settings settings_from_python(const nb::dict& settings) {
  runtime::Settings result;
  const auto take = [&]<class T>(const char* name, std::optional<T>& setting) {
    if (settings.contains(name)) setting = nb::cast<T>(settings[name]);
  };
  take("threads", result.threads);
  take("seed", result.seed);
  take("memory_limit", result.memory_limit);
  take("strict", result.strict);
  take("verify_weights", result.verify_weights);
  return result;
}

std::vector<std::string> names_from_python(nb::handle names) {
  std::vector<std::string> result;
  for (const nb::handle name : names) result.push_back(name_from_python(name));
  return result;
}

std::map<std::string, ir::Ints> shapes_from_python(const nb::dict& shapes) {
  std::map<std::string, ir::Ints> result;
  for (const auto& [name, shape] : shapes) {
    if (!nb::try_cast(shape, result[name_from_python(name)])) {
      throw nb::type_error("a shape must be a list of integers that fit in 64 bits");
    }
  }
  return result;
}

}  // namespace sprat::python
