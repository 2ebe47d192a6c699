// A folder of context binaries, so that loading an ONNX file again is as quick as loading a binary.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/model.h"

namespace sprat::compiler {

/// The place in the cache for one compile. A file is known by its inode, size and times, and bytes by their
/// checksum; the options and this build of the library count too. Any number of processes may share a folder,
/// since entries appear by rename and a mapped one outlives its removal. A fault of the cache itself is only
/// a warning.
class CacheEntry {
 public:
  /// Maps each source that has a path again, so that it is the very file which the entry stands for.
  CacheEntry(std::span<MethodSource> sources, const LoadOptions& options,
             std::span<const std::pair<std::string, std::string>> compile_options);

  /// Null if it is not there. Then compile the sources, and store the result, which no longer reads them.
  std::shared_ptr<const runtime::Program> load();
  /// Unless a source has changed meanwhile. It removes the entries unused for longest to make room.
  void store(const runtime::Program& program) const;

 private:
  std::string path_of(const std::string& key, std::string_view suffix) const;
  void make_room() const;

  std::span<const MethodSource> sources_;
  const LoadOptions& options_;
  /// Those of the models, and what they were when they were mapped.
  std::vector<std::string> files_;
  std::optional<std::string> files_state_;
  std::string key_;
  /// Their external data.
  std::vector<std::string> data_files_;
  std::optional<std::string> data_state_;
};

}  // namespace sprat::compiler
