// Any bytes either import as a graph that verifies, or are refused with an Error.
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "ir/verify.h"
#include "onnx/import.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sprat;
  Memory memory(static_cast<int64_t>(size));
  if (size > 0) std::memcpy(memory.data(), data, size);
  // Without a path, no external data is ever opened.
  const onnx::Source source{.storage = own(std::move(memory))};
  try {
    onnx::read_tensor(source);
  } catch (const Error&) {
  }
  try {
    const auto imported = onnx::import_model(source);
    if (const auto* model = std::get_if<ir::Model>(&imported)) ir::verify(model->graph);
  } catch (const Error&) {
  }
  return 0;
}
