// Running one method from many threads.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/session.h"

namespace sprat::runtime {

/// Lends each run a session of its own, and keeps it for the next.
class SessionPool {
 public:
  /// Beyond this many runs at once, sessions are made and dropped, so that a burst does not keep its arenas.
  static constexpr size_t kMaxIdle = 32;

  SessionPool(std::shared_ptr<const Program> program, ThreadPool& pool,
              std::string_view method = kMainMethod);

  const Program& program() const { return *program_; }
  const Method& method() const { return method_; }

  /// As Session::run, with inputs by name. `place`, unless empty, goes in front of every error that is not
  /// about the names, types or shapes of the feeds. Safe from any thread.
  void run(std::span<const Feed> feeds, OutputSink& outputs, Profile* profile, std::string_view place,
           State* state = nullptr);

  /// Those of the run that ended last. Safe from any thread.
  backend::Statistics statistics() const;

  /// Frees the sessions that are idle. Safe from any thread.
  void trim();

 private:
  struct Runner {
    Session session;
    std::vector<host::ConstArray> inputs;
    std::vector<std::shared_ptr<backend::DeviceMemory>> on_device;
  };

  Runner borrow();
  void give_back(Runner& runner);

  std::shared_ptr<const Program> program_;
  const Method& method_;
  ThreadPool& pool_;
  mutable std::mutex mutex_;
  backend::Statistics statistics_;
  /// The last one back is the first out again, since its arena is the warmest.
  std::vector<Runner> idle_;
};

}  // namespace sprat::runtime
