#pragma once

#include <sprat/sprat.h>

#include <string_view>

#include "runtime/state.h"

struct sprat_state : sprat::runtime::State {
  static constexpr std::string_view kKind = "state";
  using State::State;
};
