// QNN's statuses say little: the reason is in its log. This turns the two into our errors.
#pragma once

#include <string>
#include <string_view>

#include "backends/qnn/device/abi.h"
#include "base/error.h"

namespace sprat::qnn {

/// QNN's log callback, which passes each line to ours.
void receive_log(const char* format, uint32_t level, uint64_t time, va_list arguments) noexcept;

/// Gathers the errors that QNN logs on this thread while it lives. It allocates only if there are some.
class Complaints {
 public:
  explicit Complaints(const abi::Calls& calls);
  Complaints(const Complaints&) = delete;
  Complaints& operator=(const Complaints&) = delete;
  ~Complaints();

  /// What was logged since the last check, or else the status's description.
  std::string reason(abi::Status status) const;
  /// Throws "QNN cannot `action`: ...", with `otherwise` unless the status has a code of its own.
  void check(abi::Status status, std::string_view action, ErrorCode otherwise = ErrorCode::device_failed);

 private:
  friend void receive_log(const char*, uint32_t, uint64_t, va_list) noexcept;

  const abi::Calls& calls_;
  std::string logged_;
  Complaints* outer_;
};

}  // namespace sprat::qnn
