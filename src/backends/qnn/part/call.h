// Running one graph of a QNN binary as a part.
#pragma once

#include <functional>

#include "backend/backend.h"
#include "backends/qnn/part/part_record.h"

namespace sprat::qnn {

/// Throws damaged_binary unless the graph has just the ports that the record states.
void check_ports(const PartRecord& record, const NpuGraph& graph);

/// `graph` is asked at each run, so that binding needs no NPU. The record outlives the result.
std::unique_ptr<backend::BoundPart> make_call(const PartRecord& record,
                                              std::function<const NpuGraph&()> graph);

}  // namespace sprat::qnn
