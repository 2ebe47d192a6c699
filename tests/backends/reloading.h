// Saving a context and loading it again, without a container around it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "runtime/program.h"

namespace sprat::testing {

/// What a context saved, in memory of its own.
struct Saved {
  explicit Saved(const backend::SavedContext& context);

  /// It outlives the result. Each reason to be suboptimal goes to `warnings`; without those, one is an error.
  backend::LoadedContext load(const backend::Backend& backend,
                              std::vector<std::string>* warnings = nullptr) const;
  bool operator==(const Saved& other) const;

  std::vector<std::byte> code;
  std::vector<Memory> weights;
  std::vector<std::vector<size_t>> readers;
};

/// A program of one context, with that saved and then loaded on `backend`, which outlives the result. Expects
/// the loaded context to save the same again.
std::shared_ptr<const runtime::Program> reloaded(const runtime::Program& program,
                                                 const backend::Backend& backend,
                                                 std::vector<std::string>* warnings = nullptr);

}  // namespace sprat::testing
