// The memory that a run of a saved program takes, found without running it. See docs/memory.md.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/program.h"

namespace sprat::compiler {

/// In bytes. No two count the same memory, but for `whole_tables`.
struct Footprint {
  /// Of all methods, without the tables and those that a device holds.
  int64_t weights = 0;
  /// The pages of embedding tables that one run reads, if its rows lie scattered; and all their pages.
  int64_t tables = 0;
  int64_t whole_tables = 0;
  /// With the kernels' scratch.
  int64_t arena = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t state = 0;
  int64_t device_weights = 0;
  int64_t device_work = 0;
  /// The graphs and plans on the heap. It is an estimate.
  int64_t bookkeeping = 0;

  /// Why a run may need more, such as `the input "x" has dynamic sizes`. Empty if none will.
  std::string why_more;

  int64_t total() const;
  /// Once many runs have read every row of the tables.
  int64_t most() const { return total() - tables + whole_tables; }
};

/// `shapes` has those of any of the inputs, by name, and they fit the signature.
Footprint footprint_of(const runtime::Program& program, const runtime::Method& method,
                       const std::map<std::string, ir::Ints>& shapes, int threads);

}  // namespace sprat::compiler
