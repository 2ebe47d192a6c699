#include "c_api/program.h"

#include "c_api/claims.h"
#include "c_api/handles.h"
#include "format/save.h"
#include "format/self_test.h"

namespace sprat::c_api {
namespace {

format::Summary summary_of(const runtime::ProgramSpec& spec) {
  format::Summary summary = {.settings = spec.settings,
                             .compile_options = spec.compile_options,
                             .has_self_test = spec.self_test != nullptr};
  for (const runtime::Method& method : spec.methods)
    summary.methods.push_back({method.name, method.signature});
  for (const runtime::BackendContext& context : spec.contexts) {
    summary.needs.push_back({context.configuration, 0, context.fallback != nullptr});
  }
  for (const size_t home : spec.homes) ++summary.needs[home].parts;
  return summary;
}

void save_into(const runtime::Program& program, void* buffer, size_t capacity, size_t& bytes) {
  struct OnlyTheSizeIsWanted {};
  try {
    format::save(program, [&](int64_t needed) {
      if (!std::in_range<size_t>(needed)) {
        fail(ErrorCode::out_of_memory, "the binary takes ", needed, " bytes; save it to a file");
      }
      bytes = needed;
      if (buffer == nullptr) throw OnlyTheSizeIsWanted();
      if (capacity < bytes) {
        fail(ErrorCode::invalid_argument, "the buffer holds ", capacity, " bytes, but the binary takes ",
             bytes);
      }
      return static_cast<std::byte*>(buffer);
    });
  } catch (const OnlyTheSizeIsWanted&) {
    // It is in `bytes`.
  }
}

}  // namespace
}  // namespace sprat::c_api

using namespace sprat::c_api;

sprat_program::sprat_program(std::shared_ptr<const sprat::runtime::Program> made)
    : program(std::move(made)),
      pool(program->spec().settings.threads.value_or(0)),
      info(summary_of(program->spec())) {}

sprat_status sprat_program_info(sprat_program* program, const sprat_info** info) {
  return guarded([&] {
    cleared(info, "info");
    *info = object_of(program)->info.view();
  });
}

sprat_status sprat_self_test(sprat_program* program, sprat_signal* signal) {
  return guarded([&] {
    const auto object = object_of(program);
    Claims(signal, nullptr).during([&](auto*) { sprat::format::self_test(*object->program, object->pool); });
  });
}

sprat_status sprat_save(sprat_program* program, const char* path, sprat_signal* signal) {
  return guarded([&] {
    const auto object = object_of(program);
    const std::string name = required(path, "path");
    Claims(signal, nullptr).during([&](auto*) { sprat::format::save(*object->program, name); });
  });
}

sprat_status sprat_save_to_memory(sprat_program* program, void* buffer, size_t capacity, sprat_signal* signal,
                                  size_t* bytes) {
  return guarded([&] {
    cleared(bytes, "bytes");
    const auto object = object_of(program);
    Claims(signal, nullptr).during([&](auto*) { save_into(*object->program, buffer, capacity, *bytes); });
  });
}
