#include "host/wide.h"

#include <limits>

namespace sprat::host {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// Reading a byte that is neither 0 nor 1 as a bool would be undefined.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class To, class From>
To convert(From value) {
  if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class Wide, class T>
Wide widen(Stored<T> value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value != 0;
  } else {
    return convert<Wide>(value);
  }
}

template <class Wide, class T>
Wide dot(const std::byte* a, Row in_a, const std::byte* b, Row in_b, int64_t count) {
  const auto* left = reinterpret_cast<const Stored<T>*>(a);
  const auto* right = reinterpret_cast<const Stored<T>*>(b);
  Wide sum = 0;
  for (int64_t i = in_a.start, j = in_b.start; count > 0; --count, i += in_a.stride, j += in_b.stride) {
    if constexpr (std::is_floating_point_v<T> && std::is_floating_point_v<Wide>) {
      sum += static_cast<Wide>(left[i]) * right[j];  // Spelt out, so that it is quick unoptimised too.
    } else {
      sum = plus(sum, times(widen<Wide, T>(left[i]), widen<Wide, T>(right[j])));
    }
  }
  return sum;
}

template <class Wide>
Wide saturated(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) { return convert<Wide>(convert<T>(value)); });
}

}  // namespace

template <class Wide>
void load(const ConstArray& array, Row row, int64_t count, Wide* values) {
  visit_dtype(array.dtype, [&]<class T>(std::type_identity<T>) {
    const auto* elements = reinterpret_cast<const Stored<T>*>(array.data);
    for (int64_t i = 0; i < count; ++i) values[i] = widen<Wide, T>(elements[row.start + i * row.stride]);
  });
}

template <class Wide>
void store(const Array& array, Row row, int64_t count, const Wide* values) {
  visit_dtype(array.dtype, [&]<class T>(std::type_identity<T>) {
    auto* elements = reinterpret_cast<T*>(array.data);
    for (int64_t i = 0; i < count; ++i) elements[row.start + i * row.stride] = convert<T>(values[i]);
  });
}

template <class Wide>
Wide least_of(DType dtype) {
  return dtype == DType::boolean ? 0 : saturated<Wide>(dtype, -std::numeric_limits<double>::infinity());
}

template <class Wide>
Wide greatest_of(DType dtype) {
  return saturated<Wide>(dtype, std::numeric_limits<double>::infinity());
}

template <class Wide>
Dot<Wide> dot_for(DType dtype) {
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) -> Dot<Wide> { return dot<Wide, T>; });
}

template void load(const ConstArray&, Row, int64_t, double*);
template void load(const ConstArray&, Row, int64_t, int64_t*);
template void load(const ConstArray&, Row, int64_t, uint64_t*);
template void store(const Array&, Row, int64_t, const double*);
template void store(const Array&, Row, int64_t, const int64_t*);
template void store(const Array&, Row, int64_t, const uint64_t*);
template double least_of(DType);
template int64_t least_of(DType);
template uint64_t least_of(DType);
template double greatest_of(DType);
template int64_t greatest_of(DType);
template uint64_t greatest_of(DType);
template Dot<double> dot_for(DType);
template Dot<int64_t> dot_for(DType);
template Dot<uint64_t> dot_for(DType);

}  // namespace sprat::host
