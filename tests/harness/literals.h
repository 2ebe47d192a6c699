// Tensors written as in the text form.
#pragma once

#include <string_view>

#include "ir/text.h"

namespace sprat::testing {

/// Such as "int32[2,2] {1, 2, 3, 4}".
inline ir::Tensor literal(std::string_view text) {
  return *ir::parse(cat("graph () { %c = constant ", text, " return %c }")).outputs()[0]->constant();
}

}  // namespace sprat::testing
