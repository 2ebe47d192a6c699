#include "c_api/info.h"

#include "c_api/arguments.h"

namespace sprat::c_api {
namespace {

std::vector<sprat_config> config_of(const runtime::Settings& settings) {
  std::vector<sprat_config> config;
  if (settings.threads) config.push_back({SPRAT_CONFIG_THREADS, *settings.threads});
  if (settings.memory_limit) config.push_back({SPRAT_CONFIG_MEMORY_LIMIT, *settings.memory_limit});
  if (settings.strict) config.push_back({SPRAT_CONFIG_STRICT, *settings.strict});
  if (settings.verify_weights) config.push_back({SPRAT_CONFIG_VERIFY_WEIGHTS, *settings.verify_weights});
  if (settings.seed) config.push_back({SPRAT_CONFIG_SEED, *settings.seed});
  return config;
}

}  // namespace

sprat_section section_to_c(size_t index, const format::Section& section) {
  return {.struct_size = sizeof(sprat_section),
          .index = index,
          .offset = section.offset,
          .bytes = section.size,
          .alignment = section.alignment,
          .method = section.method ? static_cast<int64_t>(*section.method) : int64_t{SPRAT_SHARED},
          .is_self_test = section.is_self_test};
}

template <class T>
const T* Info::keep(std::vector<T> items) {
  const auto kept = std::make_shared<const std::vector<T>>(std::move(items));
  kept_.push_back(kept);
  return kept->data();
}

template <class Item, class Describe>
auto Info::list(const std::vector<Item>& items, const Describe& describe) {
  using Described = std::invoke_result_t<Describe, const Item&>;
  std::vector<Described> described;
  described.reserve(items.size());
  for (const Item& item : items) described.push_back(describe(item));
  const Described* first = keep(std::move(described));
  std::vector<const Described*> pointers(items.size());
  for (size_t i = 0; i < pointers.size(); ++i) pointers[i] = first + i;
  return keep(std::move(pointers));
}

sprat_tensor_info Info::describe_tensor(const runtime::TensorSpec& spec) {
  ensure(spec.dtype && spec.shape, "a compiled method leaves a type or a rank open");
  std::vector<int64_t> shape;
  std::vector<const char*> names;
  for (const runtime::DeclaredSize& size : *spec.shape) {
    const auto* name = std::get_if<std::string>(&size);
    shape.push_back(name ? int64_t{SPRAT_DYNAMIC} : std::get<int64_t>(size));
    names.push_back(name ? name->c_str() : nullptr);
  }
  const int64_t bytes = byte_count(*spec.dtype, shape).value_or(SPRAT_DYNAMIC);
  return {.struct_size = sizeof(sprat_tensor_info),
          .name = spec.name.c_str(),
          .dtype = dtype_to_c(*spec.dtype),
          .rank = spec.shape->size(),
          .shape = keep(std::move(shape)),
          .size_names = keep(std::move(names)),
          .bytes = bytes,
          .form = spec.form.c_str()};
}

sprat_method_info Info::describe_method(const format::MethodSummary& method) {
  const auto tensor = [this](const runtime::TensorSpec& spec) { return describe_tensor(spec); };
  return {.struct_size = sizeof(sprat_method_info),
          .name = method.name.c_str(),
          .inputs = list(method.signature.inputs(), tensor),
          .input_count = method.signature.inputs().size(),
          .outputs = list(method.signature.outputs(), tensor),
          .output_count = method.signature.outputs().size()};
}

Info::Info(format::Summary summary) : summary_(std::move(summary)) {
  const auto method = [this](const format::MethodSummary& item) { return describe_method(item); };
  const auto need = [](const format::Need& item) {
    return sprat_need{sizeof(sprat_need), item.configuration.c_str(), item.has_fallback, item.parts};
  };
  const auto section = [this](const format::Section& item) {
    return section_to_c(&item - summary_.sections.data(), item);
  };
  const std::vector<sprat_config> config = config_of(summary_.settings);
  std::vector<sprat_property> options;
  options.reserve(summary_.compile_options.size());
  for (const auto& [name, value] : summary_.compile_options) options.push_back({name.c_str(), value.c_str()});

  view_ = {.struct_size = sizeof view_,
           .methods = list(summary_.methods, method),
           .method_count = summary_.methods.size(),
           .needs = list(summary_.needs, need),
           .need_count = summary_.needs.size(),
           .config = keep(config),
           .config_count = config.size(),
           .compile_options = keep(std::move(options)),
           .compile_option_count = summary_.compile_options.size(),
           .has_self_test = summary_.has_self_test,
           .format_version = summary_.version,
           .structure_bytes = summary_.structure_bytes,
           .total_bytes = summary_.total_bytes,
           .sections = list(summary_.sections, section),
           .section_count = summary_.sections.size()};
}

}  // namespace sprat::c_api
