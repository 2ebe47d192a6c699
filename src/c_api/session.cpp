#include "runtime/session.h"

#include <mutex>

#include "c_api/background.h"
#include "c_api/claims.h"
#include "c_api/exchange.h"
#include "c_api/handles.h"
#include "c_api/program.h"
#include "c_api/state.h"
#include "c_api/vulkan.h"

struct sprat_session {
  static constexpr std::string_view kKind = "session";

  sprat_session(std::shared_ptr<sprat_program> shared, std::string_view method)
      : owner(std::move(shared)),
        session(owner->program, owner->pool, method),
        exchange(owner->program->method(method).signature) {}

  // Short calls hold the lock, so a run waits for a trim and is not refused because of it.
  std::unique_lock<std::mutex> lock_idle() {
    std::unique_lock lock(mutex);
    if (is_running) {
      fail(sprat::ErrorCode::invalid_argument,
           "the session is busy with a run; wait for that, or make a session for each thread");
    }
    return lock;
  }

  std::shared_ptr<sprat_program> owner;
  sprat::runtime::Session session;
  sprat::c_api::Exchange exchange;
  std::mutex mutex;
  bool is_running = false;
};

namespace sprat::c_api {
namespace {

// Marks a session as running.
class Turn {
 public:
  explicit Turn(sprat_session* handle) : session_(object_of(handle)) {
    const auto lock = session_->lock_idle();
    session_->is_running = true;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    session_->exchange.end_run();
    const std::lock_guard lock(session_->mutex);
    session_->is_running = false;
  }

  sprat_session* operator->() const { return session_.get(); }

 private:
  std::shared_ptr<sprat_session> session_;
};

// A run whose arguments are good, and which holds all that it needs.
class RunCall {
 public:
  RunCall(sprat_session* session, const sprat_input* inputs, size_t input_count, sprat_output* outputs,
          size_t output_count, const sprat_run_options* options)
      : turn_(session) {
    const sprat_run_options known = read_struct(options, "options");
    turn_->exchange.accept(array_of(inputs, input_count, "inputs"),
                           array_of(outputs, output_count, "outputs"));
    state_ = object_or_null(known.state);
    claims_.emplace(known.signal, known.profile);
  }

  void finish() const {
    Exchange& exchange = turn_->exchange;
    exchange.clear_results();
    claims_->during([&](runtime::Profile* profile) {
      turn_->session.run(exchange.inputs(), exchange, profile, exchange.inputs_on_device(), state_.get());
    });
    exchange.publish_results();
  }

 private:
  Turn turn_;
  std::shared_ptr<sprat_state> state_;
  std::optional<Claims> claims_;
};

template <class Work>
sprat_status with_idle(sprat_session* handle, const Work& work) {
  return guarded([&] {
    const auto session = object_of(handle);
    const auto lock = session->lock_idle();
    work(*session);
  });
}

std::string_view default_method(const runtime::Program& program) {
  const std::vector<runtime::Method>& methods = program.spec().methods;
  return methods.size() == 1 ? std::string_view(methods[0].name) : runtime::kMainMethod;
}

}  // namespace
}  // namespace sprat::c_api

using namespace sprat::c_api;

sprat_status sprat_session_create(sprat_program* program, const char* method, sprat_session** session) {
  return create(session, [&] {
    const auto owner = object_of(program);
    return std::make_shared<sprat_session>(owner, method ? method : default_method(*owner->program));
  });
}

sprat_status sprat_run(sprat_session* session, const sprat_input* inputs, size_t input_count,
                       sprat_output* outputs, size_t output_count, const sprat_run_options* options) {
  return guarded([&] { RunCall(session, inputs, input_count, outputs, output_count, options).finish(); });
}

sprat_status sprat_run_async(sprat_session* session, const sprat_input* inputs, size_t input_count,
                             sprat_output* outputs, size_t output_count, const sprat_run_options* options,
                             sprat_run_callback done, void* user) {
  return guarded([&] {
    required(done, "done");
    auto call = std::make_unique<RunCall>(session, inputs, input_count, outputs, output_count, options);
    in_background([call = std::move(call), done, user]() mutable {
      const Outcome outcome(guarded([&] { std::exchange(call, nullptr)->finish(); }));
      done(user, outcome.status, outcome.message.data());
    });
  });
}

sprat_status sprat_session_memory(sprat_session* session, int64_t* bytes) {
  return with_idle(session,
                   [&](sprat_session& idle) { *required(bytes, "bytes") = idle.session.arena_bytes(); });
}

sprat_status sprat_session_statistics(sprat_session* session, sprat_statistics* statistics) {
  return with_idle(session,
                   [&](sprat_session& idle) { write_statistics(idle.session.statistics(), statistics); });
}

sprat_status sprat_session_limit_memory(sprat_session* session, int64_t bytes) {
  return with_idle(session, [&](sprat_session& idle) {
    sprat::runtime::Settings{.memory_limit = bytes}.check();
    idle.session.limit_memory(bytes);
  });
}

sprat_status sprat_session_trim(sprat_session* session) {
  return with_idle(session, [](sprat_session& idle) {
    idle.session.trim();
    idle.exchange.trim();
  });
}
