// A section of weights that the application provides. Private to this layer.
#pragma once

#include <cstddef>
#include <memory>

#include "format/load.h"

namespace sprat::format {

/// Asks the provider, and has it release the section when the result is freed, or at once if what it gave is
/// of no use: that throws invalid_argument.
std::shared_ptr<const Storage> ask_for(std::shared_ptr<WeightProvider> provider, size_t index,
                                       const Section& section);

}  // namespace sprat::format
