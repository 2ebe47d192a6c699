#include "format/load.h"

#include "format/header.h"
#include "format/loader.h"

namespace sprat::format {

std::shared_ptr<const runtime::Program> load_file(const std::string& path, const LoadOptions& options) {
  runtime::Profile::Stopwatch stopwatch(options.profile);
  const std::shared_ptr<const Storage> file = map_file(path);
  stopwatch.lap("map");
  try {
    check_whole_file(file->bytes());
    return load({.bytes = file->bytes(), .binary = file, .path = path}, options, stopwatch);
  } catch (const Error& error) {
    throw error.within(path);
  }
}

std::shared_ptr<const runtime::Program> load_descriptor(int descriptor, int64_t offset,
                                                        const LoadOptions& options) {
  runtime::Profile::Stopwatch stopwatch(options.profile);
  const int64_t total =
      read_header(map_descriptor_up_to(descriptor, offset, kHeaderBytes)->bytes()).total_bytes;
  const std::shared_ptr<const Storage> binary = map_descriptor_up_to(descriptor, offset, total);
  stopwatch.lap("map");
  return load({.bytes = binary->bytes(), .binary = binary}, options, stopwatch);
}

std::shared_ptr<const runtime::Program> load_memory(std::shared_ptr<const Storage> binary,
                                                    const LoadOptions& options) {
  runtime::Profile::Stopwatch stopwatch(options.profile);
  const std::span<const std::byte> bytes = binary ? binary->bytes() : std::span<const std::byte>();
  if (bytes.data() == nullptr || bytes.empty()) {
    fail(ErrorCode::invalid_argument, "the binary's memory is null or empty; give its address and size");
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment != 0) {
    fail(ErrorCode::invalid_argument, "the binary's memory is misaligned; make its address a multiple of ",
         kAlignment);
  }
  return load({.bytes = bytes, .binary = std::move(binary)}, options, stopwatch);
}

std::shared_ptr<const runtime::Program> load_provided(std::span<const std::byte> structure,
                                                      std::shared_ptr<WeightProvider> provider,
                                                      const LoadOptions& options) {
  runtime::Profile::Stopwatch stopwatch(options.profile);
  if (structure.data() == nullptr || structure.empty()) {
    fail(ErrorCode::invalid_argument, "the binary's structure is null or empty; give its address and size");
  }
  if (!provider) fail(ErrorCode::invalid_argument, "there is no provider of weights; give one");
  return load({.bytes = structure, .provider = std::move(provider)}, options, stopwatch);
}

}  // namespace sprat::format
