// What the NPU takes. The answers come from lowering the nodes, with QNN validating each operator.
#pragma once

#include "backend/backend.h"
#include "backends/qnn/device/npu.h"

namespace sprat::qnn {

/// `nodes` are in running order.
std::optional<std::string> refusal_of(const Npu& npu, std::span<const ir::Node* const> nodes);

/// The quantised operators, and any other with the nodes that prepare its constants.
std::vector<backend::Group> groups_of(const Npu& npu, const ir::Graph& graph);

}  // namespace sprat::qnn
