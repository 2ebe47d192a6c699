#include "ir/parse_elements.h"

#include <random>

namespace sprat::ir {
namespace {

/// The engine's output is the same in every standard library; that of the distributions is not.
template <class T>
T random_element(std::mt19937& engine) {
  const auto bits = static_cast<uint32_t>(engine());
  if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int>(bits % 16) - (std::is_signed_v<T> ? 8 : 0));
  } else {
    constexpr int kBits = sizeof(T) == 2 ? 8 : 24;  // So few that none rounds up to 1.
    return static_cast<T>(static_cast<double>(bits >> (32 - kBits)) / (1 << (kBits - 1)) - 1);
  }
}

template <class T>
T parse_element(Scanner& in) {
  if constexpr (std::is_same_v<T, bool>) {
    if (in.accept("1") || in.accept("true")) return true;
    if (!in.accept("0") && !in.accept("false")) in.unexpected("true or false");
    return false;
  } else {
    using Written = std::conditional_t<std::is_class_v<T>, double, T>;
    return static_cast<T>(in.number<Written>(to_string(dtype_of<T>())));
  }
}

template <class T>
void parse_into(Scanner& in, T* elements, int64_t count) {
  if (in.accept("random")) {
    in.expect('(');
    std::mt19937 engine(in.number<uint32_t>("a seed"));
    in.expect(')');
    for (int64_t i = 0; i < count; ++i) elements[i] = random_element<T>(engine);
    return;
  }
  int64_t given = 0;
  in.list('{', '}', [&] {
    const T element = parse_element<T>(in);
    if (given < count) elements[given] = element;
    ++given;
  });
  if (given != count && given != 1)
    Scanner::refuse("the constant has ", count, " elements, but ", given, " are given");
  for (int64_t i = given; i < count; ++i) elements[i] = elements[0];
}

}  // namespace

Tensor parse_elements(Scanner& in, const TensorType& type) {
  const int64_t count = element_count(type.shape).value();
  Memory memory(count * size_of(type.dtype));
  visit_dtype(type.dtype, [&]<class T>(std::type_identity<T>) {
    parse_into(in, reinterpret_cast<T*>(memory.data()), count);
  });
  return {type.dtype, to_ints(type.shape), std::move(memory)};
}

}  // namespace sprat::ir
