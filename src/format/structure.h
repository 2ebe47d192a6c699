// All of a context binary but its weights. Private to this layer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/header.h"
#include "format/summary.h"
#include "runtime/program.h"

namespace sprat::format {

/// The largest page of the systems that we run on, which is Android's.
inline constexpr int64_t kSectionAlignment = 16 << 10;

/// An empty one lies nowhere.
struct Weight {
  int64_t size = 0;
  /// Among those of its store.
  size_t section = 0;
  /// From the start of that.
  int64_t offset = 0;
  uint64_t checksum = 0;
};

/// The weights of one owner, which are needed all together or not at all.
struct Store {
  /// Of its first, among all the binary's sections. Set by read_structure.
  size_t first_section = 0;
  std::vector<Section> sections;
  std::vector<Weight> weights;
};

/// What backend::Context::save gave.
struct Payload {
  std::span<const std::byte> code;
  Store store;
};

struct ContextRecord {
  std::string backend;
  std::string configuration;
  Payload payload;
  std::optional<Payload> fallback;
};

/// Those of a routine's constant.
struct Elements {
  /// A position in Structure::constant_store; without one, they are `bytes`.
  std::optional<size_t> weight;
  std::span<const std::byte> bytes;
};

/// It points into the bytes that it was read from, or the program that it was made of.
struct Structure {
  Header header;
  runtime::Settings settings;
  std::vector<std::pair<std::string, std::string>> compile_options;
  /// The context of each part.
  std::vector<size_t> homes;
  /// Once read, their constants' tensors are placeholders.
  std::vector<runtime::Method> methods;
  /// One for each constant, in the order of for_each_routine.
  std::vector<Elements> constants;
  Store constant_store;
  std::vector<ContextRecord> contexts;
  /// Its one section is its one weight, which holds the samples.
  std::optional<Store> self_test;

  /// In the order in which their sections lie.
  std::vector<const Store*> stores() const;
  /// For each context, the method that calls each of its parts.
  std::vector<std::vector<size_t>> callers(size_t context_count) const;
};

/// Calls `visit` with a routine, and then in the same way with each of its regions.
template <class Routine, class Visit>
void for_each_routine(Routine& routine, const Visit& visit) {
  visit(routine);
  for (auto& stage : routine.stages) {
    if (!stage.control) continue;
    for (auto& region : stage.control->regions) for_each_routine(region, visit);
  }
}

/// With the header in front. Here alone, the sections' offsets count from the first section.
std::vector<std::byte> write_structure(const Structure& structure);

/// Checks all that can be checked without a back end. `bytes` may go on into the weights. Throws
/// damaged_binary or other_version.
Structure read_structure(std::span<const std::byte> bytes);

/// Throws damaged_binary unless a weight's bytes have its checksum.
void check_weight(const Store& store, const Weight& weight, std::span<const std::byte> section);

}  // namespace sprat::format
