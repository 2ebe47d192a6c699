#include "ir/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/arithmetic.h"

namespace sprat::ir {
namespace {

/// As the `cast` operator does.
template <class T>
T convert(double value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
    if (value >= static_cast<double>(std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
  }
  return static_cast<T>(value);
}

template <class Number>
Number element_as(const Tensor& tensor, int64_t index) {
  ensure(index >= 0 && index < tensor.size(), "a tensor was read out of range");
  return visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> element;
    std::memcpy(&element, tensor.bytes().data() + index * sizeof(T), sizeof(T));
    if constexpr (std::is_integral_v<T>) {
      return static_cast<Number>(static_cast<T>(element));
    } else if constexpr (std::is_class_v<T>) {
      return convert<Number>(static_cast<float>(element));
    } else {
      return convert<Number>(element);
    }
  });
}

size_t bytes_needed(DType dtype, const Ints& shape) {
  ensure(std::all_of(shape.begin(), shape.end(), [](int64_t size) { return size >= 0; }),
         "a tensor has a negative size");
  return checked_multiply(product(shape), size_of(dtype));
}

}  // namespace

std::string to_string(const TensorType& type) { return cat(type.dtype, '[', join(type.shape), ']'); }

Tensor::Tensor(DType dtype, Ints shape, std::shared_ptr<const Storage> storage,
               std::span<const std::byte> data)
    : dtype_(dtype), shape_(std::move(shape)), storage_(std::move(storage)), data_(data) {
  ensure(data_.size() == bytes_needed(dtype_, shape_), "a tensor's bytes do not fit its type");
}

Tensor::Tensor(DType dtype, Ints shape, Memory memory)
    : dtype_(dtype), shape_(std::move(shape)), storage_(own(std::move(memory))) {
  const size_t bytes = bytes_needed(dtype_, shape_);
  ensure(storage_->bytes().size() >= bytes, "a tensor's memory is too small for its type");
  data_ = storage_->bytes().first(bytes);
}

Tensor Tensor::copy_of(DType dtype, Ints shape, std::span<const std::byte> data) {
  ensure(data.size() == bytes_needed(dtype, shape), "a tensor's bytes do not fit its type");
  Memory memory(static_cast<int64_t>(data.size()));
  std::copy(data.begin(), data.end(), memory.data());
  return {dtype, std::move(shape), std::move(memory)};
}

Tensor Tensor::scalar(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const T element = convert<T>(value);
    return copy_of(dtype, {}, {reinterpret_cast<const std::byte*>(&element), sizeof(T)});
  });
}

int64_t Tensor::size() const { return static_cast<int64_t>(data_.size()) / size_of(dtype_); }

Tensor Tensor::aligned() const {
  return reinterpret_cast<uintptr_t>(data_.data()) % size_of(dtype_) == 0 ? *this
                                                                          : copy_of(dtype_, shape_, data_);
}

double Tensor::number_at(int64_t index) const { return element_as<double>(*this, index); }
int64_t Tensor::integer_at(int64_t index) const { return element_as<int64_t>(*this, index); }

Tensor Tensor::reshaped(Ints shape) const { return {dtype_, std::move(shape), storage_, data_}; }

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
         (a.data_.empty() || a.data_.data() == b.data_.data() ||
          std::memcmp(a.data_.data(), b.data_.data(), a.data_.size()) == 0);
}

}  // namespace sprat::ir
