#include "host/functions/functions.h"

namespace sprat::host {

const Function* find_function(std::string_view name) {
  for (const std::span<const Function> family : {
           bit_functions(),         //
           box_functions(),         //
           fourier_functions(),     //
           random_functions(),      //
           searching_functions(),   //
           sequential_functions(),  //
           string_functions(),      //
       }) {
    for (const Function& function : family) {
      if (function.name == name) return &function;
    }
  }
  return nullptr;
}

[[gnu::noinline]] void expect_call(bool is_well_formed, const ir::CallAttrs& attrs) {
  if (is_well_formed) return;
  fail(ErrorCode::invalid_input, "the function ", in_quotes(attrs.function),
       " is unknown or cannot take these operands; compile the model again with this release");
}

}  // namespace sprat::host
