// sprat_compile, in the runtime-only library.
#include "c_api/handles.h"
#include "c_api/vulkan.h"

const sprat::vulkan::ShaderTools* sprat::c_api::shader_tools() { return nullptr; }
#include "c_api/program.h"

sprat_status sprat_compile(const sprat_model* /*models*/, size_t /*model_count*/,
                           const sprat_compile_options* /*options*/, sprat_program** program) {
  return sprat::c_api::create(program, []() -> std::shared_ptr<sprat_program> {
    fail(sprat::ErrorCode::unsupported,
         "this is sprat's runtime-only library, which cannot compile; make a binary with `sprat compile` and "
         "load that, or link the full library");
  });
}
