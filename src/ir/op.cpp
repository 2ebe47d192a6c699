#include "ir/op.h"

#include <algorithm>
#include <array>

namespace sprat::ir {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"abs",           "neg",
                                                         "sign",          "floor",
                                                         "ceil",          "round",
                                                         "sqrt",          "exp",
                                                         "log",           "sin",
                                                         "cos",           "atan",
                                                         "tanh",          "erf",
                                                         "sigmoid",       "clamp",
                                                         "is_nan",        "logical_not",
                                                         "cast",          "fence",
                                                         "add",           "sub",
                                                         "mul",           "div",
                                                         "pow",           "floor_mod",
                                                         "trunc_mod",     "min",
                                                         "max",           "equal",
                                                         "less",          "less_equal",
                                                         "logical_and",   "logical_or",
                                                         "logical_xor",   "select",
                                                         "quantize",      "dequantize",
                                                         "reshape",       "broadcast",
                                                         "transpose",     "slice",
                                                         "concat",        "pad",
                                                         "gather",        "gather_elements",
                                                         "gather_nd",     "scatter_elements",
                                                         "scatter_nd",    "reduce",
                                                         "arg_reduce",    "cumsum",
                                                         "dynamic_scale", "dynamic_zero_point",
                                                         "matmul",        "integer_matmul",
                                                         "conv",          "integer_conv",
                                                         "pool",          "lstm",
                                                         "iota",          "call",
                                                         "foreign",       "gelu",
                                                         "silu",          "hard_swish",
                                                         "softmax",       "normalize",
                                                         "attention",     "dims",
                                                         "read_dims",     "random_key",
                                                         "branch",        "loop"});
static_assert(kNames.size() == kOpCount);

}  // namespace

std::string_view to_string(Op op) { return kNames.at(static_cast<size_t>(op)); }

std::optional<Op> op_named(std::string_view name) {
  const auto found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Op>(found - kNames.begin());
}

bool is_elementwise(Op op) { return op <= Op::dequantize || (op >= Op::gelu && op <= Op::hard_swish); }

bool is_commutative(Op op) {
  switch (op) {
    case Op::add:
    case Op::mul:
    case Op::min:
    case Op::max:
    case Op::equal:
    case Op::logical_and:
    case Op::logical_or:
    case Op::logical_xor: return true;
    default: return false;
  }
}

bool is_composite(Op op) { return op >= Op::gelu && op < Op::dims; }
bool belongs_to_runtime(Op op) { return op >= Op::dims; }

}  // namespace sprat::ir
