// Any file is refused with an Error, or gives an array that survives being written and read again.
#include "npy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sprat::runner;
  Array array;
  try {
    array = read_npy(std::as_bytes(std::span(data, size)));
  } catch (const sprat::Error&) {
    return 0;
  }
  const auto bytes_of = [](const Array& of) { return std::span(of.elements.data(), of.elements.size()); };
  std::string file = npy_header(array.dtype, array.shape);
  for (const std::byte byte : bytes_of(array)) file.push_back(static_cast<char>(byte));
  const Array again = read_npy(std::as_bytes(std::span(file)));
  sprat::ensure(again.dtype == array.dtype && again.shape == array.shape &&
                    std::ranges::equal(bytes_of(again), bytes_of(array)),
                "an array does not survive its own file");
  return 0;
}
