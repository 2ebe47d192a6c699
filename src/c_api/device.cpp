#include "c_api/device.h"

#include "backend/registry.h"
#include "c_api/handles.h"
#include "devices/named_backends.h"

struct sprat_warm_scope {
  static constexpr std::string_view kKind = "warm scope";
  sprat::backend::KeepWarm scope;
};

using namespace sprat::c_api;

sprat_status sprat_device_open(const char* configuration, sprat_device** device) {
  return create(device, [&] {
    return std::make_shared<sprat_device>(
        sprat_device{sprat::devices::backend_named(configuration ? configuration : "cpu")});
  });
}

sprat_status sprat_keep_warm(sprat_warm_scope** scope) {
  return create(scope, [] { return std::make_shared<sprat_warm_scope>(); });
}

sprat_status sprat_device_counters_visit(sprat_counters_visitor visit, void* user) {
  return guarded([&] {
    required(visit, "visit");
    for (const sprat::backend::DeviceCounters& device : sprat::backend::device_counters()) {
      const sprat_device_counters counters = {.struct_size = sizeof counters,
                                              .configuration = device.configuration.c_str(),
                                              .opened = device.opened,
                                              .closed = device.closed,
                                              .failed = device.failed,
                                              .reused = device.reused,
                                              .contexts_created = device.contexts_created,
                                              .contexts_freed = device.contexts_freed};
      visit(user, &counters);
    }
  });
}
