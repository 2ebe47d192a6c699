// Methods as bytes: their signatures and routines. Each is a stream of its own, since each numbers its
// symbols from 0. Private to this layer.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace sprat::format {

/// It leaves out the elements of constants, and what runtime::plan_lifetimes works out.
std::vector<std::byte> write_method(const runtime::Method& method);

/// Every position of a slot or part is in range, and each control has the regions of its kind. The rest is
/// for validate.
runtime::Method read_method(std::span<const std::byte> bytes, size_t part_count);

}  // namespace sprat::format
