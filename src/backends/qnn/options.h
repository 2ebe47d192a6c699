// How Qualcomm's NPU is opened. docs/qnn-libraries.md describes each option.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "backend/configuration.h"

namespace sprat::qnn {

struct Soc {
  std::string_view name;
  /// QNN's number for it.
  uint32_t model = 0;
};

std::span<const Soc> known_socs();
/// Throws invalid_argument, with the names that there are.
const Soc& soc_named(std::string_view name);

/// With `system`, the NPU's clocks are left alone.
enum class Performance : uint8_t { system, power_saver, balanced, high, burst };
enum class Priority : uint8_t { low, normal, normal_high, high };

std::string_view to_string(Performance performance);
std::string_view to_string(Priority priority);

struct Options {
  std::string name = "qnn";
  /// The path of libQnnHtp.so or of its folder. Empty means that it is looked for.
  std::string library;
  std::string soc = "SM8650";
  Performance performance = Performance::system;
  /// Megabytes of the NPU's own memory that a graph may use. 0 leaves it to QNN.
  int64_t vtcm = 0;
  Priority priority = Priority::normal;
  bool share_weights = false;
  /// Weights that the caller provides go to QNN through its callbacks.
  bool callbacks = false;

  static Options from(backend::Configuration& configuration);
};

std::string to_string(const Options& options);

/// Those that a binary stores, with the others at their defaults.
Options stored(const Options& options);

}  // namespace sprat::qnn
