// Any text is refused with an Error, or gives abilities whose own text gives the same again.
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backends/reference/abilities.h"

namespace {

std::string canonical(std::string_view text) {
  sprat::backend::Configuration configuration(text);
  const auto abilities = sprat::reference::Abilities::from(configuration);
  configuration.check_all_taken();
  return to_string(abilities);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text;
  try {
    text = canonical({reinterpret_cast<const char*>(data), size});
  } catch (const sprat::Error&) {
    return 0;
  }
  sprat::ensure(canonical(text) == text, "a configuration does not survive its own text");
  return 0;
}
