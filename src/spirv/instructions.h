// The words of a module. Private to this layer.
#pragma once

#include <cstdint>
#include <span>

#include "base/error.h"

namespace sprat::spirv {

// The numbers are those of the SPIR-V specification.
inline constexpr uint32_t kMagic = 0x07230203;
inline constexpr uint32_t kVersionOfVulkan11 = 0x00010300;
inline constexpr size_t kHeaderWords = 5;
enum Opcode : uint8_t {
  kUndef = 1,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kTypeVoid = 19,
  kTypeStruct = 30,
  kTypePointer = 32,
  kConstantTrue = 41,
  kConstantFalse = 42,
  kConstant = 43,
  kConstantComposite = 44,
  kSpecConstantTrue = 48,
  kSpecConstantFalse = 49,
  kSpecConstant = 50,
  kSpecConstantComposite = 51,
  kSpecConstantOp = 52,
  kFunction = 54,
  kFunctionCall = 57,
  kVariable = 59,
  kDecorate = 71,
  kLabel = 248,
  kBranch = 249,
  kBranchConditional = 250,
  kSwitch = 251
};
enum Decoration : uint8_t {
  kSpecId = 1,
  kBufferBlock = 3,
  kBuiltIn = 11,
  kBinding = 33,
  kDescriptorSet = 34
};
enum StorageClass : uint8_t { kUniformConstant = 0, kUniform = 2, kStorageBuffer = 12 };
inline constexpr uint32_t kComputeModel = 5;
inline constexpr uint32_t kLocalSizeMode = 17;
inline constexpr uint32_t kWorkgroupSizeBuiltIn = 25;
inline constexpr uint32_t kMainAsAWord = 0x6e69616d;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... cause) {
  fail(ErrorCode::invalid_argument, "the shader ", cause...);
}

// Calls `visit(opcode, operands)`.
template <class Word, class Visit>
void for_each_instruction(std::span<Word> words, const Visit& visit) {
  if (words.size() < kHeaderWords || words[0] != kMagic)
    refuse("is not SPIR-V, or is cut off; compile it again");
  for (size_t at = kHeaderWords; at < words.size();) {
    const size_t length = words[at] >> 16;
    if (length == 0 || length > words.size() - at)
      refuse("is damaged or cut off at word ", at, "; compile it again");
    visit(words[at] & 0xffff, words.subspan(at + 1, length - 1));
    at += length;
  }
}

using Operands = std::span<const uint32_t>;

}  // namespace sprat::spirv
