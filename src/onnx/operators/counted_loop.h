// A loop that an operator's own formula needs.
#pragma once

#include <functional>
#include <vector>

#include "onnx/operators/body.h"

namespace sprat::onnx {

/// Gives the next state, of the same type, and then any items. Outer values come in through `body.capture`.
using CountedStep =
    std::function<std::vector<ir::Value*>(Body& body, ir::Value* iteration, ir::Value* state)>;

/// Gives the last state, and then each item stacked along a new first axis.
std::vector<ir::Value*> counted_loop(NodeContext& node, const ir::Dim& count, ir::Value* state,
                                     const CountedStep& step);

}  // namespace sprat::onnx
