// What concerns the library as a whole: its version, its log and its table of functions.
#include <sprat/sprat.h>

#include "base/log.h"
#include "c_api/status.h"

const char* sprat_version() { return SPRAT_RELEASE; }

sprat_status sprat_set_log(sprat_log_callback log, void* user, sprat_log_level level) {
  using sprat::LogLevel;
  static_assert(SPRAT_LOG_ERROR + static_cast<int>(LogLevel::debug) == SPRAT_LOG_DEBUG);
  return sprat::c_api::guarded([&] {
    if (log == nullptr) return sprat::set_log_sink(nullptr, LogLevel::warning);
    if (level < SPRAT_LOG_ERROR || level > SPRAT_LOG_DEBUG) {
      fail(sprat::ErrorCode::invalid_argument, "level is ", level, "; give a SPRAT_LOG_ constant");
    }
    const auto sink = [log, user](LogLevel gravity, const std::string& message) {
      log(user, SPRAT_LOG_ERROR + static_cast<int>(gravity), message.c_str());
    };
    sprat::set_log_sink(sink, static_cast<LogLevel>(level - SPRAT_LOG_ERROR));
  });
}

const sprat_api* sprat_get_api(uint32_t version) {
  static constexpr sprat_api kTable = {
      .struct_size = sizeof(sprat_api),
      .status_name = sprat_status_name,
      .error_message = sprat_error_message,
      .version = sprat_version,
      .release = sprat_release,
      .dtype_name = sprat_dtype_name,
      .dtype_size = sprat_dtype_size,
      .signal_create = sprat_signal_create,
      .signal_abort = sprat_signal_abort,
      .signal_reset = sprat_signal_reset,
      .signal_set_timeout = sprat_signal_set_timeout,
      .profile_create = sprat_profile_create,
      .profile_visit = sprat_profile_visit,
      .device_open = sprat_device_open,
      .keep_warm = sprat_keep_warm,
      .device_counters_visit = sprat_device_counters_visit,
      .compile = sprat_compile,
      .save = sprat_save,
      .save_to_memory = sprat_save_to_memory,
      .structure_bytes = sprat_structure_bytes,
      .load = sprat_load,
      .load_async = sprat_load_async,
      .summarize = sprat_summarize,
      .summary_info = sprat_summary_info,
      .program_info = sprat_program_info,
      .verify = sprat_verify,
      .session_create = sprat_session_create,
      .run = sprat_run,
      .run_async = sprat_run_async,
      .session_memory = sprat_session_memory,
      .session_limit_memory = sprat_session_limit_memory,
      .session_trim = sprat_session_trim,
      .set_log = sprat_set_log,
      .session_statistics = sprat_session_statistics,
      .vulkan_adapters_visit = sprat_vulkan_adapters_visit,
      .vulkan_adopt = sprat_vulkan_adopt,
      .vulkan_retire = sprat_vulkan_retire,
      .value_create = sprat_value_create,
      .value_wrap = sprat_value_wrap,
      .value_read = sprat_value_read,
      .value_write = sprat_value_write,
      .batch_begin = sprat_batch_begin,
      .batch_enqueue = sprat_batch_enqueue,
      .batch_keep = sprat_batch_keep,
      .batch_end = sprat_batch_end,
      .vulkan_dispatch = sprat_vulkan_dispatch,
      .vulkan_compute = sprat_vulkan_compute,
      .state_create = sprat_state_create,
      .state_reset = sprat_state_reset,
      .state_read = sprat_state_read,
      .state_write = sprat_state_write,
      .self_test = sprat_self_test,
  };
  return version >= 1 && version <= SPRAT_API_VERSION ? &kTable : nullptr;
}
