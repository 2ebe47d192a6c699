// What the user asks of sprat-run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sprat::runner {

extern const std::string_view kHelp;

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Request {
  std::string binary;
  std::optional<std::string> method;
  /// Each is NAME=FILE or FILE. Only the model can tell where a name ends.
  std::vector<std::string> inputs;
  std::optional<std::string> folder;
  bool random = false;
  int64_t seed = 0;
  std::map<std::string, int64_t> sizes;
  std::optional<int64_t> threads;
  int64_t repeat = 0;
  bool profile = false;
  bool self_test = false;
  bool use_fallback = false;
  bool info = false;
  bool help = false;
  bool version = false;
};

/// Without the program's own name.
Request parse_command_line(std::span<char* const> arguments);

}  // namespace sprat::runner
