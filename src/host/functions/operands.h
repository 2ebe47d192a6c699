// Checked access to the operands of a call.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "host/functions/functions.h"

namespace sprat::host {

/// `ranks` has an entry for each operand, then one for the result. `integers` is the length of that list.
void expect_form(const ir::CallAttrs& attrs, Operands operands, const Array& y,
                 std::initializer_list<size_t> ranks, size_t integers = 0);

template <class T, class Byte>
auto* checked_elements(const BasicArray<Byte>& array, const ir::CallAttrs& attrs) {
  expect_call(array.dtype == dtype_of<T>(), attrs);
  return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(array.data);
}

}  // namespace sprat::host
