#include "backend/registry.h"

#include <pthread.h>

#include <condition_variable>
#include <cstdlib>
#include <list>
#include <map>
#include <mutex>

namespace sprat::backend {
namespace {

struct Device {
  std::unique_ptr<Backend> backend;
  std::list<std::unique_ptr<const Context>> contexts;
  int64_t users = 0;
  // A thread is opening or closing it, without the lock.
  bool changing = false;
  DeviceCounters counters;
};

struct Registry {
  std::mutex mutex;
  std::condition_variable changed;
  // Entries stay, so their addresses do.
  std::map<std::string, Device> devices;
  int64_t warm_scopes = 0;
  // A vendor's library may be gone by now, so what is still open stays open.
  bool exiting = false;
};

using Lock = std::unique_lock<std::mutex>;

Registry& registry();

// The threads that were waiting, opening or closing do not exist in the child.
void restart_in_child() {
  Registry& state = registry();
  new (&state.changed) std::condition_variable;
  for (auto& [configuration, device] : state.devices) device.changing = false;
  state.mutex.unlock();
}

// Never destroyed, because other threads and static objects may use it at exit.
Registry& registry() {
  static Registry* const instance = [] {
    auto* created = new Registry;
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); }, restart_in_child);
    return created;
  }();
  return *instance;
}

void note_exit() {
  const Lock lock(registry().mutex);
  registry().exiting = true;
}

// Lets go of the lock for as long as it lives, and keeps other threads off the device meanwhile.
class Change {
 public:
  Change(Device& device, Lock& lock) : device_(device), lock_(lock) {
    device_.changing = true;
    lock_.unlock();
  }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    lock_.lock();
    device_.changing = false;
    registry().changed.notify_all();
  }

 private:
  Device& device_;
  Lock& lock_;
};

void open_device(Device& device, const Recipe& recipe, Lock& lock) {
  try {
    device.backend = [&] {
      const Change change(device, lock);
      return recipe.open();
    }();
  } catch (...) {
    ++device.counters.failed;
    throw;
  }
  // Handlers run last to first, so this one comes before the destructors of a library that was just loaded.
  if (++device.counters.opened == 1) static_cast<void>(std::atexit(note_exit));
}

void close_if_idle(Device& device, Lock& lock) {
  if (!device.backend || device.users > 0 || registry().warm_scopes > 0 || registry().exiting) return;
  std::unique_ptr<Backend> backend = std::move(device.backend);
  {
    const Change change(device, lock);
    backend.reset();
  }
  ++device.counters.closed;
}

struct GiveBack {
  void operator()(const Backend* /*backend*/) const {
    Lock lock(registry().mutex);
    --device->users;
    close_if_idle(*device, lock);
  }
  Device* device;
};

// The device owns its contexts, so that one which is left at exit is no leak.
class SharedContext {
 public:
  SharedContext(std::shared_ptr<const Backend> backend, std::unique_ptr<const Context> context)
      : backend_(std::move(backend)) {
    place_ = own_.insert(own_.end(), std::move(context));
    const auto* lease = std::get_deleter<GiveBack>(backend_);
    if (lease == nullptr) return;
    device_ = lease->device;
    const Lock lock(registry().mutex);
    device_->contexts.splice(device_->contexts.end(), own_);
    ++device_->counters.contexts_created;
  }
  SharedContext(const SharedContext&) = delete;
  SharedContext& operator=(const SharedContext&) = delete;
  ~SharedContext() {
    if (device_ == nullptr) return;
    const Lock lock(registry().mutex);
    if (registry().exiting) return;
    own_.splice(own_.end(), device_->contexts, place_);
    ++device_->counters.contexts_freed;
  }

  const Context* get() const { return place_->get(); }

 private:
  std::shared_ptr<const Backend> backend_;
  // Null for a back end that did not come from the registry.
  Device* device_ = nullptr;
  std::list<std::unique_ptr<const Context>> own_;
  std::list<std::unique_ptr<const Context>>::iterator place_;
};

}  // namespace

std::shared_ptr<const Backend> acquire(const Recipe& recipe) {
  Lock lock(registry().mutex);
  Device& device = registry().devices[recipe.configuration];
  registry().changed.wait(lock, [&] { return !device.changing; });
  if (device.backend) {
    ++device.counters.reused;
  } else {
    open_device(device, recipe, lock);
  }
  ++device.users;
  const Backend* backend = device.backend.get();
  lock.unlock();
  return {backend, GiveBack{&device}};
}

std::shared_ptr<const Context> share(std::shared_ptr<const Backend> backend,
                                     std::unique_ptr<const Context> context) {
  const auto shared = std::make_shared<SharedContext>(std::move(backend), std::move(context));
  return {shared, shared->get()};
}

KeepWarm::KeepWarm() {
  const Lock lock(registry().mutex);
  ++registry().warm_scopes;
}

KeepWarm::~KeepWarm() {
  Lock lock(registry().mutex);
  --registry().warm_scopes;
  for (auto& [configuration, device] : registry().devices) close_if_idle(device, lock);
}

std::vector<DeviceCounters> device_counters() {
  const Lock lock(registry().mutex);
  std::vector<DeviceCounters> all;
  for (const auto& [configuration, device] : registry().devices) {
    all.emplace_back(device.counters).configuration = configuration;
  }
  return all;
}

}  // namespace sprat::backend
