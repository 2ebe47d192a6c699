#include "base/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace sprat {
namespace {

class OwnedMemory final : public Storage {
 public:
  explicit OwnedMemory(Memory memory) : memory_(std::move(memory)) {}
  std::span<const std::byte> bytes() const override {
    return {memory_.data(), static_cast<size_t>(memory_.size())};
  }

 private:
  Memory memory_;
};

class MappedFile final : public Storage {
 public:
  MappedFile(void* start, size_t size) : start_(static_cast<std::byte*>(start)), size_(size) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() override { munmap(start_, size_); }

  std::span<const std::byte> bytes() const override { return {start_, size_}; }

  void evict(std::span<const std::byte> range) const override {
    if (range.empty()) return;
    // A fault maps the neighbouring pages too, so they go as well. Whoever needs one faults it back.
    constexpr size_t kFaultReach = 2 << 20;
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const auto first = static_cast<size_t>(range.data() - start_);
    const size_t begin = (first - std::min(first, kFaultReach)) / page * page;
    const size_t end = std::min(size_, first + range.size() + kFaultReach);
    madvise(start_ + begin, end - begin, MADV_DONTNEED);
  }

 private:
  std::byte* start_;
  size_t size_;
};

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  int number;
};

[[noreturn]] void fail_to_read(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorCode::io, path, ": cannot read it: ", cause);
}

}  // namespace

std::shared_ptr<const Storage> own(Memory memory) { return std::make_shared<OwnedMemory>(std::move(memory)); }

std::shared_ptr<const Storage> map_file(const std::string& path) {
  if (path.find('\0') != std::string::npos)
    fail(ErrorCode::io, in_quotes(path), ": a path cannot hold a NUL");
  // Without O_NONBLOCK, opening a named pipe would hang.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_to_read(path);
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, path, ": it is a folder; name the file inside it");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, path, ": it is not a regular file; save it as one first");
  if (status.st_size == 0) return own(Memory(0));
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED) fail_to_read(path);
  return std::make_shared<MappedFile>(start, status.st_size);
}

}  // namespace sprat
