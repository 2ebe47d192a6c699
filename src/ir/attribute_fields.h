// The attributes field by field, so that printing, parsing and hashing need no code for each operator.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/attributes.h"
#include "ir/op.h"

namespace sprat::ir {

/// A field of any enum: its value is an index into `names`.
struct Choice {
  uint8_t* index = nullptr;
  std::span<const std::string_view> names;
};

struct Field {
  std::string_view name;
  std::variant<bool*, int64_t*, float*, DType*, Choice, std::string*, Ints*, std::vector<float>*, Shape*,
               std::vector<Shape>*>
      place;
};

/// They point into `attributes`.
std::vector<Field> fields_of(Attributes& attributes);

/// The struct that `op` takes, with every field at its default.
Attributes default_attributes(Op op);

}  // namespace sprat::ir
