#include "compiler/named_backends.h"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"

namespace sprat::compiler {
namespace {

// Each is made on first use and never destroyed, because other threads may still run models at exit.
const backend::Backend* cpu_backend() {
  static const backend::Backend* const instance = cpu::make_backend().release();
  return instance;
}

const backend::Backend* reference_backend() {
  static const backend::Backend* const instance = reference::make_backend().release();
  return instance;
}

struct Entry {
  std::string_view name;
  const backend::Backend* (*get)();
};

constexpr std::array<Entry, 2> kBackends = {{{"cpu", cpu_backend}, {"reference", reference_backend}}};

[[noreturn]] void refuse(const std::string& cause) {
  std::vector<std::string> known;
  known.reserve(kBackends.size());
  for (const Entry& entry : kBackends) known.push_back(in_quotes(entry.name));
  fail(ErrorCode::invalid_argument, cause, "; choose from ", join(known, ", "));
}

}  // namespace

std::vector<const backend::Backend*> backends_named(const std::vector<std::string>& names) {
  if (names.empty()) refuse("the list of back ends is empty");
  std::vector<const backend::Backend*> backends;
  for (const std::string& name : names) {
    const auto* entry = std::find_if(kBackends.begin(), kBackends.end(),
                                     [&](const Entry& known) { return known.name == name; });
    if (entry == kBackends.end()) refuse(cat("there is no back end ", in_quotes(name)));
    const backend::Backend* backend = entry->get();
    if (std::find(backends.begin(), backends.end(), backend) == backends.end()) backends.push_back(backend);
  }
  return backends;
}

}  // namespace sprat::compiler
