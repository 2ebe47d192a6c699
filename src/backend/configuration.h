// How a user names a back end and its options: "reference:max_rank=4:refuse=erf+softmax".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace sprat::backend {

/// A back end takes the options that it knows, and then calls check_all_taken. Every error is
/// invalid_argument, and names the whole text.
class Configuration {
 public:
  explicit Configuration(std::string_view text);

  const std::string& backend() const { return backend_; }

  std::optional<std::string> take_text(const std::string& option);
  /// Its items are joined by `+`.
  std::vector<std::string> take_list(const std::string& option);
  int64_t take_integer(const std::string& option, int64_t otherwise, int64_t least, int64_t most);
  /// "true" or "false"; the option's name alone is true.
  bool take_flag(const std::string& option);
  void check_all_taken() const;

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string text_;
  std::string backend_;
  std::map<std::string, std::string> options_;
  std::vector<std::string> known_;
};

/// What gives an option this value, such as ":workers=2". Empty if it is the usual one.
template <class T>
std::string option_text(std::string_view option, const T& value, const T& usual) {
  if (value == usual) return {};
  if constexpr (std::is_same_v<T, bool>) {
    return cat(':', option);
  } else {
    return cat(':', option, '=', value);
  }
}

}  // namespace sprat::backend
