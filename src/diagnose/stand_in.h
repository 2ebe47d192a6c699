// The reference back end in another's place, which shows whether that one's kernels are to blame.
#pragma once

#include <memory>

#include "backend/backend.h"

namespace sprat::diagnose {

/// It has the name and the limits of `real`, so the passes do the same, but computes with the plain loops in
/// full precision. It refuses the same nodes too, unless it `takes_all`, as the last back end must when
/// passes are left out.
std::shared_ptr<const backend::Backend> stand_in_for(std::shared_ptr<const backend::Backend> real,
                                                     bool takes_all);

/// The same, but it rounds every operand and result to float16, with no subnormals, as a sound NPU may.
std::shared_ptr<const backend::Backend> stand_in_with_halves(std::shared_ptr<const backend::Backend> real);

}  // namespace sprat::diagnose
