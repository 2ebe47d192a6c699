// The table of handles. A handle is a number that is given out once, in the guise of a pointer. The header's
// opaque structs are the objects in the table, and each has its kind's name as `kKind`.
#pragma once

#include <memory>
#include <string_view>

#include "c_api/arguments.h"
#include "c_api/status.h"

namespace sprat::c_api {

void* add_handle(const std::shared_ptr<void>& object, std::string_view kind);
/// Allocates nothing, unless it throws invalid_handle.
std::shared_ptr<void> find_handle(const void* handle, std::string_view kind);

/// The result is not the object's address.
template <class Object>
Object* handle_for(const std::shared_ptr<Object>& object) {
  return static_cast<Object*>(add_handle(object, Object::kKind));
}

/// The whole of a call that gives a handle: for the object that `make` returns, or null if anything fails.
template <class Object, class Make>
sprat_status create(Object** handle, const Make& make) noexcept {
  return guarded([&] {
    cleared(handle, "the pointer for the new handle");
    *handle = handle_for<Object>(make());
  });
}

/// Keeps the object alive, even if another thread releases its handle.
template <class Object>
std::shared_ptr<Object> object_of(Object* handle) {
  return std::static_pointer_cast<Object>(find_handle(handle, Object::kKind));
}

template <class Object>
std::shared_ptr<Object> object_or_null(Object* handle) {
  return handle == nullptr ? nullptr : object_of(handle);
}

}  // namespace sprat::c_api
