#include "c_api/handles.h"

#include <pthread.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "c_api/status.h"

namespace sprat::c_api {
namespace {

struct HandleEntry {
  std::shared_ptr<void> object;
  std::string_view kind;
};

// No object is destroyed under its lock, since that may call the user, who may call us.
struct HandleTable {
  std::mutex mutex;
  std::map<uintptr_t, HandleEntry> entries;
  // Counts in twos from an odd number, so that no handle is null or the address of an object. Scattering the
  // table's own address keeps the numbers of two copies of the library far apart.
  uintptr_t generation = static_cast<uintptr_t>(reinterpret_cast<uintptr_t>(this) * 0x9e3779b97f4a7c15U) | 1U;
};

// Never destroyed, because the user's own destructors may release handles at exit.
HandleTable& handle_table() {
  static HandleTable* const table = [] {
    auto* made = new HandleTable;
    const auto unlock = [] { table->mutex.unlock(); };
    pthread_atfork([] { handle_table().mutex.lock(); }, unlock, unlock);
    return made;
  }();
  return *table;
}

[[noreturn]] void refuse_unknown_handle(std::string_view kind) {
  fail(ErrorCode::invalid_handle, "the ", kind,
       " was released, or never came from this library; use a handle only until its sprat_release");
}

void remove_handle(const void* handle) {
  HandleTable& table = handle_table();
  std::unique_lock lock(table.mutex);
  const auto removed = table.entries.extract(reinterpret_cast<uintptr_t>(handle));
  lock.unlock();
  if (removed.empty()) refuse_unknown_handle("handle");
}

}  // namespace

void* add_handle(const std::shared_ptr<void>& object, std::string_view kind) {
  HandleTable& table = handle_table();
  const std::lock_guard lock(table.mutex);
  // Only with 32 bits can the count come round to a handle that is in use.
  do {
    table.generation += 2;
  } while (!table.entries.try_emplace(table.generation, HandleEntry{object, kind}).second);
  return reinterpret_cast<void*>(table.generation);  // NOLINT(performance-no-int-to-ptr)
}

std::shared_ptr<void> find_handle(const void* handle, std::string_view kind) {
  if (handle == nullptr) {
    fail(ErrorCode::invalid_handle, "the ", kind, " is null; check the status of the call that made it");
  }
  HandleTable& table = handle_table();
  const std::lock_guard lock(table.mutex);
  const auto found = table.entries.find(reinterpret_cast<uintptr_t>(handle));
  if (found == table.entries.end()) refuse_unknown_handle(kind);
  if (found->second.kind != kind) {
    fail(ErrorCode::invalid_handle, "expected the handle of a ", kind, ", got that of a ",
         found->second.kind);
  }
  return found->second.object;
}

}  // namespace sprat::c_api

sprat_status sprat_release(void* handle) {
  if (handle == nullptr) return SPRAT_OK;
  return sprat::c_api::guarded([&] { sprat::c_api::remove_handle(handle); });
}
