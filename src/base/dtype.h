// Element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "base/half.h"

namespace sprat {

/// A `boolean` is one byte that holds 0 or 1.
enum class DType : uint8_t { f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, boolean };

/// NumPy's name for it, such as "float32".
std::string_view to_string(DType type);
std::optional<DType> dtype_named(std::string_view name);

int64_t size_of(DType type);
constexpr bool is_float(DType type) { return type <= DType::bf16; }
constexpr bool is_integer(DType type) { return type >= DType::i8 && type <= DType::u64; }

/// Calls `visitor(std::type_identity<T>{})` with the C++ type that stores `type`.
template <class Visitor>
decltype(auto) visit_dtype(DType type, Visitor&& visitor) {
  switch (type) {
    case DType::f32: return visitor(std::type_identity<float>{});
    case DType::f64: return visitor(std::type_identity<double>{});
    case DType::f16: return visitor(std::type_identity<Float16>{});
    case DType::bf16: return visitor(std::type_identity<BFloat16>{});
    case DType::i8: return visitor(std::type_identity<int8_t>{});
    case DType::i16: return visitor(std::type_identity<int16_t>{});
    case DType::i32: return visitor(std::type_identity<int32_t>{});
    case DType::i64: return visitor(std::type_identity<int64_t>{});
    case DType::u8: return visitor(std::type_identity<uint8_t>{});
    case DType::u16: return visitor(std::type_identity<uint16_t>{});
    case DType::u32: return visitor(std::type_identity<uint32_t>{});
    case DType::u64: return visitor(std::type_identity<uint64_t>{});
    case DType::boolean: return visitor(std::type_identity<bool>{});
  }
  internal_error("unknown element type");
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::f32;
  if constexpr (std::is_same_v<T, double>) return DType::f64;
  if constexpr (std::is_same_v<T, Float16>) return DType::f16;
  if constexpr (std::is_same_v<T, BFloat16>) return DType::bf16;
  if constexpr (std::is_same_v<T, int8_t>) return DType::i8;
  if constexpr (std::is_same_v<T, int16_t>) return DType::i16;
  if constexpr (std::is_same_v<T, int32_t>) return DType::i32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::i64;
  if constexpr (std::is_same_v<T, uint8_t>) return DType::u8;
  if constexpr (std::is_same_v<T, uint16_t>) return DType::u16;
  if constexpr (std::is_same_v<T, uint32_t>) return DType::u32;
  if constexpr (std::is_same_v<T, uint64_t>) return DType::u64;
  if constexpr (std::is_same_v<T, bool>) return DType::boolean;
}

}  // namespace sprat
