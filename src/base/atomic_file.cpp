#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/error.h"

namespace sprat {
namespace {

// Smaller writes are gathered, since each costs a system call.
constexpr size_t kWriteBufferBytes = 256 << 10;
// The umask takes off what the user does not want.
constexpr mode_t kNewFileMode = 0666;
// A file without a name can get one only through here.
constexpr const char* kOpenFilesFolder = "/proc/self/fd/";

[[noreturn]] void fail_to_write(const std::string& path) {
  const int cause = errno;
  const std::string_view way_out = cause == ENOENT ? "; create its folder first"
                                   : cause == ENOSPC || cause == EDQUOT
                                       ? "; free some space, or write elsewhere"
                                       : "";
  fail(ErrorCode::io, path, ": cannot write it: ", std::generic_category().message(cause), way_out);
}

// Calls `create` with new paths in `folder` until one was not taken. Gives that, or nothing with errno set.
template <class Create>
std::string create_temporary(const std::string& folder, Create create) {
  static std::atomic<int64_t> count;
  while (true) {
    std::string path = cat(folder, "/.sprat-", getpid(), "-", count++, ".tmp");
    if (create(path.c_str())) return path;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  if (path_.empty() || path_.find('\0') != std::string::npos) {
    fail(ErrorCode::io, in_quotes(path_), ": a path cannot be empty or hold a NUL");
  }
  if (struct stat status{}; stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    fail(ErrorCode::io, path_,
         S_ISDIR(status.st_mode) ? ": it is a folder; name a file inside it"
                                 : ": it is not a regular file; name another");
  }
  folder_ = std::filesystem::path(path_).parent_path().string();
  if (folder_.empty()) folder_ = ".";
#ifdef O_TMPFILE
  if (access(kOpenFilesFolder, X_OK) == 0) {
    descriptor_ = open(folder_.c_str(), O_WRONLY | O_CLOEXEC | O_TMPFILE, kNewFileMode);
    if (descriptor_ >= 0) return;
  }
#endif
  temporary_path_ = create_temporary(folder_, [&](const char* name) {
    descriptor_ = open(name, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, kNewFileMode);
    return descriptor_ >= 0;
  });
  if (descriptor_ < 0) fail_to_write(path_);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kWriteBufferBytes) {
    write_through(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > kWriteBufferBytes) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void AtomicFile::write_through(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to_write(path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::sync() {
  write_through(buffer_);
  buffer_.clear();
  if (fsync(descriptor_) != 0) fail_to_write(path_);
}

void AtomicFile::commit_as(const std::string& path) {
  sync();
  if (temporary_path_.empty()) {
    const std::string unnamed = cat(kOpenFilesFolder, descriptor_);
    temporary_path_ = create_temporary(folder_, [&](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    if (temporary_path_.empty()) fail_to_write(path);
  }
  if (rename(temporary_path_.c_str(), path.c_str()) != 0) fail_to_write(path);
  temporary_path_.clear();

  // This keeps the order of commits through a power cut. Not every file system can, and the file is in place.
  if (const int folder = open(folder_.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY); folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

}  // namespace sprat
