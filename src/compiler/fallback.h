// A compiled program as it runs where its devices are missing.
#pragma once

#include <optional>
#include <utility>

#include "runtime/program.h"

namespace sprat::compiler {

/// Empty if it has no fallback. Not for a loaded program, whose unused fallbacks cannot run.
inline std::optional<runtime::ProgramSpec> on_fallback(runtime::ProgramSpec spec) {
  bool has_fallback = false;
  for (runtime::BackendContext& entry : spec.contexts) {
    if (!entry.fallback) continue;
    entry = {"cpu", "cpu", entry.fallback};
    has_fallback = true;
  }
  return has_fallback ? std::optional(std::move(spec)) : std::nullopt;
}

}  // namespace sprat::compiler
