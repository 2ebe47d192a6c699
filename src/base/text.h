// Building messages: g++ 12 has no <format>.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace sprat {

/// The shortest text that reads back as the same number.
std::string number_text(double value);
std::string number_text(float value);

/// A user's name in double quotes, with quotes and control characters escaped.
std::string in_quotes(std::string_view name);

/// Strings and numbers as they are; any other type through its `to_string`.
template <class T>
std::string text_of(const T& value) {
  if constexpr (std::convertible_to<T, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::same_as<T, char>) {
    return std::string(1, value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return number_text(value);
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    return std::string(to_string(value));
  }
}

/// Refers to a value that is not yet text. With its type erased, one function puts all messages together;
/// one for each list of types would take over 100 KB of the runtime library.
class TextPart {
 public:
  explicit TextPart(const char* text) : value_(text), append_(append_characters) {}
  template <class T>
  explicit TextPart(const T& value) : value_(&value), append_(append_value<T>) {}

  void append_to(std::string& text) const { append_(text, value_); }

 private:
  static void append_characters(std::string& text, const void* characters);
  template <class T>
  static void append_value(std::string& text, const void* value) {
    text += text_of(*static_cast<const T*>(value));
  }

  const void* value_;
  void (*append_)(std::string& text, const void* value);
};

std::string cat_parts(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string cat(const Parts&... parts) {
  return cat_parts({TextPart(parts)...});
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ",") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    first = false;
    text += text_of(item);
  }
  return text;
}

}  // namespace sprat
