#include "spirv/module.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>

#include "spirv/instructions.h"

namespace sprat::spirv {
namespace {

class Reflection {
 public:
  void read(uint32_t opcode, Operands in) {
    if (opcode == kEntryPoint && in.size() >= 4) {
      if (in[0] == kComputeModel && in[2] == kMainAsAWord && in[3] == 0) main_ = in[1];
    } else if (opcode == kExecutionMode && in.size() == 5 && in[0] == main_ && in[1] == kLocalSizeMode) {
      std::copy(in.begin() + 2, in.end(), shader_.group_size.begin());
    } else if (opcode == kDecorate && in.size() >= 2) {
      decorations_[{in[0], in[1]}] = in.size() > 2 ? in[2] : 0;
    } else if (opcode == kTypeStruct && !in.empty()) {
      structs_.insert(in[0]);
    } else if ((opcode == kTypePointer) && in.size() == 3) {
      pointees_[in[0]] = in[2];
    } else if ((opcode == kConstant || opcode == kSpecConstant) && in.size() == 3) {
      constants_[in[1]] = in[2];
    } else if ((opcode == kConstantComposite || opcode == kSpecConstantComposite) && in.size() == 5) {
      if (decoration(in[1], kBuiltIn) != kWorkgroupSizeBuiltIn) return;
      for (size_t axis = 0; axis < 3; ++axis) shader_.group_size[axis] = constants_[in[2 + axis]];
    } else if (opcode == kVariable && in.size() >= 3) {
      read_variable(pointees_[in[0]], in[1], in[2]);
    }
  }

  Interface finish() && {
    if (!main_) refuse("has no compute entry point \"main\"");
    if (std::ranges::count(shader_.group_size, 0) > 0)
      refuse("states no workgroup size; give it local_size_x");
    return std::move(shader_);
  }

 private:
  std::optional<uint32_t> decoration(uint32_t id, Decoration kind) const {
    const auto found = decorations_.find({id, kind});
    return found == decorations_.end() ? std::nullopt : std::optional(found->second);
  }

  void read_variable(uint32_t type, uint32_t id, uint32_t storage) {
    if (storage != kUniformConstant && storage != kUniform && storage != kStorageBuffer) return;
    const uint32_t binding = decoration(id, kBinding).value_or(0);
    if (!structs_.contains(type) || (storage != kStorageBuffer && !decoration(type, kBufferBlock))) {
      refuse("has something other than one storage buffer at binding ", binding,
             "; use `buffer` blocks, and push constants for small values");
    }
    if (decoration(id, kDescriptorSet).value_or(0) != 0) refuse("has a buffer outside set 0; move it there");
    shader_.storage_bindings.push_back(binding);
  }

  Interface shader_;
  std::optional<uint32_t> main_;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> decorations_;
  std::set<uint32_t> structs_;
  std::map<uint32_t, uint32_t> pointees_;
  std::map<uint32_t, uint32_t> constants_;
};

}  // namespace

bool is_spirv(std::string_view bytes) {
  return bytes.size() >= sizeof kMagic && std::memcmp(bytes.data(), &kMagic, sizeof kMagic) == 0;
}

std::vector<uint32_t> words_of(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(uint32_t) != 0)
    refuse("is cut off: its ", bytes.size(), " bytes are no whole words");
  std::vector<uint32_t> words(bytes.size() / sizeof(uint32_t));
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

Interface interface_of(std::span<const uint32_t> words) {
  Reflection reflection;
  for_each_instruction(words, [&](uint32_t opcode, Operands operands) { reflection.read(opcode, operands); });
  if (words[1] > kVersionOfVulkan11)
    refuse("is of a later SPIR-V than 1.3; compile it with --target-env vulkan1.1");
  return std::move(reflection).finish();
}

void merge_bindings_above(uint32_t last, std::span<uint32_t> words) {
  for_each_instruction(words, [&](uint32_t opcode, std::span<uint32_t> operands) {
    if (opcode == kDecorate && operands.size() == 3 && operands[1] == kBinding)
      operands[2] = std::min(operands[2], last);
  });
}

}  // namespace sprat::spirv
