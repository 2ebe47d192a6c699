// A composite that a back end refuses is offered again in pieces.
#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "backend/backend.h"

namespace sprat::backend {

/// Why the back end takes neither the node nor all its pieces, or nothing if it takes either.
std::optional<std::string> refusal_even_in_pieces(const Backend& backend, const ir::Node& node);

/// The nodes of the groups that the back end accepts.
std::unordered_set<const ir::Node*> taken_in_groups(const ir::Graph& graph, const Backend& backend);

/// Replaces each composite that the back end takes neither alone nor in a group by its pieces. It leaves the
/// regions alone.
void decompose_refused(ir::Graph& graph, const Backend& backend);

}  // namespace sprat::backend
