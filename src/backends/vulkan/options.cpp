#include "backends/vulkan/options.h"

namespace sprat::vulkan {

Options Options::from(backend::Configuration& configuration) {
  constexpr int64_t kAnySize = int64_t{1} << 50;
  Options options;
  options.name = configuration.take_text("name").value_or(options.name);
  options.device = configuration.take_integer("device", options.device, 0, 1023);
  options.workers = configuration.take_integer("workers", options.workers, 1, 8);
  options.memory_cap = configuration.take_integer("memory_cap", options.memory_cap, 4096, kAnySize);
  options.weight_cache = configuration.take_integer("weight_cache", options.weight_cache, 0, kAnySize);
  options.cache = configuration.take_text("cache").value_or("");
  options.max_work = configuration.take_integer("max_work", 0, 1000, kAnySize);
  options.staging = configuration.take_flag("staging");
  options.minimum_limits = configuration.take_flag("minimum_limits");
  options.max_range = configuration.take_integer("max_range", 0, 8192, kAnySize);
  options.max_groups = configuration.take_integer("max_groups", 0, 32, kAnySize);
  options.validate = configuration.take_flag("validate");
  return options;
}

std::string to_string(const Options& options) {
  const Options usual;
  std::string text = usual.name;
  const auto add = [&](std::string_view option, auto field) {
    text += backend::option_text(option, options.*field, usual.*field);
  };
  add("name", &Options::name);
  add("device", &Options::device);
  add("workers", &Options::workers);
  add("memory_cap", &Options::memory_cap);
  add("weight_cache", &Options::weight_cache);
  add("cache", &Options::cache);
  add("max_work", &Options::max_work);
  add("staging", &Options::staging);
  add("minimum_limits", &Options::minimum_limits);
  add("max_range", &Options::max_range);
  add("max_groups", &Options::max_groups);
  add("validate", &Options::validate);
  return text;
}

}  // namespace sprat::vulkan
