#include "format/summary.h"

#include <algorithm>

#include "base/signal.h"
#include "format/validate.h"

namespace sprat::format {
namespace {

Summary summary_of(Structure structure) {
  Summary summary = {.version = kVersion,
                     .structure_bytes = structure.header.structure_bytes,
                     .total_bytes = structure.header.total_bytes,
                     .settings = structure.settings,
                     .compile_options = std::move(structure.compile_options),
                     .has_self_test = structure.self_test.has_value()};
  for (runtime::Method& method : structure.methods) {
    summary.methods.push_back({std::move(method.name), std::move(method.signature)});
  }
  for (const ContextRecord& context : structure.contexts) {
    summary.needs.push_back({context.configuration, 0, context.fallback.has_value()});
  }
  for (const size_t home : structure.homes) ++summary.needs[home].parts;
  for (const Store* store : structure.stores()) {
    summary.sections.insert(summary.sections.end(), store->sections.begin(), store->sections.end());
  }
  return summary;
}

// Every byte after the structure is part of a weight, or zero.
void check_rest(const Structure& structure, std::span<const std::byte> binary) {
  std::vector<std::pair<int64_t, int64_t>> taken = {{std::ssize(binary), 0}};
  for (const Store* store : structure.stores()) {
    for (const Weight& weight : store->weights) {
      if (weight.size == 0) continue;
      const int64_t section = store->sections[weight.section].offset;
      check_weight(*store, weight, binary.subspan(section));
      taken.emplace_back(section + weight.offset, weight.size);
    }
  }
  std::ranges::sort(taken);
  int64_t at = structure.header.structure_bytes;
  for (const auto& [offset, size] : taken) {
    check_signal();
    for (; at < offset; ++at) {
      if (binary[at] != std::byte{0}) fail_damaged("byte ", at, " is padding, and is not zero");
    }
    at += size;
  }
}

}  // namespace

Summary summarize(std::span<const std::byte> structure) { return summary_of(read_structure(structure)); }

Summary verify(std::span<const std::byte> binary) {
  check_whole_file(binary);
  Structure structure = read_structure(binary);
  reporting_damage([&] { check_rest(structure, binary); });
  return summary_of(std::move(structure));
}

}  // namespace sprat::format
