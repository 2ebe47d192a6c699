// Stores each state tensor with the axis along which it grows first. Its old value is then the start of its
// new one, so a concat need only write what is new, and the transposes around it are mere views.
#pragma once

#include "compiler/ties.h"
#include "runtime/program.h"

namespace sprat::compiler {

/// Gives the model those layouts, and puts its state behind its other inputs and outputs. It comes after the
/// passes, which would move the transposes.
void lay_out_state(ir::Model& model, const StateUse& use);

/// After that, moves the state out of the method's signature.
void separate_state(runtime::Method& method, const StateUse& use);

}  // namespace sprat::compiler
