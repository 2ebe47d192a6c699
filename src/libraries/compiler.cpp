// The compilers of models and of GLSL, in the full library.
#include <algorithm>
#include <cstring>

#include "c_api/claims.h"
#include "c_api/device.h"
#include "c_api/handles.h"
#include "c_api/program.h"
#include "c_api/vulkan.h"
#include "compiler/model.h"
#include "glsl/shader_tools.h"
#include "host/copy.h"

namespace sprat::c_api {
namespace {

onnx::Source onnx_source_of(const sprat_model& model, const std::string& place) {
  if ((model.path == nullptr) == (model.data == nullptr)) {
    fail(ErrorCode::invalid_argument, place, ": give either its path or its data");
  }
  if (model.path != nullptr) return {map_file(model.path), model.path};
  // A copy, because the program may go on reading large tables where they lie.
  const std::span<const std::byte> bytes = bytes_at(model.data, model.bytes, place + ".data");
  Memory copy(std::ssize(bytes));
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  return {.storage = own(std::move(copy))};
}

compiler::MethodSource method_of(const sprat_model& model, const std::string& place) {
  compiler::MethodSource method;
  if (model.method != nullptr) method.name = model.method;
  const auto fix = [&](auto& fixed, const char* name, auto value) {
    if (!fixed.emplace(name, std::move(value)).second) {
      fail(ErrorCode::invalid_argument, place, ": input ", in_quotes(name), " is fixed twice; drop one");
    }
  };
  for (const sprat_shape& shape : array_of(model.shapes, model.shape_count, place + ".shapes")) {
    required(shape.name, place + ": a shape's name");
    if (shape.rank > ir::kMaxRank) {
      fail(ErrorCode::invalid_argument, place, ": the shape for ", in_quotes(shape.name), " has the rank ",
           shape.rank, "; none may be above ", ir::kMaxRank);
    }
    fix(method.shapes, shape.name, ir::Ints(shape.shape, shape.shape + shape.rank));
  }
  const auto copy_values = [&](std::span<const sprat_input> values, auto& copies) {
    for (const sprat_input& value : values) {
      if (value.value) fail(ErrorCode::invalid_argument, place, ": a fixed value must be given on the host");
      fix(copies, value.name,
          host::copy_of(array_from(value, required(value.name, place + ": a value's name"))));
    }
  };
  copy_values(array_of(model.values, model.value_count, place + ".values"), method.values);
  copy_values(array_of(model.self_test_inputs, model.self_test_input_count, place + ".self_test_inputs"),
              method.sample);
  for (const char* name : array_of(model.exposed, model.exposed_count, place + ".exposed"))
    method.taps.exposed.emplace_back(required(name, place + ": an exposed name"));
  for (const char* name : array_of(model.overridden, model.overridden_count, place + ".overridden"))
    method.taps.overridden.emplace_back(required(name, place + ": an overridden name"));
  for (const auto& [output, input] : array_of(model.ties, model.tie_count, place + ".ties"))
    method.ties.push_back(
        {required(output, place + ": a tie's output"), required(input, place + ": a tie's input")});
  for (const char* name : array_of(model.outputs, model.output_count, place + ".outputs"))
    method.outputs.emplace_back(required(name, place + ": an output's name"));
  method.source = onnx_source_of(model, place);
  return method;
}

std::vector<compiler::MethodSource> methods_of(const sprat_model* models, size_t count) {
  std::vector<compiler::MethodSource> methods;
  // The array's stride is the caller's size of the struct, which may not be ours.
  const auto* next = reinterpret_cast<const std::byte*>(array_of(models, count, "models").data());
  for (size_t i = 0; i < count; ++i) {
    const std::string place = cat("models[", i, "]");
    const sprat_model model = read_struct(reinterpret_cast<const sprat_model*>(next), place);
    methods.push_back(method_of(model, place));
    next += model.struct_size;
  }
  return methods;
}

partition::Placement placement_of(const sprat_compile_options& options) {
  partition::Placement placement = {.keep_small_parts = options.keep_small_parts != 0};
  std::map<std::string_view, size_t> groups;
  for (const sprat_rule& rule : array_of(options.rules, options.rule_count, "options.rules")) {
    const std::string place = cat("options.rules[", &rule - options.rules, "]");
    const partition::NodePattern nodes = {required(rule.nodes, place + ".nodes"), place};
    if (rule.kind != SPRAT_RULE_KEEP_FP32) required(rule.target, place + ".target");
    switch (rule.kind) {
      case SPRAT_RULE_PIN: placement.pins.push_back({nodes, rule.target}); break;
      case SPRAT_RULE_EXCLUDE: placement.exclusions.push_back({nodes, rule.target}); break;
      case SPRAT_RULE_KEEP_FP32: placement.kept_in_fp32.push_back(nodes); break;
      case SPRAT_RULE_GROUP: {
        const auto [group, is_new] = groups.try_emplace(rule.target, groups.size());
        if (is_new) placement.groups.push_back({rule.target});
        placement.groups[group->second].members.push_back(nodes);
        break;
      }
      default:
        fail(ErrorCode::invalid_argument, place, ".kind is ", rule.kind, "; give a SPRAT_RULE_ constant");
    }
  }
  return placement;
}

compiler::LoadOptions compile_options_of(const sprat_compile_options& given) {
  compiler::LoadOptions options = {.settings = settings_of(given.config, given.config_count),
                                   .placement = placement_of(given),
                                   .cpu_fallback = given.cpu_fallback != 0};
  if (given.backend_count > 0) options.backends.clear();
  for (const char* backend : array_of(given.backends, given.backend_count, "options.backends")) {
    options.backends.emplace_back(required(backend, "an entry of options.backends"));
  }
  for (sprat_device* device : array_of(given.devices, given.device_count, "options.devices"))
    options.devices.push_back(object_of(device)->backend);
  if (given.precision < SPRAT_PRECISION_FP32 || given.precision > SPRAT_PRECISION_BF16) {
    fail(ErrorCode::invalid_argument, "options.precision is ", given.precision,
         "; give a SPRAT_PRECISION_ constant");
  }
  options.precision = static_cast<backend::Precision>(given.precision);
  options.self_test = given.self_test != 0;
  options.self_test_tolerance = given.self_test_tolerance;
  options.max_memory = given.max_memory;
  if (given.cache_folder != nullptr) options.cache_folder = given.cache_folder;
  if (given.cache_bytes < 0) {
    fail(ErrorCode::invalid_argument, "options.cache_bytes is ", given.cache_bytes,
         "; give a number of bytes, or 0 for the default");
  }
  if (given.cache_bytes > 0) options.cache_bytes = given.cache_bytes;
  return options;
}

}  // namespace

const vulkan::ShaderTools* shader_tools() { return glsl::shader_tools(); }

}  // namespace sprat::c_api

sprat_status sprat_compile(const sprat_model* models, size_t model_count,
                           const sprat_compile_options* options, sprat_program** program) {
  using namespace sprat::c_api;
  return create(program, [&] {
    const sprat_compile_options known = read_struct(options, "options");
    sprat::compiler::LoadOptions choices = compile_options_of(known);
    std::vector<sprat::compiler::MethodSource> methods = methods_of(models, model_count);
    return Claims(known.signal, known.profile).during([&](sprat::runtime::Profile* profile) {
      choices.profile = profile;
      return std::make_shared<sprat_program>(sprat::compiler::Model(std::move(methods), choices).program());
    });
  });
}
