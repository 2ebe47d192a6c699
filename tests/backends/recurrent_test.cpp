// The recurrent layers of speech models.
#include "backends/graph_text.h"
#include "backends/suite.h"

namespace sprat::testing {
namespace {

TEST_P(EveryBackend, RunsAnLstm) {
  struct Sizes {
    int64_t directions, steps, batch, hidden;
    bool has_peepholes = false;
    bool constant_weights = true;
  };
  for (const auto& [directions, steps, batch, hidden, has_peepholes, constant_weights] :
       {Sizes{1, 1, 1, 1}, {2, 5, 3, 7, true}, {1, 9, 2, 36, false, false}, {2, 3, 1, 130}}) {
    GraphText g;
    std::vector operands = {g.input({directions, steps, batch, 4 * hidden}),
                            g.operand({directions, 4 * hidden, hidden}, constant_weights),
                            g.input({directions, batch, hidden}), g.input({directions, batch, hidden})};
    if (has_peepholes) operands.push_back(g.constant({directions, 3 * hidden}));
    check({.text = g.finish({g.node("lstm", operands)}), .tolerance = 1e-4});
  }
}

}  // namespace
}  // namespace sprat::testing
