// One call of the library: its signal and profile, the GIL, Ctrl-C, and what it logs.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <functional>

#include "base/signal.h"
#include "runtime/profile.h"

namespace sprat::python {

namespace nb = nanobind;

/// Claims a signal and a profile, either of which may be null. It is made on the caller's thread even where
/// another will do the work.
class Call {
 public:
  Call(Signal* signal, runtime::Profile* profile) : signal_(signal), profile_(profile) {}

  runtime::Profile* profile() const { return profile_.profile(); }
  /// Aborts it, and leaves its signal as it is. Safe from any thread.
  void cancel() { cancelled_ = true; }
  /// Lets go of the signal and the profile.
  void end();

  /// Does the work without the GIL. On the main thread, an exception from a handler of a POSIX signal, such
  /// as KeyboardInterrupt, aborts it and is raised.
  void perform(const std::function<void()>& work);

 private:
  Signal::Claim signal_;
  runtime::Profile::Claim profile_;
  std::atomic<bool> cancelled_ = false;
};

/// Adds Signal, Profile and Call, and sends the library's log to Python's.
void add_calls(nb::module_& module);

}  // namespace sprat::python
