// Tests of the form "this text becomes that text".
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace sprat::passes {

using Rewrite = bool (*)(ir::Graph&);

/// The pass turns `before` into `after`, up to names, and the interpreter finds that they compute the same.
/// `sizes[i]` is the value of s<i> for that.
::testing::AssertionResult becomes(Rewrite pass, std::string_view before, std::string_view after,
                                   const ir::Ints& sizes = {});

/// The pass changes nothing, and says so.
::testing::AssertionResult stays(Rewrite pass, std::string_view text);

/// `text` with `to` in place of each `from`, of which it has at least one: a near miss, or another spelling.
std::string with(std::string_view text, std::string_view from, std::string_view to);

}  // namespace sprat::passes
