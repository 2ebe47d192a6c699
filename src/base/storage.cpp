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
  MappedFile() = default;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() override {
    if (start_ != nullptr) munmap(start_, size_);
  }

  /// False, with errno set, if it cannot. The object comes first, so that nothing fails with pages mapped.
  bool map(int descriptor, int64_t offset, int64_t size) {
    lead_ = offset % sysconf(_SC_PAGESIZE);
    size_ = lead_ + size;
    const auto first = static_cast<off_t>(offset - lead_);
    // A DMA buffer can only be shared; a sealed memfd, on older kernels, only be private.
    void* start = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, first);
    if (start == MAP_FAILED) start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, first);
    if (start == MAP_FAILED) return false;
    start_ = static_cast<std::byte*>(start);
    return true;
  }

  std::span<const std::byte> bytes() const override { return {start_ + lead_, size_ - lead_}; }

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
  std::byte* start_ = nullptr;
  size_t size_ = 0;
  /// A mapping begins with a page, which may be this much too early.
  size_t lead_ = 0;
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

[[noreturn]] void fail_to_map(int descriptor) {
  const int cause = errno;
  fail(cause == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::invalid_argument, "file descriptor ",
       descriptor, " cannot be mapped: ", std::generic_category().message(cause),
       cause == ENOMEM ? "" : "; give a file or buffer that is open for reading");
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
  auto mapping = std::make_shared<MappedFile>();
  if (!mapping->map(file.number, 0, status.st_size)) fail_to_read(path);
  return mapping;
}

std::shared_ptr<const Storage> map_descriptor_up_to(int descriptor, int64_t offset, int64_t size) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) fail_to_map(descriptor);
  // Some drivers' buffers do not tell their size. There it is for mmap to refuse what lies beyond the end.
  const bool tells_size = S_ISREG(status.st_mode) || status.st_size > 0;
  if (offset < 0 || (tells_size && offset > status.st_size)) {
    fail(ErrorCode::invalid_argument, "the offset ", offset, " lies outside the ", status.st_size,
         " bytes of file descriptor ", descriptor);
  }
  if (tells_size) size = std::min<int64_t>(size, status.st_size - offset);
  if (size == 0) return own(Memory(0));
  auto mapping = std::make_shared<MappedFile>();
  if (!mapping->map(descriptor, offset, size)) fail_to_map(descriptor);
  return mapping;
}

std::shared_ptr<const Storage> map_descriptor(int descriptor, int64_t offset, int64_t size) {
  std::shared_ptr<const Storage> mapping = map_descriptor_up_to(descriptor, offset, size);
  if (std::ssize(mapping->bytes()) < size) {
    fail(ErrorCode::invalid_argument, "file descriptor ", descriptor, " has ", mapping->bytes().size(),
         " bytes from offset ", offset, "; give all ", size);
  }
  return mapping;
}

}  // namespace sprat
