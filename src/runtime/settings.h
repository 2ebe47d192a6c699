// The choices that a program is compiled with, that its binary stores, and that a load can override.
#pragma once

#include <cstdint>
#include <optional>

namespace sprat::runtime {

struct Settings {
  /// 0, the default, means all that are available.
  std::optional<int> threads;
  /// The most working memory of one session, in bytes. 0, the default, means no limit.
  std::optional<int64_t> memory_limit;
  /// A binary that would run suboptimally is refused, where by default it loads with a warning.
  std::optional<bool> strict;
  /// A load reads all the weights, to check their checksums.
  std::optional<bool> verify_weights;
  /// Each session then draws the same random numbers. By default each draws its own.
  std::optional<int64_t> seed;

  /// These, with those of `stored` wherever one is unset.
  Settings over(const Settings& stored) const;
  /// Throws invalid_configuration for a value that is out of range.
  void check() const;
};

}  // namespace sprat::runtime
