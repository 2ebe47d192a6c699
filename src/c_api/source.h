// Where a caller's binary is.
#pragma once

#include <sprat/sprat.h>

#include <memory>
#include <string>
#include <vector>

#include "format/load.h"

namespace sprat::c_api {

/// A sprat_source, checked. It has copies of all that the caller may take away once the call returns, so an
/// asynchronous load can hold it.
class Source {
 public:
  explicit Source(const sprat_source* source);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  /// Refuses what is good enough for a summary, but not for a load.
  void check_loadable() const;

  std::shared_ptr<const runtime::Program> load(const format::LoadOptions& options) const;
  format::Summary summarize() const;
  void verify() const;

 private:
  /// Of a descriptor or memory, where other data may follow the binary. Fewer if it ends first.
  std::shared_ptr<const Storage> first(int64_t bytes) const;

  sprat_source given_;
  std::string path_;
  int descriptor_ = -1;
  std::span<const std::byte> memory_;
  std::vector<std::byte> structure_;
};

}  // namespace sprat::c_api
