#include "host/functions/operands.h"

namespace sprat::host {

// Inlined into each function, it would take more room than their loops.
[[gnu::noinline]] void expect_form(const ir::CallAttrs& attrs, Operands operands, const Array& y,
                                   std::initializer_list<size_t> ranks, size_t integers) {
  bool fits = operands.size() + 1 == ranks.size() && attrs.integers.size() == integers;
  for (size_t i = 0; fits && i < ranks.size(); ++i)
    fits = (i < operands.size() ? operands[i].shape : y.shape).size() == ranks.begin()[i];
  expect_call(fits, attrs);
}

}  // namespace sprat::host
