// All that sprat must know of a graph in a QNN binary. docs/format-parts.md gives its encoding.
#pragma once

#include <map>

#include "backends/qnn/lower/lowering.h"
#include "ir/serialize.h"

namespace sprat::qnn {

struct PartRecord {
  std::string graph;
  std::vector<ir::TensorType> input_types;
  std::vector<ir::TensorType> output_types;
  std::vector<Crossing> inputs;
  std::vector<Crossing> outputs;

  // For reports.
  ir::Origin origin;
  int64_t flops = 0;
  int64_t highest_rank = 0;
  /// How many there are of each of QNN's operators.
  std::map<std::string, int64_t> operators;
};

PartRecord record_of(const ir::Graph& part, const Lowered& lowered);

void write_record(const PartRecord& record, ir::Writer& out);
PartRecord read_record(ir::Reader& in);

}  // namespace sprat::qnn
