#pragma once

#include <sprat/sprat.h>

#include <vector>

#include "command_line.h"
#include "npy.h"

namespace sprat::runner {

/// In the method's order: from the user's files, and the rest at random if they asked for that.
std::vector<Array> gather_inputs(const Request& request, const sprat_method_info& method);

}  // namespace sprat::runner
