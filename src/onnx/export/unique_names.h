// Hands out names, each once.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/text.h"

namespace sprat::onnx {

class UniqueNames {
 public:
  /// Keeps a name for whoever claims it first: no name is made up that equals it.
  void reserve(const std::string& name) { is_claimed_.try_emplace(name, false); }
  bool claim(const std::string& name) { return !name.empty() && !std::exchange(is_claimed_[name], true); }

  /// `stem`, or that with a number.
  std::string make_up(const std::string& stem) {
    std::string name = stem;
    while (!is_claimed_.try_emplace(name, true).second) name = cat(stem, "_", ++last_number_[stem]);
    return name;
  }

 private:
  std::unordered_map<std::string, bool> is_claimed_;
  std::unordered_map<std::string, int64_t> last_number_;
};

}  // namespace sprat::onnx
