// The functions that Op::call names. To add one, write it in its family's file and list it at that file's
// end. Context binaries store the names, so a function's meaning never changes.
#pragma once

#include <span>
#include <string_view>

#include "host/primitives.h"

namespace sprat::host {

struct Function {
  std::string_view name;
  /// `y` is never empty. Nothing has checked the operands or the attributes.
  void (*compute)(const ir::CallAttrs& attrs, Operands operands, const Array& y);
};

/// Null if there is none.
const Function* find_function(std::string_view name);

/// For what the importer guarantees of a call, so that only a damaged binary can fail it.
void expect_call(bool is_well_formed, const ir::CallAttrs& attrs);

std::span<const Function> bit_functions();
std::span<const Function> box_functions();
std::span<const Function> fourier_functions();
std::span<const Function> random_functions();
std::span<const Function> searching_functions();
std::span<const Function> sequential_functions();
std::span<const Function> string_functions();

}  // namespace sprat::host
