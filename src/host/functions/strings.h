// What the importer and the functions on strings must agree on. A string is a row of UTF-8, padded with
// zeros.
#pragma once

#include <cstdint>
#include <string_view>

namespace sprat::host {

/// Takes one character from the front of a text that is not empty. A byte that starts none gives -1.
int32_t take_character(std::string_view& text);

/// A regular expression is a list of steps, each three int32: its kind, and two numbers. A step goes on to
/// the next one unless it says otherwise, and a text matches if it ends as the list does.
enum class MatchStep : uint8_t {
  /// Takes a character that lies in one of the ranges from the first number up to the second. They ascend.
  one_of,
  /// Goes on at both of these distances.
  fork,
  // These take nothing, and go on only where they hold.
  text_start,
  text_end,
  line_start,
  line_end,
  word_edge,
  no_word_edge,
};

/// The matcher keeps its state on the stack.
inline constexpr int64_t kMostMatchSteps = 8000;

}  // namespace sprat::host
