// Writes Protocol Buffers' wire format. A message is a string, and joining two strings joins their fields.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "onnx/file/wire.h"

namespace sprat::onnx {

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  return bytes + static_cast<char>(value);
}

inline std::string field_key(int field, WireType type) { return varint(field << 3 | static_cast<int>(type)); }

inline std::string number_field(int field, int64_t value) {
  return field_key(field, WireType::varint) + varint(value);
}

inline std::string real_field(int field, float value) {
  std::string bytes = field_key(field, WireType::fixed32);
  for (int shift = 0; shift < 32; shift += 8) {
    bytes.push_back(static_cast<char>(std::bit_cast<uint32_t>(value) >> shift));
  }
  return bytes;
}

/// What comes in front of a field's `size` bytes, for those that are too many to hold in a string.
inline std::string bytes_header(int field, size_t size) {
  return field_key(field, WireType::bytes) + varint(size);
}

inline std::string bytes_field(int field, std::string_view bytes) {
  return bytes_header(field, bytes.size()).append(bytes);
}

}  // namespace sprat::onnx
