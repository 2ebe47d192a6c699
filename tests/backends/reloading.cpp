#include "backends/reloading.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

namespace sprat::testing {

Saved::Saved(const backend::SavedContext& context) : code(context.code) {
  for (const backend::SavedWeight& weight : context.weights) {
    std::ranges::copy(weight.bytes, weights.emplace_back(std::ssize(weight.bytes)).data());
    readers.push_back(weight.parts);
  }
}

backend::LoadedContext Saved::load(const backend::Backend& backend,
                                   std::vector<std::string>* warnings) const {
  std::vector<std::span<const std::byte>> spans;
  spans.reserve(weights.size());
  for (const Memory& weight : weights) spans.emplace_back(weight.data(), weight.size());
  return backend.load({code, spans, [&](const std::string& reason) {
                         if (warnings == nullptr) fail(ErrorCode::suboptimal, reason);
                         warnings->push_back(reason);
                       }});
}

bool Saved::operator==(const Saved& other) const {
  return code == other.code && readers == other.readers &&
         std::ranges::equal(weights, other.weights, [](const Memory& a, const Memory& b) {
           return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
         });
}

std::shared_ptr<const runtime::Program> reloaded(const runtime::Program& program,
                                                 const backend::Backend& backend,
                                                 std::vector<std::string>* warnings) {
  struct Loaded {
    Saved saved;
    backend::LoadedContext loaded;
  };
  runtime::ProgramSpec spec = program.spec();
  for (runtime::BackendContext& entry : spec.contexts) {
    if (entry.backend != backend.name()) continue;
    const auto holder = std::make_shared<Loaded>(Loaded{Saved(entry.context->save()), {}});
    holder->loaded = holder->saved.load(backend, warnings);
    entry.context = {holder, holder->loaded.context.get()};
    EXPECT_TRUE(Saved(entry.context->save()) == holder->saved) << "a loaded context saves other bytes";
  }
  return std::make_shared<runtime::Program>(std::move(spec));
}

}  // namespace sprat::testing
