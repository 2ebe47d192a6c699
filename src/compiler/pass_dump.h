// The graph after every pass, in files.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace sprat::compiler {

/// The text form for people: it leaves out the elements of all but small constants.
std::string brief_text(const ir::Graph& graph);

/// Writes 00-import.txt, 01-PASS.txt and so on. A failure throws an `io` error that names the path.
class PassDump {
 public:
  /// Makes the folder if it is missing.
  explicit PassDump(std::string folder);

  void write(std::string_view pass, const ir::Graph& graph);

 private:
  std::string folder_;
  int count_ = 0;
};

}  // namespace sprat::compiler
