// The names of backend/view.h, which nearly every file here uses.
#pragma once

#include "backend/view.h"

namespace sprat::cpu {

using backend::dense_strides;
using backend::inverse_permutation;
using backend::merge_axes;
using backend::offset_of;
using backend::permuted;
using backend::View;
using ir::Ints;

}  // namespace sprat::cpu
