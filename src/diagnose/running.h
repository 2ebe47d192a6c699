// One compile and one run of a model, from tensors to tensors.
#pragma once

#include <string>
#include <vector>

#include "compiler/model.h"
#include "diagnose/difference.h"

namespace sprat::diagnose {

struct Kernel {
  std::string backend;
  std::string name;
};

/// Takes the inputs that it needs from `known`, and gives the outputs that are plain tensors. `kernels`,
/// unless it is null, gets those that the model was compiled to.
Tensors run_once(compiler::MethodSource method, const compiler::LoadOptions& options, const Tensors& known,
                 std::vector<Kernel>* kernels = nullptr);

/// For the graph as it is imported, on the plain loops.
compiler::LoadOptions reference_options(const compiler::LoadOptions& real);

}  // namespace sprat::diagnose
