#include "runtime/session_pool.h"

namespace sprat::runtime {

SessionPool::SessionPool(std::shared_ptr<const Program> program, ThreadPool& pool, std::string_view method)
    : program_(std::move(program)), method_(program_->method(method)), pool_(pool) {
  idle_.reserve(kMaxIdle);
}

void SessionPool::run(std::span<const Feed> feeds, OutputSink& outputs, Profile* profile,
                      std::string_view place, State* state) {
  struct Loan {
    ~Loan() { lender.give_back(runner); }
    SessionPool& lender;
    Runner runner;
  } loan = {*this, borrow()};

  method_.signature.arrange(feeds, loan.runner.inputs);
  method_.signature.arrange_on_device(feeds, loan.runner.on_device);
  try {
    loan.runner.session.run(loan.runner.inputs, outputs, profile, loan.runner.on_device, state);
  } catch (const Error& error) {
    if (place.empty()) throw;
    throw error.within(place);
  }
}

void SessionPool::trim() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  program_->trim();
}

backend::Statistics SessionPool::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

SessionPool::Runner SessionPool::borrow() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    Runner runner = std::move(idle_.back());
    idle_.pop_back();
    return runner;
  }
  return {Session(program_, pool_, method_.name)};
}

void SessionPool::give_back(Runner& runner) {
  runner.on_device.clear();
  const std::lock_guard lock(mutex_);
  statistics_ = runner.session.statistics();
  if (idle_.size() < kMaxIdle) idle_.push_back(std::move(runner));
}

}  // namespace sprat::runtime
