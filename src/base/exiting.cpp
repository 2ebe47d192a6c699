#include "base/exiting.h"

#include <unistd.h>

#include <atomic>

namespace sprat {
namespace {

std::atomic<bool> has_called_exit = false;

struct ExitWatch {
  ~ExitWatch() { has_called_exit = true; }
};

// exit() destroys its thread's objects before the static ones.
[[gnu::constructor]] void watch_main_thread() {
  if (gettid() != getpid()) return;
  [[maybe_unused]] thread_local const ExitWatch watch;
}

}  // namespace

bool process_is_exiting() { return has_called_exit; }

}  // namespace sprat
