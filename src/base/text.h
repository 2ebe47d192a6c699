// Building messages: g++ 12 has no <format>.
#pragma once

#include <concepts>
#include <cstdint>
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

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  ((text += text_of(parts)), ...);
  return text;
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
