// Protocol Buffers' wire format, read in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sprat::onnx {

enum class WireType : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

/// Walks the fields of one message. Whatever does not fit throws invalid_model, with its offset.
class WireReader {
 public:
  /// Well above what models use: a subgraph takes three levels.
  static constexpr int kMaxNesting = 200;

  /// The outermost message.
  explicit WireReader(std::string_view file) : file_(file), rest_(file) {}

  /// Moves to the next field, if there is one.
  bool next();
  uint32_t field() const { return field_; }

  // The current field's value.
  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  WireReader message() const;

  /// Calls `take(bits)` for each number in the current field, packed or not.
  template <class Take>
  void each_number(WireType type, Take take) const {
    if (type_ == type) return take(number_);
    WireReader packed = message();
    while (!packed.rest_.empty()) take(packed.take_number(type));
  }

 private:
  [[noreturn]] void damaged(std::string_view cause) const;
  void expect(WireType type) const;
  std::string_view take_bytes(uint64_t count);
  uint64_t take_number(WireType type);

  std::string_view file_;
  std::string_view rest_;
  int nesting_ = 0;
  uint32_t field_ = 0;
  WireType type_ = WireType::varint;
  uint64_t number_ = 0;
  std::string_view bytes_;
};

}  // namespace sprat::onnx
