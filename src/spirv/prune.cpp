#include "spirv/prune.h"

#include <array>
#include <optional>
#include <utility>

#include "spirv/instructions.h"

namespace sprat::spirv {
namespace {

using Known = std::optional<uint32_t>;

// The operations that glslang makes of our constant expressions. Any other leaves its result unknown.
enum Folded : uint8_t {
  kIAdd = 128,
  kIMul = 132,
  kISub = 130,
  kLogicalOr = 166,
  kLogicalAnd = 167,
  kLogicalNot = 168,
  kSelect = 169,
  kIEqual = 170,
  kINotEqual = 171,
  kULessThanEqual = 178,
  kShiftRightLogical = 194,
  kShiftRightArithmetic = 195,
  kBitwiseAnd = 199
};

Known folded(uint32_t operation, uint32_t a, uint32_t b, uint32_t c) {
  switch (operation) {
    case kIAdd: return a + b;
    case kISub: return a - b;
    case kIMul: return a * b;
    case kLogicalOr: return a | b;
    case kLogicalAnd:
    case kBitwiseAnd: return a & b;
    case kLogicalNot: return a == 0;
    case kSelect: return a != 0 ? b : c;
    case kIEqual: return a == b;
    case kINotEqual: return a != b;
    case kULessThanEqual: return a <= b;
    case kShiftRightLogical: return a >> b % 32;
    case kShiftRightArithmetic: return static_cast<int32_t>(a) >> b % 32;
    default: return std::nullopt;
  }
}

// Blocks come before those that they alone lead to, so one walk finds all that can be reached.
class Pruner {
 public:
  Pruner(size_t ids, std::span<const uint32_t> constants)
      : constants_(constants), values_(ids), is_reached_(ids) {}

  // Whether the instruction is a call that cannot be reached.
  bool is_dead_call(uint32_t opcode, Operands in) {
    switch (opcode) {
      case kDecorate:
        if (in[1] == kSpecId && in[2] < constants_.size()) values_[in[0]] = constants_[in[2]];
        break;
      case kConstantTrue:
      case kConstantFalse:
      case kSpecConstantTrue:
      case kSpecConstantFalse:
        values_[in[1]] = values_[in[1]].value_or(opcode == kConstantTrue || opcode == kSpecConstantTrue);
        break;
      case kConstant:
      case kSpecConstant: values_[in[1]] = values_[in[1]].value_or(in[2]); break;
      case kSpecConstantOp: values_[in[1]] = evaluate(in[2], in.subspan(3)); break;
      case kFunction: at_entry_ = true; break;
      case kLabel: is_live_ = std::exchange(at_entry_, false) || is_reached_[in[0]]; break;
      case kBranch: reach(in[0]); break;
      case kBranchConditional:
        if (values_[in[0]].value_or(1) != 0) reach(in[1]);
        if (values_[in[0]].value_or(0) == 0) reach(in[2]);
        break;
      case kSwitch:
        for (size_t at = 1; at < in.size(); at += 2) reach(in[at]);
        break;
      default: break;
    }
    return opcode == kFunctionCall && !is_live_;
  }

 private:
  void reach(uint32_t label) { is_reached_[label] = is_reached_[label] || is_live_; }

  Known evaluate(uint32_t operation, Operands in) const {
    std::array<uint32_t, 3> terms{};
    for (size_t i = 0; i < in.size(); ++i) {
      if (i == terms.size() || in[i] >= values_.size() || !values_[in[i]]) return std::nullopt;
      terms[i] = *values_[in[i]];
    }
    return folded(operation, terms[0], terms[1], terms[2]);
  }

  std::span<const uint32_t> constants_;
  std::vector<Known> values_;
  std::vector<bool> is_reached_;
  bool at_entry_ = false;
  bool is_live_ = true;
};

}  // namespace

std::vector<uint32_t> without_dead_calls(std::span<const uint32_t> words,
                                         std::span<const uint32_t> constants) {
  constexpr size_t kIdBound = 3;
  Pruner pruner(words[kIdBound], constants);
  std::vector<uint32_t> kept(words.begin(), words.begin() + kHeaderWords);
  uint32_t void_type = 0;
  for_each_instruction(words, [&](uint32_t opcode, Operands in) {
    if (opcode == kTypeVoid) void_type = in[0];
    if (!pruner.is_dead_call(opcode, in)) {
      kept.insert(kept.end(), in.data() - 1, in.data() + in.size());
    } else if (in[0] != void_type) {
      kept.insert(kept.end(), {3U << 16 | kUndef, in[0], in[1]});
    }
  });
  return kept;
}

}  // namespace sprat::spirv
