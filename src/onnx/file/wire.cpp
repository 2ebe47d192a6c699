#include "onnx/file/wire.h"

#include <bit>
#include <cstring>

#include "base/error.h"

namespace sprat::onnx {

static_assert(std::endian::native == std::endian::little, "ONNX's weights are used in place");

bool WireReader::next() {
  if (rest_.empty()) return false;
  const uint64_t key = take_number(WireType::varint);
  if (key >> 3 == 0 || key > UINT32_MAX) damaged("a field has no valid number");
  field_ = static_cast<uint32_t>(key >> 3);
  type_ = static_cast<WireType>(key & 7);
  if (type_ == WireType::bytes) {
    bytes_ = take_bytes(take_number(WireType::varint));
  } else {
    number_ = take_number(type_);
  }
  return true;
}

int64_t WireReader::integer() const {
  expect(WireType::varint);
  return static_cast<int64_t>(number_);
}

float WireReader::real() const {
  expect(WireType::fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(number_));
}

std::string_view WireReader::bytes() const {
  expect(WireType::bytes);
  return bytes_;
}

WireReader WireReader::message() const {
  if (nesting_ == kMaxNesting) {
    fail(ErrorCode::unsupported, "its messages nest deeper than the limit of ", kMaxNesting);
  }
  WireReader inner(file_);
  inner.rest_ = bytes();
  inner.nesting_ = nesting_ + 1;
  return inner;
}

void WireReader::damaged(std::string_view cause) const {
  fail(ErrorCode::invalid_model, "it is damaged, or not an ONNX file: near byte ",
       rest_.data() - file_.data(), ", ", cause, "; download or export it again");
}

void WireReader::expect(WireType type) const {
  if (type_ != type) damaged(cat("field ", field_, " has the wrong encoding"));
}

std::string_view WireReader::take_bytes(uint64_t count) {
  if (count > rest_.size()) {
    if (nesting_ > 0) damaged("a field is longer than the message that holds it");
    fail(ErrorCode::invalid_model, "the file is cut off: it ends after ", file_.size(), " bytes, at least ",
         count - rest_.size(), " too soon; download or export it again");
  }
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t WireReader::take_number(WireType type) {
  uint64_t number = 0;
  if (type == WireType::fixed32 || type == WireType::fixed64) {
    const std::string_view taken = take_bytes(type == WireType::fixed32 ? 4 : 8);
    std::memcpy(&number, taken.data(), taken.size());
    return number;
  }
  if (type != WireType::varint) damaged("a field has an unknown encoding");
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(1)[0]);
    number |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  damaged("a number has more than 64 bits");
}

}  // namespace sprat::onnx
