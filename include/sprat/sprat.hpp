// sprat's C API for C++17 and later: handles release themselves, and a failure throws. It adds no behaviour,
// so sprat.h is the reference for ownership and threads, and its structs are the options here too.
#pragma once

#include <sprat/sprat.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace sprat {
// Keeps these names apart from the library's own, when it is linked statically.
inline namespace v1 {

class Exception : public std::runtime_error {
 public:
  Exception(sprat_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  sprat_status status() const noexcept { return status_; }

 private:
  sprat_status status_;
};

/// For calls to the C API itself.
inline void check(sprat_status status) {
  if (status != SPRAT_OK) throw Exception(status, sprat_error_message());
}

/// Zeros, with `struct_size` set: `auto options = sprat::sized<sprat_load_options>();`
template <class Struct>
Struct sized() {
  Struct result{};
  result.struct_size = sizeof result;
  return result;
}

namespace detail {

template <class Object>
class Handle {
 public:
  /// Takes over a handle from the C API.
  explicit Handle(Object* handle) noexcept : handle_(handle) {}
  /// For options and the C API. It stays this object's.
  Object* get() const noexcept { return handle_.get(); }

 private:
  struct Release {
    void operator()(Object* handle) const noexcept { sprat_release(handle); }
  };
  std::unique_ptr<Object, Release> handle_;
};

template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

/// `start(user)` begins an asynchronous call, whose callback ends with `settle<T>(user, ...)`.
template <class T, class Start>
std::future<T> promised(const Start& start) {
  auto promise = std::make_unique<std::promise<T>>();
  std::future<T> future = promise->get_future();
  check(start(promise.get()));
  [[maybe_unused]] const auto* now_the_callbacks = promise.release();
  return future;
}

template <class T, class... Handles>
void settle(void* user, sprat_status status, const char* message, Handles... handle) noexcept {
  const std::unique_ptr<std::promise<T>> promise(static_cast<std::promise<T>*>(user));
  try {
    if (status != SPRAT_OK) throw Exception(status, message);
    promise->set_value(T(handle)...);
  } catch (...) {
    promise->set_exception(std::current_exception());
  }
}

/// Carries a visitor's exception round the C function, which cannot.
template <class Item, class Visit, class Start>
void visit_each(Visit& visit, const Start& start) {
  using State = std::pair<Visit&, std::exception_ptr>;
  State state(visit, nullptr);
  const auto visit_one = [](void* user, const Item* item) {
    auto& [visitor, failure] = *static_cast<State*>(user);
    try {
      if (!failure) visitor(*item);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  check(start(visit_one, &state));
  if (state.second) std::rethrow_exception(state.second);
}

}  // namespace detail

// ---- Tensors ----

template <class T>
constexpr sprat_dtype dtype_for() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "for 16-bit floats, fill in the struct yourself");
  if (std::is_same_v<T, bool>) return SPRAT_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? SPRAT_FLOAT32 : SPRAT_FLOAT64;
  switch (sizeof(T)) {
    case 1: return std::is_signed_v<T> ? SPRAT_INT8 : SPRAT_UINT8;
    case 2: return std::is_signed_v<T> ? SPRAT_INT16 : SPRAT_UINT16;
    case 4: return std::is_signed_v<T> ? SPRAT_INT32 : SPRAT_UINT32;
    default: return std::is_signed_v<T> ? SPRAT_INT64 : SPRAT_UINT64;
  }
}

/// Points at `name` and at `elements`, a contiguous container.
template <class Elements, class Shape = std::initializer_list<int64_t>>
sprat_input input_from(const char* name, const Elements& elements, const Shape& shape) {
  using Element = std::decay_t<decltype(*std::data(elements))>;
  sprat_input input{};
  input.name = name;
  input.data = std::data(elements);
  input.bytes = std::size(elements) * sizeof(Element);
  input.dtype = dtype_for<Element>();
  input.rank = std::size(shape);
  std::copy_n(std::begin(shape), std::min<size_t>(input.rank, SPRAT_MAX_RANK), input.shape);
  return input;
}

/// In the session's memory.
inline sprat_output output_into(const char* name) {
  sprat_output output{};
  output.name = name;
  return output;
}

/// In `elements`, a contiguous container.
template <class Elements>
sprat_output output_into(const char* name, Elements& elements) {
  sprat_output output = output_into(name);
  output.buffer = std::data(elements);
  output.capacity = std::size(elements) * sizeof(*std::data(elements));
  return output;
}

// ---- Sources. Each points at its arguments. ----

inline sprat_source from_path(const char* path) {
  auto source = sized<sprat_source>();
  source.kind = SPRAT_FROM_PATH;
  source.path = path;
  return source;
}

inline sprat_source from_descriptor(int descriptor, int64_t offset = 0) {
  auto source = sized<sprat_source>();
  source.kind = SPRAT_FROM_DESCRIPTOR;
  source.descriptor = descriptor;
  source.offset = offset;
  return source;
}

inline sprat_source from_memory(const void* data, size_t bytes) {
  auto source = sized<sprat_source>();
  source.kind = SPRAT_FROM_MEMORY;
  source.data = data;
  source.bytes = bytes;
  return source;
}

inline sprat_source from_provider(const void* structure, size_t bytes, sprat_provide_callback provide,
                                  sprat_release_callback release, void* user) {
  sprat_source source = from_memory(structure, bytes);
  source.kind = SPRAT_FROM_PROVIDER;
  source.provide = provide;
  source.release = release;
  source.user = user;
  return source;
}

// ---- Handles. They move, and do not copy. ----

class Signal : public detail::Handle<sprat_signal> {
 public:
  Signal() : Handle(detail::result_of<sprat_signal*>(sprat_signal_create)) {}
  void abort() { check(sprat_signal_abort(get())); }
  void reset() { check(sprat_signal_reset(get())); }
  void set_timeout(std::chrono::duration<double> timeout) {
    check(sprat_signal_set_timeout(get(), timeout.count()));
  }
};

class Profile : public detail::Handle<sprat_profile> {
 public:
  Profile() : Handle(detail::result_of<sprat_profile*>(sprat_profile_create)) {}
  /// Calls `visitor(const sprat_profile_event&)`.
  template <class Visitor>
  void visit(Visitor visitor) const {
    detail::visit_each<sprat_profile_event>(visitor, [this](sprat_profile_visitor each, void* user) {
      return sprat_profile_visit(get(), each, user);
    });
  }
};

class Device : public detail::Handle<sprat_device> {
 public:
  explicit Device(const char* configuration = nullptr)
      : Handle(detail::result_of<sprat_device*>(sprat_device_open, configuration)) {}
  explicit Device(const sprat_vulkan_handles& handles, const char* configuration = nullptr)
      : Handle(detail::result_of<sprat_device*>(sprat_vulkan_adopt, &handles, configuration)) {}
  void retire() { check(sprat_vulkan_retire(get())); }
  /// Calls `visitor(const sprat_device_counters&)`.
  template <class Visitor>
  static void visit_counters(Visitor visitor) {
    detail::visit_each<sprat_device_counters>(visitor, sprat_device_counters_visit);
  }
};

/// Bytes on a Vulkan device. `get()` goes in the `value` of an input or output.
class Value : public detail::Handle<sprat_value> {
 public:
  using Handle::Handle;
  Value(const Device& device, const void* data, size_t bytes)
      : Handle(detail::result_of<sprat_value*>(sprat_value_create, device.get(), data, bytes)) {}
  void read(void* buffer, size_t bytes) const { check(sprat_value_read(get(), buffer, bytes)); }
  void write(const void* data, size_t bytes) { check(sprat_value_write(get(), data, bytes)); }
};

class Batch : public detail::Handle<sprat_batch> {
 public:
  explicit Batch(const Device& device)
      : Handle(detail::result_of<sprat_batch*>(sprat_batch_begin, device.get())) {}
  Value enqueue(const sprat_dispatch& dispatch) {
    return Value(detail::result_of<sprat_value*>(sprat_batch_enqueue, get(), &dispatch));
  }
  void keep(const Value& value) { check(sprat_batch_keep(get(), value.get())); }
  sprat_statistics end() {
    auto statistics = sized<sprat_statistics>();
    check(sprat_batch_end(get(), &statistics));
    return statistics;
  }
};

class WarmScope : public detail::Handle<sprat_warm_scope> {
 public:
  WarmScope() : Handle(detail::result_of<sprat_warm_scope*>(sprat_keep_warm)) {}
};

class Summary : public detail::Handle<sprat_summary> {
 public:
  explicit Summary(const sprat_source& source)
      : Handle(detail::result_of<sprat_summary*>(sprat_summarize, &source)) {}
  const sprat_info& info() const& { return *detail::result_of<const sprat_info*>(sprat_summary_info, get()); }
  /// It would go with the temporary.
  const sprat_info& info() const&& = delete;
};

class Program : public detail::Handle<sprat_program> {
 public:
  using Handle::Handle;

  static Program compile(const std::vector<sprat_model>& models,
                         const sprat_compile_options* options = nullptr) {
    return Program(detail::result_of<sprat_program*>(sprat_compile, models.data(), models.size(), options));
  }
  static Program compile(const char* path, const sprat_compile_options* options = nullptr) {
    auto model = sized<sprat_model>();
    model.path = path;
    return compile({model}, options);
  }
  static Program load(const sprat_source& source, const sprat_load_options* options = nullptr) {
    return Program(detail::result_of<sprat_program*>(sprat_load, &source, options));
  }
  static std::future<Program> load_async(const sprat_source& source,
                                         const sprat_load_options* options = nullptr) {
    return detail::promised<Program>([&](void* user) {
      return sprat_load_async(&source, options, detail::settle<Program, sprat_program*>, user);
    });
  }

  const sprat_info& info() const& { return *detail::result_of<const sprat_info*>(sprat_program_info, get()); }
  /// It would go with the temporary.
  const sprat_info& info() const&& = delete;

  void save(const char* path, sprat_signal* signal = nullptr) const {
    check(sprat_save(get(), path, signal));
  }
  /// Returns the binary's size, and writes it unless `buffer` is null.
  size_t save_to_memory(void* buffer, size_t capacity, sprat_signal* signal = nullptr) const {
    return detail::result_of<size_t>(sprat_save_to_memory, get(), buffer, capacity, signal);
  }

  void self_test(sprat_signal* signal = nullptr) const { check(sprat_self_test(get(), signal)); }
};

/// `get()` goes in the options of a run.
class State : public detail::Handle<sprat_state> {
 public:
  explicit State(const Program& program)
      : Handle(detail::result_of<sprat_state*>(sprat_state_create, program.get())) {}
  void reset() { check(sprat_state_reset(get())); }
  void read(sprat_output& tensor) const { check(sprat_state_read(get(), &tensor)); }
  void write(const sprat_input& tensor) { check(sprat_state_write(get(), &tensor)); }
};

/// `inputs` and `outputs` are contiguous containers of sprat_input and sprat_output.
class Session : public detail::Handle<sprat_session> {
 public:
  explicit Session(const Program& program, const char* method = nullptr)
      : Handle(detail::result_of<sprat_session*>(sprat_session_create, program.get(), method)) {}

  template <class Inputs = std::initializer_list<sprat_input>, class Outputs>
  void run(const Inputs& inputs, Outputs& outputs, const sprat_run_options* options = nullptr) {
    check(sprat_run(get(), std::data(inputs), std::size(inputs), std::data(outputs), std::size(outputs),
                    options));
  }

  /// Dropping the future does not wait: keep `outputs` and all the elements until it is ready.
  template <class Inputs = std::initializer_list<sprat_input>, class Outputs>
  [[nodiscard]] std::future<void> run_async(const Inputs& inputs, Outputs& outputs,
                                            const sprat_run_options* options = nullptr) {
    return detail::promised<void>([&](void* user) {
      return sprat_run_async(get(), std::data(inputs), std::size(inputs), std::data(outputs),
                             std::size(outputs), options, detail::settle<void>, user);
    });
  }

  sprat_statistics statistics() const {
    auto last = sized<sprat_statistics>();
    check(sprat_session_statistics(get(), &last));
    return last;
  }
  int64_t memory() const { return detail::result_of<int64_t>(sprat_session_memory, get()); }
  void limit_memory(int64_t bytes) { check(sprat_session_limit_memory(get(), bytes)); }
  void trim() { check(sprat_session_trim(get())); }
};

}  // namespace v1
}  // namespace sprat
