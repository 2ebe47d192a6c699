#include "glsl/shader_tools.h"

#ifdef SPRAT_HAS_GLSLANG
#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <spirv-tools/libspirv.hpp>

namespace sprat::glsl {
namespace {

[[noreturn]] void refuse_with_log(std::string_view log) {
  log = log.substr(0, log.find_last_not_of(" \n") + 1);
  fail(ErrorCode::invalid_argument, "the shader does not compile:\n", log);
}

std::vector<uint32_t> compile_glsl(std::string_view source) {
  [[maybe_unused]] static const bool is_started = glslang::InitializeProcess();
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  if (source.find('\0') != std::string_view::npos) refuse_with_log("it is neither SPIR-V nor text in UTF-8");

  constexpr int kDefaultVersion = 450;
  constexpr int kDialectVersion = 100;
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  const char* text = source.data();
  const auto length = static_cast<int>(source.size());
  glslang::TShader shader(EShLangCompute);
  shader.setStringsWithLengths(&text, &length, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, kDialectVersion);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  if (!shader.parse(GetDefaultResources(), kDefaultVersion, false, rules))
    refuse_with_log(shader.getInfoLog());

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) refuse_with_log(program.getInfoLog());
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

void validate(std::span<const uint32_t> spirv) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_1);
  std::string log;
  tools.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) { log += message; });
  if (!tools.Validate(spirv.data(), spirv.size())) refuse_with_log(log);
}

}  // namespace

const vulkan::ShaderTools* shader_tools() {
  static constexpr vulkan::ShaderTools kTools = {compile_glsl, validate};
  return &kTools;
}

}  // namespace sprat::glsl
#else
const sprat::vulkan::ShaderTools* sprat::glsl::shader_tools() { return nullptr; }
#endif
