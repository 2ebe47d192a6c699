// Making a self-test: its inputs, and the results to expect.
#pragma once

#include <span>
#include <vector>

#include "compiler/model.h"
#include "format/self_test.h"

namespace sprat::compiler {

/// As a compile with no self-test takes them.
std::vector<MethodSource> without_samples(std::vector<MethodSource> sources);

/// Compiles the sources for the CPU in float32, whatever `options` say, and runs each method there. The
/// tolerance suits what `options` would make of them.
std::vector<format::Sample> make_samples(const std::vector<MethodSource>& sources,
                                         const LoadOptions& options);

/// Checks the program and its fallback against the samples, and has it carry them. Throws self_test_failed.
void attach_samples(runtime::ProgramSpec& spec, std::span<const format::Sample> samples, ThreadPool& pool);

}  // namespace sprat::compiler
