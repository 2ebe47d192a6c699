// Reading what a C caller passes. Each `name` is the argument's, as the header spells it.
#pragma once

#include <sprat/sprat.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "base/dtype.h"
#include "host/evaluate.h"
#include "runtime/settings.h"

namespace sprat::c_api {

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, name, " is null; it is required");
  return pointer;
}

/// Zeroes a result, so that a failure leaves it null.
template <class T>
T& cleared(T* result, std::string_view name) {
  return *required(result, name) = T();
}

template <class T>
std::span<T> array_of(T* items, size_t count, std::string_view name) {
  if (items == nullptr && count > 0) {
    fail(ErrorCode::invalid_argument, name, " is null, but its count is ", count);
  }
  return {items, count};
}

/// Refuses a null or empty buffer.
std::span<const std::byte> bytes_at(const void* data, size_t bytes, std::string_view name);

/// Copies a struct that begins with its size, of an older or a newer release, into `ours`, which is zeroed.
void copy_sized(const void* theirs, std::span<std::byte> ours, std::string_view name);

/// Null gives zeros.
template <class Struct>
Struct read_struct(const Struct* theirs, std::string_view name) {
  Struct ours{};
  if (theirs != nullptr) copy_sized(theirs, std::as_writable_bytes(std::span(&ours, 1)), name);
  return ours;
}

runtime::Settings settings_of(const sprat_config* config, size_t count);

std::optional<DType> dtype_from(sprat_dtype dtype);
sprat_dtype dtype_to_c(DType dtype);

/// Nothing if a size is negative, or the bytes cannot be counted.
std::optional<int64_t> byte_count(DType dtype, std::span<const int64_t> shape);

/// Checks that the fields agree with each other. The result points into `input`.
host::ConstArray array_from(const sprat_input& input, std::string_view name);

}  // namespace sprat::c_api
