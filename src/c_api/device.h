#pragma once

#include <sprat/sprat.h>

#include <memory>
#include <string_view>

#include "backend/backend.h"

struct sprat_device {
  static constexpr std::string_view kKind = "device";
  std::shared_ptr<const sprat::backend::Backend> backend;
};
