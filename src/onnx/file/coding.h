// The element types of ONNX that the graph lacks, and the bytes that stand for them there.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/tensor.h"

namespace sprat::onnx {

/// A narrow integer is held as its value in an int8 or uint8, and a narrow float as its bits in a uint8.
/// A string is its bytes along a further, last axis of uint8, padded with zeros.
struct Coding {
  enum class Kind : uint8_t { integer, real, text };
  /// Which codes of a float are not finite.
  enum class Specials : uint8_t { none, ieee, all_ones, negative_zero };

  /// As NumPy's ml_dtypes calls it.
  std::string_view name;
  /// ONNX's number.
  int64_t data_type;
  Kind kind;
  int bits = 8;
  bool is_signed = false;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::none;

  DType carrier() const { return kind == Kind::integer && is_signed ? DType::i8 : DType::u8; }
  // Of an integer.
  int lowest() const { return is_signed ? -(1 << (bits - 1)) : 0; }
  int highest() const { return lowest() + (1 << bits) - 1; }
  /// Of a float.
  float value_of(unsigned code) const;
};

inline constexpr Coding kText = {"string", 8, Coding::Kind::text};

/// Null for a type that the graph has, or that sprat lacks.
const Coding* find_coding(int64_t data_type);

/// What a string or sparse tensor may take once padded or filled in; the file's size does not bound that.
inline constexpr int64_t kMostExpandedBytes = 256 << 20;

/// `texts` has an entry for each element of `shape`.
ir::Tensor text_tensor(ir::Ints shape, std::span<const std::string_view> texts);
/// The strings of such a tensor, which they point into.
std::vector<std::string_view> texts_in(const ir::Tensor& tensor);

}  // namespace sprat::onnx
