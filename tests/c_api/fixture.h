// What the tests of the C API share. They reach the library only through its public headers.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <mutex>
#include <sprat/sprat.hpp>

#include "c_api/models.h"

namespace sprat::testing {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// For EXPECT_TRUE: the call gave that status, and this thread's message holds `words`.
inline ::testing::AssertionResult gives(sprat_status expected, std::string_view words, sprat_status status) {
  const std::string_view message = sprat_error_message();
  if (status == expected && message.find(words) != std::string_view::npos)
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << sprat_status_name(status) << ": " << message;
}

inline sprat_model model_in(const std::string& onnx, const char* method = nullptr) {
  return {.struct_size = sizeof(sprat_model), .method = method, .data = onnx.data(), .bytes = onnx.size()};
}

inline Program compiled(const std::string& onnx, sprat_compile_options options = {}) {
  options.struct_size = sizeof options;
  return Program::compile({model_in(onnx)}, &options);
}

/// "main" multiplies by 6, and "other" by 10.
inline Program two_methods(sprat_compile_options options = {}) {
  options.struct_size = sizeof options;
  return Program::compile({model_in(scaling_model(3)), model_in(scaling_model(5), "other")}, &options);
}

/// What a scaling model makes of ones, or 0 if its elements differ.
inline float factor_of(Session& session, int64_t rows = 2, const sprat_run_options* options = nullptr) {
  const std::vector<float> x(rows * kWidth, 1);
  std::vector<float> y(x.size());
  std::array outputs = {output_into("y", y)};
  session.run({input_from("x", x, {rows, kWidth})}, outputs, options);
  return std::ranges::count(y, y[0]) == std::ssize(y) ? y[0] : 0;
}

inline float factor_of(const Program& program, const char* method = nullptr) {
  Session session(program, method);
  return factor_of(session);
}

/// A saved program, in memory that is aligned to a page.
class Saved {
 public:
  explicit Saved(const Program& program) : size(program.save_to_memory(nullptr, 0)) {
    program.save_to_memory(bytes, size);
  }
  Saved(const Saved&) = delete;
  Saved& operator=(const Saved&) = delete;
  ~Saved() { std::free(bytes); }

  sprat_source source() const { return from_memory(bytes, size); }
  std::string text() const { return {bytes, size}; }

  static constexpr size_t kPage = 64 << 10;
  const size_t size;
  char* const bytes = static_cast<char*>(std::aligned_alloc(kPage, (size / kPage + 1) * kPage));
};

/// Provides the sections of a saved program, and counts the calls. It allocates nothing.
struct Lender {
  explicit Lender(const Saved& from) : saved(from) {
    check(sprat_structure_bytes(saved.bytes, SPRAT_HEADER_BYTES, &structure_bytes));
  }

  sprat_source source() { return from_provider(saved.bytes, structure_bytes, provide, release, this); }
  bool is_settled() const { return provided == released; }
  void forget() { provided = released = {}; }

  static sprat_status provide(void* user, const sprat_section* section, sprat_weights* weights) {
    auto& self = *static_cast<Lender*>(user);
    weights->data = self.saved.bytes + section->offset;
    weights->bytes = section->bytes;
    const sprat_status status = self.meddle(*section, *weights);
    if (status == SPRAT_OK) ++self.provided.at(section->index);
    return status;
  }

  static void release(void* user, const sprat_section* section, const sprat_weights* /*weights*/) {
    ++static_cast<Lender*>(user)->released.at(section->index);
  }

  const Saved& saved;
  size_t structure_bytes = 0;
  std::function<sprat_status(const sprat_section&, sprat_weights&)> meddle = [](auto&, auto&) {
    return SPRAT_OK;
  };
  /// By section.
  std::array<int, 8> provided{};
  std::array<int, 8> released{};
};

/// Waits for a completion callback. It allocates nothing.
struct Completion {
  static void loaded(void* user, sprat_status status, const char* message, sprat_program* program) {
    auto& self = *static_cast<Completion*>(user);
    self.program = program;
    self.inside();
    self.status = status;
    std::strncpy(self.message.data(), message, self.message.size() - 1);
    const std::lock_guard lock(self.mutex);
    ++self.calls;
    self.called.notify_all();
  }
  static void ran(void* user, sprat_status status, const char* message) {
    loaded(user, status, message, nullptr);
  }

  sprat_status wait() {
    std::unique_lock lock(mutex);
    called.wait(lock, [this] { return calls > 0; });
    return status;
  }

  /// Done within the callback.
  std::function<void()> inside = [] {};
  sprat_status status = -1;
  std::array<char, 512> message{};
  sprat_program* program = nullptr;
  int calls = 0;
  std::mutex mutex;
  std::condition_variable called;
};

}  // namespace sprat::testing
