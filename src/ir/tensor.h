// Tensor types, and constant tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/storage.h"
#include "ir/dim.h"

namespace sprat::ir {

/// The rank is static; the sizes need not be. Elements are dense and row-major.
struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};

/// Such as "float32[s0,3,224,224]".
std::string to_string(const TensorType& type);

/// Immutable elements; copies share them. They may lie in a mapped file at any alignment.
class Tensor {
 public:
  /// `data` lies within `storage`, and has exactly the size that the type needs.
  Tensor(DType dtype, Ints shape, std::shared_ptr<const Storage> storage, std::span<const std::byte> data);
  Tensor(DType dtype, Ints shape, Memory memory);

  static Tensor copy_of(DType dtype, Ints shape, std::span<const std::byte> data);
  template <class T>
  static Tensor of(Ints shape, const std::vector<T>& values) {  // NOLINT(performance-*): `shape` is moved.
    return copy_of(dtype_of<T>(), std::move(shape), std::as_bytes(std::span(values)));
  }
  /// Rank 0, with `value` converted to `dtype`.
  static Tensor scalar(DType dtype, double value);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  TensorType type() const { return {dtype_, to_shape(shape_)}; }
  int64_t size() const;

  /// At any alignment: read them with memcpy, or through aligned().
  std::span<const std::byte> bytes() const { return data_; }
  /// This tensor if its elements are naturally aligned, else a copy whose are.
  Tensor aligned() const;
  /// For an aligned tensor of that type.
  template <class T>
  std::span<const T> elements() const {
    ensure(dtype_ == dtype_of<T>() && reinterpret_cast<uintptr_t>(data_.data()) % alignof(T) == 0,
           "a tensor was read as another type, or unaligned");
    return {reinterpret_cast<const T*>(data_.data()), data_.size() / sizeof(T)};
  }

  /// One element of any type and alignment, converted.
  double number_at(int64_t index) const;
  int64_t integer_at(int64_t index) const;

  /// Shares the elements.
  Tensor reshaped(Ints shape) const;
  /// See Storage::evict.
  void evict() const { storage_->evict(data_); }

  /// Equal type and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DType dtype_;
  Ints shape_;
  std::shared_ptr<const Storage> storage_;
  std::span<const std::byte> data_;
};

}  // namespace sprat::ir
