// A draft to its file, or to a pair of them.
#pragma once

#include <cstdint>
#include <string>

#include "onnx/export/original.h"

namespace sprat::onnx {

struct Destination {
  std::string path;
  /// A larger model has its weights in a file beside it. The default is the most that Protocol Buffers read.
  int64_t largest_file = INT32_MAX;
};

/// Throws invalid_argument if `path` is one of the original's files.
void refuse_to_overwrite(const Original& original, const std::string& path);

/// Gives the path of the external data, or nothing. That file is named for its contents, so a model that was
/// at the destination has its own data until one rename replaces it; that data is then removed.
std::string save(const ModelDraft& model, const Original& original, const Destination& destination);

}  // namespace sprat::onnx
