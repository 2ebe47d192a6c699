// Numbers and text as little-endian bytes, for saved binaries. docs/format-parts.md gives the encodings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace sprat {

class ByteWriter {
 public:
  void u8(uint8_t value) { bytes_.push_back(std::byte{value}); }
  void u32(uint32_t value);
  void u64(uint64_t value);
  void f32(float value);
  void flag(bool value) { u8(value ? 1 : 0); }
  /// In as few bytes as it needs. Counts, indices and sizes are written so.
  void number(uint64_t value);
  /// The same for a value that may be negative.
  void integer(int64_t value);

  void raw(std::span<const std::byte> bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }
  /// With its length in front, as is text.
  void blob(std::span<const std::byte> bytes);
  void text(std::string_view text) { blob(std::as_bytes(std::span(text))); }

  size_t size() const { return bytes_.size(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::vector<std::byte> take() { return std::exchange(bytes_, {}); }

 private:
  std::vector<std::byte> bytes_;
};

/// Reads what a ByteWriter wrote, from bytes that may be anything. Every failure throws damaged_binary. The
/// spans and views that it gives point into those bytes.
class ByteReader {
 public:
  explicit ByteReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  uint8_t u8() {
    if (remaining() == 0) [[unlikely]] {
      fail_short(1);
    }
    return static_cast<uint8_t>(bytes_[position_++]);
  }
  uint32_t u32();
  uint64_t u64();
  float f32();
  bool flag();
  uint64_t number();
  int64_t integer();

  /// A number that fits int64_t.
  int64_t size();
  /// A number of items that follow, each of `least_bytes` or more. So it is safe to reserve that many.
  size_t count(size_t least_bytes = 1);
  /// A number below `limit`. The error says that there is no such `what`.
  size_t index(size_t limit, std::string_view what);

  std::span<const std::byte> raw(uint64_t length);
  std::span<const std::byte> blob() { return raw(number()); }
  /// Any bytes: it need not be UTF-8.
  std::string_view text();

  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }
  void expect_end() const;

 private:
  [[noreturn]] void fail_short(uint64_t wanted) const;

  std::span<const std::byte> bytes_;
  size_t position_ = 0;
};

template <class... Parts>
[[noreturn]] void fail_damaged(const Parts&... cause) {
  fail(ErrorCode::damaged_binary, cause...);
}

/// Calls `read`. What would be the fault of a model or an input is, in a binary, damage.
template <class Read>
decltype(auto) blaming_binary(Read&& read) {
  try {
    return std::forward<Read>(read)();
  } catch (const Error& error) {
    switch (error.code()) {
      case ErrorCode::invalid_argument:
      case ErrorCode::invalid_model:
      case ErrorCode::invalid_input:
      case ErrorCode::unsupported: fail_damaged(error.what());
      default: throw;
    }
  }
}

}  // namespace sprat
