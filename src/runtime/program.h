// A compiled model.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "runtime/routine.h"
#include "runtime/settings.h"
#include "runtime/signature.h"

namespace sprat::runtime {

inline constexpr std::string_view kMainMethod = "main";

/// A tensor that lasts from run to run: see State.
struct StateTensor {
  /// That of the model's input.
  std::string name;
  DType dtype = DType::f32;
  /// As it is stored: with the model's `axis` moved to the front, so that it grows at its end.
  std::vector<DeclaredSize> sizes;
  size_t axis = 0;
};

struct Method {
  std::string name;
  Signature signature;
  Routine body;
  /// The body takes and gives these after those of the signature.
  std::vector<StateTensor> state_inputs;
  std::vector<StateTensor> state_outputs;

  bool has_state() const { return !state_inputs.empty() || !state_outputs.empty(); }
};

/// All that a program has on one back end.
struct BackendContext {
  std::string backend;
  std::string configuration;
  /// A loaded one keeps the memory of its weights alive too.
  std::shared_ptr<const backend::Context> context;
  /// The same parts on the CPU, for a binary to carry; or null.
  std::shared_ptr<const backend::Context> fallback;
};

struct ProgramSpec {
  std::vector<Method> methods;
  std::vector<BackendContext> contexts;
  /// The context of each part. Those of one context come in its own order.
  std::vector<size_t> homes;
  Settings settings;
  /// What else it was compiled with, as names and values for people to read.
  std::vector<std::pair<std::string, std::string>> compile_options;
  /// For a loaded program: throws damaged_binary unless its weights match the binary's checksums.
  std::function<void()> check_weights;
  /// Fetches the bytes of its samples: see format/self_test.h. Empty if it has none.
  std::function<std::shared_ptr<const Storage>()> self_test;
  /// That would call the application's provider of weights, which a save does not.
  bool is_self_test_provided = false;
};

struct CompiledPart {
  std::string_view backend;
  const backend::Part* part = nullptr;
};

/// Named methods over one set of parts and weights. Immutable, so any number of threads may share one.
class Program {
 public:
  explicit Program(ProgramSpec spec);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// Throws invalid_argument, with the names that there are.
  const Method& method(std::string_view name = kMainMethod) const;
  const ProgramSpec& spec() const { return spec_; }
  std::span<const CompiledPart> parts() const { return parts_; }
  /// As they are stored, for all methods together.
  int64_t weight_bytes() const;
  /// Those of its parts, each once.
  std::span<const backend::MemorySpace* const> spaces() const { return spaces_; }
  /// See Context::trim.
  void trim() const;

 private:
  ProgramSpec spec_;
  std::vector<CompiledPart> parts_;
  std::vector<const backend::MemorySpace*> spaces_;
};

[[noreturn]] void fail_on_method(std::string_view name, std::span<const std::string> names);

}  // namespace sprat::runtime
