// A file that appears whole or not at all.
#pragma once

#include <string>
#include <string_view>

namespace sprat {

/// Until commit(), whatever is at the path stays as it is, and destroying this leaves nothing behind.
/// Every failure throws an `io` error that names the path and the cause.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);

  /// Puts all that was written on the disk. Of files that belong together, sync all before committing any.
  void sync();
  void commit() { commit_as(path_); }
  /// For a file that is named for its contents. `path` is in the same folder.
  void commit_as(const std::string& path);

 private:
  void write_through(std::string_view bytes);

  std::string path_;
  std::string folder_;
  /// Empty while the file has no name, so that not even a killed process leaves it behind.
  std::string temporary_path_;
  std::string buffer_;
  int descriptor_ = -1;
};

}  // namespace sprat
