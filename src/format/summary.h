// What a context binary says of itself, read without loading it. docs/format.md is the specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/settings.h"
#include "runtime/signature.h"

namespace sprat::format {

inline constexpr size_t kHeaderBytes = 64;

/// Whether these first bytes of a file are those of a context binary, of any version.
bool is_binary(std::span<const std::byte> head);

/// The length of the structure, which is all that comes before the weights, from the first kHeaderBytes.
int64_t structure_bytes(std::span<const std::byte> header);

/// A run of weights.
struct Section {
  /// From the start of the binary.
  int64_t offset = 0;
  int64_t size = 0;
  /// What its memory must be aligned to.
  int64_t alignment = 0;
  /// The only method that reads it; nothing if several share it.
  std::optional<size_t> method;
  /// It holds the self-test's samples, which no load or run reads.
  bool is_self_test = false;
};

struct MethodSummary {
  std::string name;
  runtime::Signature signature;
};

/// A device that it was compiled for.
struct Need {
  std::string configuration;
  int64_t parts = 0;
  /// The binary can run those parts on the CPU instead.
  bool has_fallback = false;
};

struct Summary {
  int64_t version = 0;
  int64_t structure_bytes = 0;
  int64_t total_bytes = 0;
  std::vector<MethodSummary> methods;
  std::vector<Need> needs;
  runtime::Settings settings;
  /// What else it was compiled with, as names and values for people to read.
  std::vector<std::pair<std::string, std::string>> compile_options;
  std::vector<Section> sections;
  bool has_self_test = false;
};

/// `structure` may go on into the weights. It opens no device. Throws damaged_binary or other_version.
Summary summarize(std::span<const std::byte> structure);

/// The same for a whole binary, whose weights' checksums it checks too.
Summary verify(std::span<const std::byte> binary);

}  // namespace sprat::format
