#include "backends/vulkan/user/user_shader.h"

#include "spirv/module.h"

namespace sprat::vulkan {
namespace {

constexpr size_t kMostShaderBytes = 16 << 20;

template <class... Parts>
void insist(bool holds, const Parts&... complaint) {
  if (!holds) fail(ErrorCode::invalid_argument, complaint...);
}

void check_interface(const spirv::Interface& shader, uint32_t buffers, const Traits& traits) {
  for (const uint32_t binding : shader.storage_bindings) {
    insist(binding < buffers, "the shader has a buffer at binding ", binding, ", but it is given only 0 to ",
           buffers - 1, ": its inputs, and then its output");
  }
  int64_t invocations = 1;
  for (size_t axis = 0; axis < shader.group_size.size(); ++axis) {
    invocations *= shader.group_size[axis];
    insist(shader.group_size[axis] <= traits.max_group_size[axis] && invocations <= traits.max_invocations,
           "the shader's workgroup is ", join(shader.group_size, " x "), ", but the device allows ",
           join(traits.max_group_size, " x "), " and ", traits.max_invocations, " in all");
  }
}

}  // namespace

PipelineSpec spec_of(const UserDispatch& dispatch, const Traits& traits) {
  insist(!dispatch.shader.empty() && dispatch.shader.size() <= kMostShaderBytes, "the shader has ",
         dispatch.shader.size(), " bytes; give SPIR-V or GLSL of up to ", kMostShaderBytes);
  insist(dispatch.output_bytes > 0, "the output is empty; give it a size of 1 byte or more");
  insist(dispatch.output_bytes <= traits.max_range, "the output has ", dispatch.output_bytes,
         " bytes, but a binding holds at most ", traits.max_range);
  insist(std::ssize(dispatch.inputs) < traits.storage_buffers,
         "there are too many bindings: ", dispatch.inputs.size(),
         " inputs and the output, where the device allows ", traits.storage_buffers);
  for (size_t axis = 0; axis < dispatch.groups.size(); ++axis) {
    insist(dispatch.groups[axis] > 0, "the work size is empty: the groups are ", join(dispatch.groups, " x "),
           "; give 1 or more of each");
    insist(dispatch.groups[axis] <= traits.max_groups[axis],
           "there are too many groups: ", join(dispatch.groups, " x "), ", where the device allows ",
           join(traits.max_groups, " x "));
  }
  insist(dispatch.push_constants.size() <= kPushConstantBytes, "there are ", dispatch.push_constants.size(),
         " bytes of push constants; give at most ", kPushConstantBytes);
  const bool is_spirv = spirv::is_spirv(dispatch.shader);
  if (!is_spirv && !dispatch.tools) {
    fail(ErrorCode::unsupported,
         "the shader is not SPIR-V, and this library has no compiler for GLSL; compile it with ",
         "glslangValidator -V, or use the full library built with glslang");
  }

  const auto buffers = static_cast<uint32_t>(dispatch.inputs.size() + 1);
  const auto code = [source = std::string(dispatch.shader), tools = dispatch.tools, is_spirv, buffers,
                     traits] {
    std::vector<uint32_t> words = is_spirv ? spirv::words_of(source) : tools->compile_glsl(source);
    check_interface(spirv::interface_of(words), buffers, traits);
    if (is_spirv && tools) tools->validate(words);
    return words;
  };
  return {.name = "your shader",
          .code_key = std::string(dispatch.shader),
          .spirv = code,
          .bindings = {.storage = buffers}};
}

}  // namespace sprat::vulkan
