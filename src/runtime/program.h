// A compiled model.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "runtime/routine.h"
#include "runtime/signature.h"

namespace sprat::runtime {

inline constexpr std::string_view kMainMethod = "main";

struct Method {
  std::string name;
  Signature signature;
  Routine body;
};

struct CompiledPart {
  std::string backend;
  /// It keeps its context alive, and that its back end.
  std::shared_ptr<const backend::Part> part;
};

/// Named methods over one set of parts. Immutable, so any number of threads may share one.
class Program {
 public:
  Program(std::vector<Method> methods, std::vector<CompiledPart> parts);

  /// Throws invalid_argument, with the names that there are.
  const Method& method(std::string_view name = kMainMethod) const;
  std::span<const CompiledPart> parts() const { return parts_; }

 private:
  std::vector<Method> methods_;
  std::vector<CompiledPart> parts_;
};

}  // namespace sprat::runtime
