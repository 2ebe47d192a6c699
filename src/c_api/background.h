// Asynchronous calls. Each has a thread of its own that nothing waits for, so a completion callback may
// block, start another call or release any handle.
#pragma once

#include <pthread.h>

#include <memory>
#include <system_error>
#include <utility>

#include "c_api/status.h"

namespace sprat::c_api {

/// Unlike std::thread, it frees its own memory before the work begins. So once a callback has been called,
/// nothing of its call is left.
template <class Work>
void in_background(Work work) {
  auto parcel = std::make_unique<Work>(std::move(work));
  const auto body = [](void* given) -> void* {
    Work own = std::move(*std::unique_ptr<Work>(static_cast<Work*>(given)));
    own();
    return nullptr;
  };
  pthread_t thread{};
  if (const int cause = pthread_create(&thread, nullptr, body, parcel.get()); cause != 0) {
    fail(ErrorCode::out_of_memory, "cannot start a thread: ", std::generic_category().message(cause),
         "; use the call that waits");
  }
  [[maybe_unused]] const Work* now_the_threads = parcel.release();
  pthread_detach(thread);
}

/// How a call ended. The message is a copy, since the callback's own calls may fail.
struct Outcome {
  explicit Outcome(sprat_status ended)
      : status(ended), message(ended == SPRAT_OK ? Message() : last_message()) {}

  sprat_status status;
  Message message;
};

}  // namespace sprat::c_api
