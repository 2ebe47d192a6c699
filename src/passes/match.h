// Questions about numbers and sizes that only passes ask. Those about neighbours are in ir/patterns.h.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/patterns.h"

namespace sprat::passes {

/// The element of a constant that has exactly one.
std::optional<double> scalar_of(const ir::Value* value);
/// Whether it is a constant with elements that all are `number`, in the sign of zero too. It reads no
/// further than the first that differs.
bool is_filled_with(const ir::Value* value, double number);

/// Whether a model that means `exact` would hold `stored`, given the rounding of `dtype`.
bool is_close(double stored, double exact, DType dtype);

struct Scaling {
  ir::Value* operand = nullptr;
  double factor = 1;
};
/// If the node multiplies or divides floats by one finite constant other than 0, and keeps their shape.
std::optional<Scaling> as_scaling(const ir::Node* node);

/// True only if no element is ever below zero. Elements may be NaN.
bool is_never_negative(const ir::Value* value);

/// For two sizes that broadcast with each other: true only if the result is `size` in every run.
bool covers(const ir::Dim& size, const ir::Dim& other);

}  // namespace sprat::passes
