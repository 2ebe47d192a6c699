// One call of the library: its signal and profile, the GIL, Ctrl-C, and what it logs.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

#include "base/signal.h"
#include "runtime/profile.h"

namespace sprat::python {

namespace nb = nanobind;

/// Lets go of the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Claims a signal and a profile, either of which may be null. It is made on the caller's thread even where
/// another will do the work.
class Call {
 public:
  Call(Signal* signal, runtime::Profile* profile) : signal_(signal ? signal : &spare_), profile_(profile) {}

  runtime::Profile* profile() const { return profile_.profile(); }
  /// Aborts it, and leaves its signal as it is. Safe from any thread that has the GIL.
  void cancel() { signal_.abort_call(); }
  /// Lets go of the signal and the profile.
  void end();

  /// Does the work without the GIL. On the main thread, an exception from a handler of a POSIX signal, such
  /// as KeyboardInterrupt, aborts it and is raised.
  void perform(const std::function<void()>& work);

 private:
  Signal spare_;
  Signal::Claim signal_;
  runtime::Profile::Claim profile_;
};

/// Adds Signal, Profile and Call, and sends the library's log to Python's.
void add_calls(nb::module_& module);

}  // namespace sprat::python
