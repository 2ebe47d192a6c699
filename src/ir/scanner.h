// The tokens of the text form.
#pragma once

#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/error.h"

namespace sprat::ir {

/// A letter or underscore, then any of those, digits and dots.
bool is_word(std::string_view text);

/// Reads tokens on demand, past spaces and comments. Errors carry no place: the caller adds place().
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  /// The first character of the next token, or 0 at the end.
  char peek();
  bool at_end();
  bool accept(char punctuation);
  void expect(char punctuation);
  /// The next run of letters, digits, underscores and dots, which may be empty.
  std::string_view peek_word();
  bool accept(std::string_view keyword);
  void expect(std::string_view keyword);
  std::string_view word(std::string_view wanted);
  /// Whether a word and `=` come next.
  bool at_assignment();
  std::string quoted();

  /// Floats may be `inf` or `nan`. `wanted` describes the type.
  template <class T>
  T number(std::string_view wanted) {
    peek();
    T value{};
    const auto [end, error] = std::from_chars(text_.data() + next_, text_.data() + text_.size(), value);
    if (error != std::errc()) unexpected(wanted);
    next_ = end - text_.data();
    if (next_ < text_.size() && text_[next_] == '.') unexpected(wanted);
    return value;
  }

  /// Items between brackets, with commas between them.
  template <class Item>
  void list(char open, char close, const Item& parse_item) {
    expect(open);
    if (accept(close)) return;
    do {
      parse_item();
    } while (accept(','));
    expect(close);
  }

  /// Where the token that was last looked at starts; blame() makes place() name an earlier one.
  size_t position() const { return token_; }
  void blame(size_t position) { token_ = position; }
  /// Such as "line 3, column 14".
  std::string place() const;
  [[noreturn]] void unexpected(std::string_view wanted) const;
  template <class... Parts>
  [[noreturn]] static void refuse(const Parts&... message) {
    fail(ErrorCode::invalid_model, message...);
  }

 private:
  std::string_view text_;
  size_t next_ = 0;
  size_t token_ = 0;
};

}  // namespace sprat::ir
