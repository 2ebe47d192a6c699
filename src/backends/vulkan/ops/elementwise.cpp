#include <algorithm>
#include <bit>
#include <map>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {
namespace {

using ir::Op;

/// A program for chain.comp. Its functions give registers.
class Chain {
 public:
  uint32_t tensor(View view) {
    operands_.push_back(std::move(view));
    return operands_.size() - 2;
  }

  uint32_t number(uint64_t bits) {
    numbers_.wide(bits);
    return code::kChainTensors + numbers_.all().size() / 2 - 1;
  }
  uint32_t number(float value) { return number(uint64_t{std::bit_cast<uint32_t>(value)}); }

  uint32_t add(uint32_t operation, DType type, DType to, std::array<uint32_t, 3> from) {
    const bool needs_loop = operation == code::kFloorMod || operation == code::kTruncMod ||
                            (!is_float(type) && (operation == code::kDiv || operation == code::kPow));
    used_ |= uint64_t{1} << operation;
    is_wide_ = is_wide_ || needs_loop || size_of(type) == 8 || size_of(to) == 8;
    instructions_.push_back(operation | from[0] << 6 | from[1] << 11 | from[2] << 16 |
                            static_cast<uint32_t>(type) << 21 | static_cast<uint32_t>(to) << 25);
    return code::kChainTensors + code::kChainNumbers + instructions_.size() - 1;
  }

  View emit(Binder& binder, const Ints& shape, DType dtype, std::string_view name) && {
    View result = operands_[0] = binder.allocate(shape, dtype);
    for (View& operand : operands_) operand = operand.broadcast(shape);
    backend::merge_axes(operands_, 1);
    instructions_.insert(instructions_.begin(),
                         {static_cast<uint32_t>(used_), static_cast<uint32_t>(used_ >> 32),
                          static_cast<uint32_t>(instructions_.size())});
    for_each_dispatch(binder.traits(), operands_, operands_[0].shape, false, kWorkOfAMove,
                      [&](const Ints& size, Views operands) {
                        binder.emit({.shader = is_wide_ ? Shader::chain_wide : Shader::chain,
                                     .name = name,
                                     .operands = std::move(operands),
                                     .shape = size,
                                     .invocations = is_wide_ ? product(size) : 0,
                                     .constants = instructions_,
                                     .words = numbers_});
                      });
    return result;
  }

 private:
  Views operands_ = {View()};
  Words numbers_;
  std::vector<uint32_t> instructions_;
  uint64_t used_ = 0;
  bool is_wide_ = false;
};

}  // namespace

bool is_number(const ir::Value* value) {
  return value->constant() != nullptr && value->constant()->size() == 1;
}

bool is_activation(Op op) {
  return op == Op::clamp || op == Op::gelu || op == Op::silu || op == Op::hard_swish || op == Op::sigmoid ||
         op == Op::tanh;
}

bool divides_integers(const ir::Node& node) {
  return (node.op() == Op::div || node.op() == Op::floor_mod || node.op() == Op::trunc_mod) &&
         !is_float(node.output()->dtype());
}

uint32_t code_of(const ir::Node& elementwise) {
  using namespace code;
  static const std::map<Op, uint32_t> kCodes = {{Op::abs, kAbs},
                                                {Op::neg, kNeg},
                                                {Op::sign, kSign},
                                                {Op::floor, kFloor},
                                                {Op::ceil, kCeil},
                                                {Op::round, kRound},
                                                {Op::sqrt, kSqrt},
                                                {Op::exp, kExp},
                                                {Op::log, kLog},
                                                {Op::sin, kSin},
                                                {Op::cos, kCos},
                                                {Op::atan, kAtan},
                                                {Op::tanh, kTanh},
                                                {Op::erf, kErf},
                                                {Op::sigmoid, kSigmoid},
                                                {Op::clamp, kClamp},
                                                {Op::is_nan, kIsNan},
                                                {Op::logical_not, kNot},
                                                {Op::cast, kCast},
                                                {Op::add, kAdd},
                                                {Op::sub, kSub},
                                                {Op::mul, kMul},
                                                {Op::div, kDiv},
                                                {Op::pow, kPow},
                                                {Op::floor_mod, kFloorMod},
                                                {Op::trunc_mod, kTruncMod},
                                                {Op::min, kMin},
                                                {Op::max, kMax},
                                                {Op::equal, kEqual},
                                                {Op::less, kLess},
                                                {Op::less_equal, kLessEqual},
                                                {Op::logical_and, kAnd},
                                                {Op::logical_or, kOr},
                                                {Op::logical_xor, kXor},
                                                {Op::select, kSelect},
                                                {Op::quantize, kQuantize},
                                                {Op::dequantize, kDequantize},
                                                {Op::gelu, kGelu},
                                                {Op::silu, kSilu},
                                                {Op::hard_swish, kHardSwish}};
  const auto* gelu = std::get_if<ir::GeluAttrs>(&elementwise.attributes());
  return gelu && gelu->tanh_approximation ? kGeluTanh : kCodes.at(elementwise.op());
}

View bind_chain(Binder& binder, std::span<const ir::Node* const> nodes, const Ints& shape) {
  Chain chain;
  std::map<const ir::Value*, uint32_t> registers;
  bool reads_halves = false;
  const auto register_of = [&](const ir::Value* value) {
    if (registers.contains(value)) return registers[value];
    if (!is_number(value)) {
      reads_halves = reads_halves || binder.view(value).dtype != value->dtype();
      return registers[value] = chain.tensor(binder.view(value));
    }
    const ir::Tensor& number = *value->constant();
    return registers[value] = is_float(value->dtype())
                                  ? chain.number(static_cast<float>(number.number_at(0)))
                                  : chain.number(static_cast<uint64_t>(number.integer_at(0)));
  };

  std::vector<std::string_view> names;
  for (const ir::Node* node : nodes) {
    std::array<uint32_t, 3> from{};
    std::ranges::transform(node->inputs(), from.begin(), register_of);
    if (const auto* clamp = std::get_if<ir::ClampAttrs>(&node->attributes()))
      from = {from[0], chain.number(clamp->low), chain.number(clamp->high)};
    if (divides_integers(*node) &&
        !(is_number(node->input(1)) && node->input(1)->constant()->integer_at(0) != 0))
      emit_check(binder, binder.view(node->input(1)));
    registers[node->output()] =
        chain.add(code_of(*node), node->input(0)->dtype(), node->output()->dtype(), from);
    names.push_back(to_string(node->op()));
  }
  // Masks and positions, which are made from integers, may not fit 16 bits.
  const ir::Value* result = nodes.back()->output();
  return std::move(chain).emit(binder, shape, reads_halves ? binder.storage_for(result) : result->dtype(),
                               join(names, "+"));
}

View bind_iota(Binder& binder, const Ints& shape) {
  Chain chain;
  chain.add(code::kCast, DType::i32, DType::i64, {chain.tensor(binder.counting(shape[0]))});
  return std::move(chain).emit(binder, shape, DType::i64, "iota");
}

View centred(Binder& binder, const View& x, const View& zero_point) {
  Chain chain;
  chain.add(code::kSub, DType::i16, DType::i16, {chain.tensor(x), chain.tensor(zero_point)});
  return std::move(chain).emit(binder, x.shape, DType::i16, "center");
}

}  // namespace sprat::vulkan
