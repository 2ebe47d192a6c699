#include "devices/named_backends.h"

#include <algorithm>
#include <array>

#include "backend/configuration.h"
#include "backend/registry.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/qnn/qnn_backend.h"
#include "backends/reference/reference_backend.h"
#include "backends/vulkan/vulkan_backend.h"

namespace sprat::devices {
namespace {

backend::Recipe cpu_recipe(backend::Configuration& configuration) {
  const cpu::Options options = {.no_winograd = configuration.take_flag("no_winograd")};
  return {to_string(options), [options] { return cpu::make_backend(cpu::best_kernels(), options); }};
}

backend::Recipe reference_recipe(backend::Configuration& configuration) {
  const auto abilities = reference::Abilities::from(configuration);
  return {to_string(abilities), [abilities] { return reference::make_backend(abilities); }};
}

backend::Recipe vulkan_recipe(backend::Configuration& configuration) {
  const auto options = vulkan::Options::from(configuration);
  return {to_string(options), [options] { return vulkan::open_backend(options); }};
}

backend::Recipe qnn_recipe(backend::Configuration& configuration) {
  const auto options = qnn::Options::from(configuration);
  return {to_string(options), [options] { return qnn::open_backend(options); }};
}

struct NamedBackend {
  std::string_view name;
  backend::Recipe (*recipe)(backend::Configuration&);
};

constexpr std::array<NamedBackend, 4> kBackends = {
    {{"cpu", cpu_recipe}, {"reference", reference_recipe}, {"vulkan", vulkan_recipe}, {"qnn", qnn_recipe}}};

[[noreturn]] void refuse_choice(const std::string& cause) {
  std::vector<std::string> known;
  known.reserve(kBackends.size());
  for (const NamedBackend& entry : kBackends) known.push_back(in_quotes(entry.name));
  fail(ErrorCode::invalid_argument, cause, "; choose from ", join(known, ", "));
}

backend::Recipe recipe_for(const std::string& text) {
  backend::Configuration configuration(text);
  const auto* entry = std::ranges::find(kBackends, configuration.backend(), &NamedBackend::name);
  if (entry == kBackends.end())
    refuse_choice(cat("there is no back end ", in_quotes(configuration.backend())));
  backend::Recipe recipe = entry->recipe(configuration);
  configuration.check_all_taken();
  return recipe;
}

}  // namespace

std::vector<std::shared_ptr<const backend::Backend>> backends_named(
    const std::vector<std::string>& configurations, backend::Backends given) {
  if (configurations.empty()) refuse_choice("the list of back ends is empty");
  for (const auto& device : given) {
    if (std::ranges::count(configurations, device->name()) > 0) continue;
    fail(ErrorCode::invalid_argument, "the device ", in_quotes(device->name()),
         " is given, but is not among the back ends; list it there");
  }
  const auto given_as = [&](std::string_view text) {
    return std::ranges::find(given, text, &backend::Backend::name);
  };
  std::vector<backend::Recipe> recipes;
  for (const std::string& text : configurations) {
    backend::Recipe recipe = given_as(text) != given.end() ? backend::Recipe{text} : recipe_for(text);
    if (std::ranges::count(recipes, recipe.configuration, &backend::Recipe::configuration) == 0) {
      recipes.push_back(std::move(recipe));
    }
  }

  std::vector<std::shared_ptr<const backend::Backend>> backends;
  for (const backend::Recipe& recipe : recipes) {
    std::shared_ptr<const backend::Backend> next =
        recipe.open ? backend::acquire(recipe) : *given_as(recipe.configuration);
    if (std::ranges::count(backends, next->name(), &backend::Backend::name) > 0) {
      fail(ErrorCode::invalid_argument, "two back ends are called ", in_quotes(next->name()),
           ", so pins and reports could not tell them apart; give one the option :name=");
    }
    backends.push_back(std::move(next));
  }
  return backends;
}

std::shared_ptr<const backend::Backend> backend_named(const std::string& configuration) {
  return backend::acquire(recipe_for(configuration));
}

}  // namespace sprat::devices
