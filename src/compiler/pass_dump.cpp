#include "compiler/pass_dump.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "ir/text.h"

namespace sprat::compiler {
namespace {

// Enough for shapes, axes and paddings; a line of the text stays a line.
constexpr int64_t kMostElementsShown = 8;

// A reader sees the old file or the new one, never a part.
void replace_file(const std::string& path, const std::string& text) {
  static std::atomic<int64_t> drafts = 0;
  const std::string draft = cat(path, ".", getpid(), "-", drafts++, ".tmp");
  std::ofstream file(draft, std::ios::binary);
  file << text;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) std::filesystem::rename(draft, path, error);
  if (file && !error) return;
  unlink(draft.c_str());
  fail(ErrorCode::io, path, ": cannot write it: ", error.message(), "; dump the passes to another folder");
}

}  // namespace

std::string brief_text(const ir::Graph& graph) {
  return ir::print(graph, {.max_elements = kMostElementsShown});
}

PassDump::PassDump(std::string folder) : folder_(std::move(folder)) {
  if (folder_.find('\0') != std::string::npos)
    fail(ErrorCode::io, in_quotes(folder_), ": a path cannot hold a NUL");
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) {
    fail(ErrorCode::io, folder_, ": cannot make this folder: ", error.message(),
         "; dump the passes to another");
  }
}

void PassDump::write(std::string_view pass, const ir::Graph& graph) {
  replace_file(cat(folder_, count_ < 10 ? "/0" : "/", count_, "-", pass, ".txt"), brief_text(graph));
  ++count_;
}

}  // namespace sprat::compiler
