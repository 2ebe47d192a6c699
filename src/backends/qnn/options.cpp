#include "backends/qnn/options.h"

#include <algorithm>
#include <array>

namespace sprat::qnn {
namespace {

constexpr std::array<Soc, 11> kSocs = {{{"SM8450", 36},
                                        {"SM8475", 42},
                                        {"SM8550", 43},
                                        {"SM8650", 57},
                                        {"SM8750", 69},
                                        {"SM8850", 87},
                                        {"SA8255", 52},
                                        {"SA8295", 39},
                                        {"SXR1230P", 45},
                                        {"SXR2230P", 53},
                                        {"SXR2330P", 75}}};

constexpr std::array<std::string_view, 5> kPerformanceNames = {"system", "power_saver", "balanced", "high",
                                                               "burst"};
constexpr std::array<std::string_view, 4> kPriorityNames = {"low", "normal", "normal_high", "high"};

template <class Choice>
Choice take_choice(backend::Configuration& configuration, const std::string& option, Choice otherwise,
                   std::span<const std::string_view> names) {
  const std::optional<std::string> text = configuration.take_text(option);
  if (!text) return otherwise;
  const auto found = std::ranges::find(names, *text);
  if (found == names.end()) configuration.refuse(cat(option, " must be one of ", join(names, ", ")));
  return static_cast<Choice>(found - names.begin());
}

}  // namespace

std::span<const Soc> known_socs() { return kSocs; }

const Soc& soc_named(std::string_view name) {
  std::string names;
  for (const Soc& soc : kSocs) {
    if (soc.name == name) return soc;
    names += cat(names.empty() ? "" : ", ", soc.name);
  }
  fail(ErrorCode::invalid_argument, "there is no SoC ", in_quotes(name), "; soc must be one of ", names);
}

std::string_view to_string(Performance performance) {
  return kPerformanceNames[static_cast<size_t>(performance)];
}

std::string_view to_string(Priority priority) { return kPriorityNames[static_cast<size_t>(priority)]; }

Options Options::from(backend::Configuration& configuration) {
  // Far more than any NPU has, but it catches a size given in bytes.
  constexpr int64_t kMostVtcm = 1024;
  Options options;
  options.name = configuration.take_text("name").value_or(options.name);
  options.library = configuration.take_text("library").value_or("");
  options.soc = configuration.take_text("soc").value_or(options.soc);
  try {
    soc_named(options.soc);
  } catch (const Error& error) {
    configuration.refuse(error.what());
  }
  options.performance = take_choice(configuration, "performance", options.performance, kPerformanceNames);
  options.vtcm = configuration.take_integer("vtcm", options.vtcm, 0, kMostVtcm);
  options.priority = take_choice(configuration, "priority", options.priority, kPriorityNames);
  options.share_weights = configuration.take_flag("share_weights");
  options.callbacks = configuration.take_flag("callbacks");
  return options;
}

std::string to_string(const Options& options) {
  const Options usual;
  std::string text = usual.name;
  const auto add = [&](std::string_view option, auto field) {
    text += backend::option_text(option, options.*field, usual.*field);
  };
  add("name", &Options::name);
  add("library", &Options::library);
  add("soc", &Options::soc);
  add("performance", &Options::performance);
  add("vtcm", &Options::vtcm);
  add("priority", &Options::priority);
  add("share_weights", &Options::share_weights);
  add("callbacks", &Options::callbacks);
  return text;
}

Options stored(const Options& options) {
  return {
      .name = options.name, .soc = options.soc, .vtcm = options.vtcm, .share_weights = options.share_weights};
}

}  // namespace sprat::qnn
