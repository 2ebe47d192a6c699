// A program to a context binary. The same program gives the same bytes, and so does one loaded from them,
// except that it has lost any fallback or self-test that it did not ask a provider for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "runtime/program.h"

namespace sprat::format {

/// The file at `path` stays as it was until the new one is whole. Throws an `io` error that names the path.
void save(const runtime::Program& program, const std::string& path);

/// Calls `allocate` once, with the binary's size, and fills the memory that it gives.
void save(const runtime::Program& program, const std::function<std::byte*(int64_t bytes)>& allocate);

}  // namespace sprat::format
