// What keeps a constant's bytes alive: owned memory, or a mapped file.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/memory.h"

namespace sprat {

class Storage {
 public:
  virtual ~Storage() = default;
  virtual std::span<const std::byte> bytes() const = 0;

  /// Says that `range` will not be read again soon. It stays readable, but a file's pages leave memory.
  virtual void evict(std::span<const std::byte> /*range*/) const {}
};

std::shared_ptr<const Storage> own(Memory memory);

/// Maps a whole regular file, read-only. Throws an `io` error that names the path and the cause.
std::shared_ptr<const Storage> map_file(const std::string& path);

/// Maps `size` bytes from any offset of an open file or buffer, read-only. The descriptor may be closed
/// afterwards. Throws invalid_argument if it cannot be mapped, or ends before that.
std::shared_ptr<const Storage> map_descriptor(int descriptor, int64_t offset, int64_t size);
/// The same, but with fewer bytes if the file ends first.
std::shared_ptr<const Storage> map_descriptor_up_to(int descriptor, int64_t offset, int64_t size);

}  // namespace sprat
