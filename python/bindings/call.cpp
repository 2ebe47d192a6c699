#include "call.h"

#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "backends/cpu/cpu_backend.h"
#include "base/log.h"
#include "lists.h"
#include "run_record.h"
#include "text.h"

namespace sprat::python {
namespace {

// The library logs with a lock held and from any thread, where waiting for the GIL could deadlock. So
// messages wait here for the end of a call.
struct PendingLog {
  std::mutex mutex;
  std::vector<std::pair<LogLevel, std::string>> messages;
  std::atomic<bool> any = false;
};

PendingLog& pending_log() {
  static auto* const instance = new PendingLog;
  return *instance;
}

void hold_message(LogLevel level, const std::string& message) {
  const std::lock_guard lock(pending_log().mutex);
  pending_log().messages.emplace_back(level, message);
  pending_log().any = true;
}

void pass_on_messages() {
  if (!pending_log().any.load(std::memory_order_relaxed)) return;
  decltype(PendingLog::messages) messages;
  {
    const std::lock_guard lock(pending_log().mutex);
    messages.swap(pending_log().messages);
    pending_log().any = false;
  }
  constexpr std::array kMethods = {"error", "warning", "info", "debug"};
  const nb::object logger = nb::module_::import_("logging").attr("getLogger")("sprat");
  for (const auto& [level, message] : messages)
    logger.attr(kMethods.at(static_cast<size_t>(level)))("%s", shown(message));
}

void check_readable(const runtime::Profile& profile) {
  if (profile.in_use())
    fail(ErrorCode::profile_unavailable, "the profile is in use by a call; wait for that");
}

nb::dict profile_records(const runtime::Profile& profile) {
  check_readable(profile);
  nb::dict phases;
  for (const auto& [name, seconds] : profile.phases()) phases[shown(name)] = seconds;
  nb::dict records;
  records["phases"] = phases;
  records["steps"] = list_of(profile.steps(), timed_step_entry);
  return records;
}

}  // namespace

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // At exit Python unwinds a daemon thread from here, which our destructors would not survive.
    for (;;) pause();
  }
}

void Call::end() {
  signal_ = Signal::Claim(nullptr);
  profile_ = runtime::Profile::Claim(nullptr);
}

void Call::perform(const std::function<void()>& work) {
  std::optional<nb::python_error> interruption;
  const auto interrupted = [&interruption] {
    if (interruption) return true;
    if (gettid() != getpid()) return false;  // Python runs its handlers on the main thread alone.
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) interruption.emplace();
    return interruption.has_value();
  };
  std::exception_ptr failure;
  try {
    const WithoutGil released;
    const SignalScope scope(signal_, interrupted);
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  pass_on_messages();
  if (interruption) throw std::move(*interruption);
  if (failure) std::rethrow_exception(failure);
}

void add_calls(nb::module_& module) {
  using namespace nb::literals;
  set_log_sink(hold_message, LogLevel::debug);
  nb::class_<Signal>(module, "Signal")
      .def(nb::init<>())
      .def("abort", &Signal::abort)
      .def("reset", &Signal::reset)
      .def("set_timeout", [](Signal& signal, int64_t nanoseconds) {
        signal.set_timeout(std::chrono::nanoseconds(nanoseconds));
      });
  nb::class_<runtime::Profile>(module, "Profile")
      .def(nb::init<>())
      .def("records", profile_records)
      .def("run_seconds",
           [](const runtime::Profile& profile) {
             check_readable(profile);
             return profile.run().seconds;
           })
      .def("run_record", [](const runtime::Profile& profile) {
        check_readable(profile);
        return run_record_to_python(profile.run());
      });
  module.def("measure_bandwidths", cpu::measure_bandwidths, "threads"_a, "sizes"_a,
             nb::call_guard<WithoutGil>());
  nb::class_<Call>(module, "Call")
      .def(nb::init<Signal*, runtime::Profile*>(), "signal"_a.none(), "profile"_a.none(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("cancel", &Call::cancel)
      .def("end", &Call::end);
}

}  // namespace sprat::python
