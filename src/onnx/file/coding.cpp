#include "onnx/file/coding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "ir/graph.h"
#include "onnx/file/proto.h"

namespace sprat::onnx {
namespace {

constexpr Coding kNarrowCodings[] = {
    {"float8_e4m3fn", 17, Coding::Kind::real, 8, true, 3, 7, Coding::Specials::all_ones},
    {"float8_e4m3fnuz", 18, Coding::Kind::real, 8, true, 3, 8, Coding::Specials::negative_zero},
    {"float8_e5m2", 19, Coding::Kind::real, 8, true, 2, 15, Coding::Specials::ieee},
    {"float8_e5m2fnuz", 20, Coding::Kind::real, 8, true, 2, 16, Coding::Specials::negative_zero},
    {"uint4", 21, Coding::Kind::integer, 4},
    {"int4", 22, Coding::Kind::integer, 4, true},
    {"float4_e2m1fn", 23, Coding::Kind::real, 4, true, 1, 1},
    {"float8_e8m0fnu", 24, Coding::Kind::real, 8, false, 0, 127, Coding::Specials::all_ones},
    {"uint2", 25, Coding::Kind::integer, 2},
    {"int2", 26, Coding::Kind::integer, 2, true},
    {"float6_e2m3fn", 27, Coding::Kind::real, 6, true, 3, 1},
    {"float6_e3m2fn", 28, Coding::Kind::real, 6, true, 2, 3},
};

}  // namespace

float Coding::value_of(unsigned code) const {
  using Limits = std::numeric_limits<float>;
  const unsigned all_ones = (1U << (is_signed ? bits - 1 : bits)) - 1;
  const unsigned magnitude = code & all_ones;
  const float sign = is_signed && (code & (all_ones + 1)) != 0 ? -1.0F : 1.0F;
  const unsigned one = 1U << mantissa_bits;
  if (specials == Specials::ieee && magnitude + one > all_ones) {
    return magnitude % one == 0 ? sign * Limits::infinity() : Limits::quiet_NaN();
  }
  if ((specials == Specials::all_ones && magnitude == all_ones) ||
      (specials == Specials::negative_zero && magnitude == 0 && sign < 0)) {
    return Limits::quiet_NaN();
  }
  // Without a mantissa there are no subnormal numbers, and so no zero.
  const bool is_subnormal = magnitude < one && mantissa_bits > 0;
  const int exponent = is_subnormal ? 1 : static_cast<int>(magnitude / one);
  const unsigned significand = magnitude % one + (is_subnormal ? 0 : one);
  return sign * std::ldexp(static_cast<float>(significand), exponent - bias - mantissa_bits);
}

const Coding* find_coding(int64_t data_type) {
  if (data_type == kText.data_type) return &kText;
  const Coding* found = std::ranges::find(kNarrowCodings, data_type, &Coding::data_type);
  return found == std::end(kNarrowCodings) ? nullptr : found;
}

ir::Tensor text_tensor(ir::Ints shape, std::span<const std::string_view> texts) {
  if (std::ssize(shape) >= ir::kMaxRank) {
    fail(ErrorCode::unsupported, "it has rank ", shape.size(), ", above the limit of ", ir::kMaxRank - 1,
         " for strings");
  }
  int64_t width = 1;
  for (const std::string_view text : texts) {
    if (text.find('\0') != std::string_view::npos) {
      fail(ErrorCode::unsupported, "a string holds the character NUL, which is not supported");
    }
    width = std::max(width, std::ssize(text));
  }
  const int64_t bytes = checked_multiply(width, std::ssize(texts));
  if (bytes > kMostExpandedBytes) {
    fail(ErrorCode::unsupported, "its strings, each padded to the longest, pass the limit of ",
         kMostExpandedBytes, " bytes");
  }
  Memory memory(bytes);
  std::byte* row = memory.data();
  for (const std::string_view text : texts) {
    std::fill(std::ranges::copy(std::as_bytes(std::span(text)), row).out, row + width, std::byte{0});
    row += width;
  }
  shape.push_back(width);
  return {DType::u8, std::move(shape), std::move(memory)};
}

std::vector<std::string_view> texts_in(const ir::Tensor& tensor) {
  const int64_t width = tensor.shape().back();
  std::vector<std::string_view> texts;
  for (int64_t start = 0; start < tensor.size(); start += width) {
    const std::string_view row = as_text(tensor.bytes().subspan(start, width));
    texts.push_back(row.substr(0, row.find('\0')));
  }
  return texts;
}

}  // namespace sprat::onnx
