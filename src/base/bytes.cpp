#include "base/bytes.h"

#include <bit>

namespace sprat {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used in place, so must be in order");

constexpr int kBitsPerDigit = 7;
constexpr uint8_t kMoreDigits = 0x80;

uint64_t little_endian(std::span<const std::byte> bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) value |= static_cast<uint64_t>(bytes[i]) << (8 * i);
  return value;
}

}  // namespace

void ByteWriter::u32(uint32_t value) { raw(std::as_bytes(std::span(&value, 1))); }
void ByteWriter::u64(uint64_t value) { raw(std::as_bytes(std::span(&value, 1))); }
void ByteWriter::f32(float value) { u32(std::bit_cast<uint32_t>(value)); }

void ByteWriter::number(uint64_t value) {
  for (; value >= kMoreDigits; value >>= kBitsPerDigit) u8(static_cast<uint8_t>(value) | kMoreDigits);
  u8(static_cast<uint8_t>(value));
}

void ByteWriter::integer(int64_t value) {
  const uint64_t doubled = static_cast<uint64_t>(value) << 1;
  number(value < 0 ? ~doubled : doubled);
}

void ByteWriter::blob(std::span<const std::byte> bytes) {
  number(bytes.size());
  raw(bytes);
}

uint32_t ByteReader::u32() { return static_cast<uint32_t>(little_endian(raw(sizeof(uint32_t)))); }
uint64_t ByteReader::u64() { return little_endian(raw(sizeof(uint64_t))); }
float ByteReader::f32() { return std::bit_cast<float>(u32()); }

bool ByteReader::flag() {
  const int value = u8();
  if (value > 1) fail_damaged("a flag is ", value, ", not 0 or 1");
  return value == 1;
}

uint64_t ByteReader::number() {
  uint64_t value = 0;
  for (int shift = 0;; shift += kBitsPerDigit) {
    const uint8_t digit = u8();
    if (shift == 63 && digit > 1) fail_damaged("a number overflows 64 bits");
    if (shift > 0 && digit == 0) fail_damaged("a number is not in its shortest form");
    value |= static_cast<uint64_t>(digit % kMoreDigits) << shift;
    if (digit < kMoreDigits) return value;
  }
}

int64_t ByteReader::integer() {
  const uint64_t code = number();
  return static_cast<int64_t>(code % 2 == 0 ? code >> 1 : ~(code >> 1));
}

int64_t ByteReader::size() {
  const uint64_t value = number();
  if (value > INT64_MAX) fail_damaged("a size of ", value, " is too large");
  return static_cast<int64_t>(value);
}

size_t ByteReader::count(size_t least_bytes) {
  const uint64_t value = number();
  if (value > remaining() / least_bytes) {
    fail_damaged("a list of ", value, " items cannot fit in the ", remaining(), " bytes that remain");
  }
  return value;
}

size_t ByteReader::index(size_t limit, std::string_view what) {
  const uint64_t value = number();
  if (value >= limit) fail_damaged("there is no ", what, ' ', value, " among ", limit);
  return value;
}

std::span<const std::byte> ByteReader::raw(uint64_t length) {
  if (length > remaining()) fail_short(length);
  return bytes_.subspan(std::exchange(position_, position_ + length), length);
}

std::string_view ByteReader::text() {
  const std::span<const std::byte> bytes = blob();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void ByteReader::expect_end() const {
  if (remaining() != 0) fail_damaged(remaining(), " bytes follow the end of a record");
}

void ByteReader::fail_short(uint64_t wanted) const {
  fail_damaged("a record is cut short: it needs ", wanted, " more bytes, and ", remaining(), " remain");
}

}  // namespace sprat
