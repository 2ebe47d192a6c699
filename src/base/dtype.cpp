#include "base/dtype.h"

#include <array>

namespace sprat {
namespace {

constexpr std::array<std::string_view, 13> kNames = {"float32", "float64", "float16", "bfloat16", "int8",
                                                     "int16",   "int32",   "int64",   "uint8",    "uint16",
                                                     "uint32",  "uint64",  "bool"};

}  // namespace

std::string_view to_string(DType type) { return kNames.at(static_cast<size_t>(type)); }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int64_t size_of(DType type) {
  return visit_dtype(type, []<class T>(std::type_identity<T>) { return int64_t{sizeof(T)}; });
}

}  // namespace sprat
