// The calls that read a binary.
#include "c_api/background.h"
#include "c_api/claims.h"
#include "c_api/device.h"
#include "c_api/handles.h"
#include "c_api/program.h"
#include "c_api/source.h"
#include "devices/named_backends.h"

struct sprat_summary {
  static constexpr std::string_view kKind = "summary";
  explicit sprat_summary(sprat::format::Summary summary) : info(std::move(summary)) {}
  sprat::c_api::Info info;
};

namespace sprat::c_api {
namespace {

// A load whose arguments are good, and which holds all that it needs.
class LoadCall {
 public:
  LoadCall(const sprat_source* source, const sprat_load_options* options) : source_(source) {
    source_.check_loadable();
    const sprat_load_options known = read_struct(options, "options");
    if (known.reserved != 0)
      fail(ErrorCode::unsupported, "options.reserved is set; zero it, or use a newer library");
    options_.uses_fallback = known.use_fallback != 0;
    options_.open_device = devices::backend_named;
    options_.settings = settings_of(known.config, known.config_count);
    for (sprat_device* device : array_of(known.devices, known.device_count, "options.devices")) {
      options_.devices.push_back(object_of(device)->backend);
    }
    claims_.emplace(known.signal, known.profile);
  }

  std::shared_ptr<sprat_program> finish() {
    return claims_->during([&](runtime::Profile* profile) {
      options_.profile = profile;
      return std::make_shared<sprat_program>(source_.load(options_));
    });
  }

 private:
  Source source_;
  format::LoadOptions options_;
  std::optional<Claims> claims_;
};

}  // namespace
}  // namespace sprat::c_api

using namespace sprat::c_api;

sprat_status sprat_structure_bytes(const void* header, size_t header_bytes, size_t* bytes) {
  return guarded([&] {
    cleared(bytes, "bytes");
    const int64_t length = sprat::format::structure_bytes(bytes_at(header, header_bytes, "header"));
    if (!std::in_range<size_t>(length)) {
      fail(sprat::ErrorCode::out_of_memory, "the structure's ", length, " bytes need a 64-bit process");
    }
    *bytes = length;
  });
}

sprat_status sprat_load(const sprat_source* source, const sprat_load_options* options,
                        sprat_program** program) {
  return create(program, [&] { return LoadCall(source, options).finish(); });
}

sprat_status sprat_load_async(const sprat_source* source, const sprat_load_options* options,
                              sprat_load_callback done, void* user) {
  return guarded([&] {
    required(done, "done");
    in_background([call = std::make_unique<LoadCall>(source, options), done, user]() mutable {
      sprat_program* program = nullptr;
      const Outcome outcome(create(&program, [&] { return std::exchange(call, nullptr)->finish(); }));
      done(user, outcome.status, outcome.message.data(), program);
    });
  });
}

sprat_status sprat_summarize(const sprat_source* source, sprat_summary** summary) {
  return create(summary, [&] { return std::make_shared<sprat_summary>(Source(source).summarize()); });
}

sprat_status sprat_summary_info(sprat_summary* summary, const sprat_info** info) {
  return guarded([&] {
    cleared(info, "info");
    *info = object_of(summary)->info.view();
  });
}

sprat_status sprat_verify(const sprat_source* source, sprat_signal* signal) {
  return guarded([&] { Claims(signal, nullptr).during([&](auto*) { Source(source).verify(); }); });
}
