// The load itself, wherever the weights come from. Private to this layer.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "format/load.h"

namespace sprat::format {

struct Source {
  /// It begins with the structure.
  std::span<const std::byte> bytes;
  /// What holds those, if they are the whole binary; else null.
  std::shared_ptr<const Storage> binary;
  /// Without that, where the sections come from.
  std::shared_ptr<WeightProvider> provider;
  /// For warnings; it may be empty.
  std::string path;
};

std::shared_ptr<const runtime::Program> load(const Source& source, const LoadOptions& options,
                                             runtime::Profile::Stopwatch& stopwatch);

}  // namespace sprat::format
