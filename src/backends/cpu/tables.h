// Constants of which a run reads only some rows, so that only those come into memory from a mapped binary.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/stored_parts.h"

namespace sprat::cpu {

struct Table {
  backend::ConstantKey key;
  int64_t bytes = 0;
  int64_t row_bytes = 0;
  /// The shape of the indices that pick them.
  ir::Shape picks;

  /// What a run is expected to bring into memory, if its rows lie scattered.
  int64_t bytes_read(const ir::Bindings& sizes) const;
};

/// One for each gather from a constant that nothing else reads.
std::vector<Table> tables_of(const ir::Graph& graph);

}  // namespace sprat::cpu
