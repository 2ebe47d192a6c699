// What Writer and Reader must agree on, beyond the names that the text form uses too.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace sprat::ir {

/// A longer name is spelt out each time, so that a small file cannot have a long text copied many times.
inline constexpr size_t kLongestSharedName = 255;

/// In the order of AtomKind.
inline constexpr std::array<std::string_view, 7> kAtomKindNames = {"symbol", "floor_div", "floor_mod", "min",
                                                                   "max",    "broadcast", "group"};

}  // namespace sprat::ir
