// Finding QNN's libraries at run time. None is ever unloaded, since their static destructors would crash.
#pragma once

#include <string>

#include "backends/qnn/device/abi.h"

namespace sprat::qnn {

/// The release that sprat was tested with, and the versions of its two interfaces. QNN does not promise that
/// layouts stay the same between versions, so no other is taken.
inline constexpr const char* kTestedRelease = "2.51";
inline constexpr abi::Version kTestedInterface = {2, 40, 0};
inline constexpr abi::Version kTestedSystemInterface = {1, 15, 0};

struct Library {
  /// `path` is Options::library. Throws device_failed if there is none, and other_version for an untested
  /// one.
  explicit Library(const std::string& path);

  /// Another library from the same place, or null.
  void* open_beside(const char* file) const;

  /// Ends in a slash, or is empty for the system's search path.
  std::string folder;
  const abi::Calls* calls = nullptr;
  const abi::SystemCalls* system = nullptr;
  /// Such as "2.51.0".
  std::string release;
};

/// "2.51.0" from "v2.51.0.260101120000".
std::string release_of(const char* build_id);

}  // namespace sprat::qnn
