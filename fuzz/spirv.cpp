// Any bytes give an Error or an interface.
#include <cstddef>
#include <cstdint>

#include "base/error.h"
#include "spirv/module.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    std::vector<uint32_t> words = sprat::spirv::words_of({reinterpret_cast<const char*>(data), size});
    const sprat::spirv::Interface shader = sprat::spirv::interface_of(words);
    sprat::spirv::merge_bindings_above(1, words);
    sprat::ensure(sprat::spirv::interface_of(words).storage_bindings.size() == shader.storage_bindings.size(),
                  "merging bindings has lost a buffer");
  } catch (const sprat::Error&) {
    // That is one of the two right answers.
  }
  return 0;
}
