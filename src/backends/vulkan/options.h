// How a Vulkan device is opened. docs/vulkan.md describes each option.
#pragma once

#include <cstdint>
#include <string>

#include "backend/configuration.h"

namespace sprat::vulkan {

struct Options {
  std::string name = "vulkan";
  /// A position among the adapters, or negative for the best.
  int64_t device = -1;
  int64_t workers = 4;
  int64_t memory_cap = int64_t{512} << 20;
  int64_t weight_cache = int64_t{128} << 20;
  /// A folder for the driver's pipeline cache, or empty.
  std::string cache;
  /// The arithmetic of one submission. 0 means what suits the kind of device.
  int64_t max_work = 0;

  // These make one device behave as another.
  bool staging = false;
  bool minimum_limits = false;
  int64_t max_range = 0;
  int64_t max_groups = 0;

  bool validate = false;

  static Options from(backend::Configuration& configuration);
};

std::string to_string(const Options& options);

}  // namespace sprat::vulkan
