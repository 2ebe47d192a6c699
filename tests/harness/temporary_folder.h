#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "base/error.h"

namespace sprat::testing {

/// A new folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() { ensure(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder"); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const {
    std::string file = cat(path_, "/", name);
    std::ofstream(file, std::ios::binary) << contents;
    return file;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "sprat-XXXXXX";
};

}  // namespace sprat::testing
