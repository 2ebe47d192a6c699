// Vulkan under its validation layer, whose findings fail the test.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "backends/vulkan/vulkan_backend.h"
#include "base/log.h"

namespace sprat::testing {

/// While it is not negative, findings are counted here and fail nothing.
inline std::atomic<int> expected_findings = -1;

inline vulkan::Options vulkan_options(std::string_view text) {
  backend::Configuration configuration(text);
  vulkan::Options options = vulkan::Options::from(configuration);
  configuration.check_all_taken();
  return options;
}

/// The device of the last configuration stays open, so that its pipelines serve the next test.
inline std::unique_ptr<vulkan::Backend> validated_vulkan(std::string_view configuration = "vulkan") {
  set_log_sink(
      [](LogLevel /*level*/, const std::string& message) {
        if (expected_findings < 0) ADD_FAILURE() << message;
        if (expected_findings >= 0 && message.find("SYNC-HAZARD") != std::string::npos) ++expected_findings;
      },
      LogLevel::error);
  vulkan::Options options = vulkan_options(configuration);
  options.validate = true;
  static auto& last = *new std::unique_ptr<vulkan::Backend>;
  last = vulkan::open_backend(options);
  return vulkan::open_backend(options);
}

}  // namespace sprat::testing
