#include "format/structure.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/checksum.h"
#include "format/methods.h"
#include "format/validate.h"
#include "ir/serialize.h"

namespace sprat::format {
namespace {

// Settings go by name, so that a release can add one without a new version of the format.
void write_settings(ByteWriter& out, const Structure& structure) {
  const runtime::Settings& settings = structure.settings;
  std::vector<std::pair<std::string_view, int64_t>> entries;
  // So that a release without state says that it is too old, and not that the methods are damaged.
  if (std::ranges::any_of(structure.methods, &runtime::Method::has_state)) entries.emplace_back("state", 1);
  if (structure.self_test) entries.emplace_back("self_test", 1);
  if (settings.threads) entries.emplace_back("threads", *settings.threads);
  if (settings.seed) entries.emplace_back("seed", *settings.seed);
  if (settings.memory_limit) entries.emplace_back("memory_limit", *settings.memory_limit);
  if (settings.strict) entries.emplace_back("strict", *settings.strict);
  if (settings.verify_weights) entries.emplace_back("verify_weights", *settings.verify_weights);
  out.number(entries.size());
  for (const auto& [name, value] : entries) {
    out.text(name);
    out.number(value);
  }
}

void read_settings(ByteReader& in, Structure& structure) {
  runtime::Settings& settings = structure.settings;
  for (size_t left = in.count(); left > 0; --left) {
    const std::string_view name = in.text();
    if (name == "threads") {
      settings.threads = static_cast<int>(in.index(ThreadPool::kMaxThreads + 1, "count of threads"));
    } else if (name == "seed") {
      settings.seed = in.size();
    } else if (name == "memory_limit") {
      settings.memory_limit = in.size();
    } else if (name == "strict") {
      settings.strict = in.flag();
    } else if (name == "verify_weights") {
      settings.verify_weights = in.flag();
    } else if (name == "state") {
      in.flag();
    } else if (name == "self_test") {
      if (in.flag()) structure.self_test.emplace();
    } else {
      ir::fail_unknown("setting", name);
    }
  }
}

void write_position(ByteWriter& out, std::optional<size_t> position) {
  out.number(position ? *position + 1 : 0);
}

std::optional<size_t> read_position(ByteReader& in, size_t limit, std::string_view what) {
  const size_t code = in.index(limit + 1, what);
  return code == 0 ? std::nullopt : std::optional(code - 1);
}

void write_store(ByteWriter& out, const Store& store) {
  out.number(store.sections.size());
  for (const Section& section : store.sections) {
    out.number(section.offset);
    out.number(section.size);
    write_position(out, section.method);
  }
  out.number(store.weights.size());
  for (const Weight& weight : store.weights) {
    out.number(weight.size);
    if (weight.size == 0) continue;
    out.number(weight.section);
    out.number(weight.offset);
    out.u64(weight.checksum);
  }
}

void write_payload(ByteWriter& out, const Payload& payload) {
  out.blob(payload.code);
  write_store(out, payload.store);
}

// Reads the stores in turn, and sees to it that no two sections or weights overlap.
class StoreReader {
 public:
  StoreReader(ByteReader& in, const Header& header, size_t methods)
      : in_(in),
        methods_(methods),
        start_(round_up(header.structure_bytes, kSectionAlignment)),
        room_(header.total_bytes - start_) {}

  Store store() {
    Store store = {.first_section = sections_};
    for (size_t left = in_.count(); left > 0; --left) store.sections.push_back(section());
    std::vector<int64_t> filled(store.sections.size());
    for (size_t left = in_.count(); left > 0; --left) {
      Weight& weight = store.weights.emplace_back(Weight{.size = in_.size()});
      if (weight.size == 0) continue;
      weight.section = in_.index(store.sections.size(), "section");
      weight.offset = in_.size();
      weight.checksum = in_.u64();
      if (weight.offset % kAlignment != 0 || weight.offset < filled[weight.section] ||
          weight.size > store.sections[weight.section].size - weight.offset) {
        fail_damaged("a weight is misaligned, overlaps another, or lies outside its section");
      }
      filled[weight.section] = weight.offset + weight.size;
    }
    return store;
  }

  Payload payload() { return {in_.blob(), store()}; }

  Store samples() {
    Store read = store();
    if (read.sections.size() != 1 || read.weights.size() != 1 ||
        read.weights[0].size != read.sections[0].size)
      fail_damaged("the self-test is not one section that holds one weight");
    read.sections[0].is_self_test = true;
    return read;
  }

 private:
  Section section() {
    const int64_t offset = in_.size();
    const int64_t size = in_.size();
    if (offset % kSectionAlignment != 0 || offset < end_ || offset > room_ || size == 0 ||
        size > room_ - offset) {
      fail_damaged("section ", sections_,
                   " is misaligned or empty, overlaps another, or lies outside the binary");
    }
    ++sections_;
    end_ = offset + size;
    return {start_ + offset, size, kAlignment, read_position(in_, methods_, "method")};
  }

  ByteReader& in_;
  size_t methods_;
  int64_t start_;
  int64_t room_;
  int64_t end_ = 0;
  size_t sections_ = 0;
};

Structure read_body(std::span<const std::byte> body, const Header& header) {
  ByteReader in(body);
  Structure structure = {.header = header};
  read_settings(in, structure);
  for (size_t left = in.count(); left > 0; --left) {
    const std::string_view name = in.text();
    structure.compile_options.emplace_back(name, in.text());
  }
  for (size_t left = in.count(); left > 0; --left) structure.homes.push_back(in.number());
  for (size_t left = in.count(); left > 0; --left) {
    structure.methods.push_back(read_method(in.blob(), structure.homes.size()));
  }

  StoreReader stores(in, header, structure.methods.size());
  structure.constant_store = stores.store();
  for (size_t left = in.count(); left > 0; --left) {
    Elements& elements = structure.constants.emplace_back();
    elements.weight = read_position(in, structure.constant_store.weights.size(), "weight");
    if (!elements.weight) elements.bytes = in.blob();
  }
  for (size_t left = in.count(); left > 0; --left) {
    ContextRecord& context = structure.contexts.emplace_back();
    context.backend = in.text();
    context.configuration = in.text();
    context.payload = stores.payload();
    if (in.flag()) context.fallback = stores.payload();
  }
  if (structure.self_test) structure.self_test = stores.samples();
  in.expect_end();
  validate(structure);
  return structure;
}

}  // namespace

std::vector<const Store*> Structure::stores() const {
  std::vector<const Store*> all = {&constant_store};
  for (const ContextRecord& context : contexts) {
    all.push_back(&context.payload.store);
    if (context.fallback) all.push_back(&context.fallback->store);
  }
  if (self_test) all.push_back(&*self_test);
  return all;
}

std::vector<std::vector<size_t>> Structure::callers(size_t context_count) const {
  std::vector<size_t> by_part(homes.size());
  for (size_t method = 0; method < methods.size(); ++method) {
    for_each_routine(methods[method].body, [&](const runtime::Routine& routine) {
      for (const runtime::Stage& stage : routine.stages) {
        for (const runtime::PartCall& call : stage.calls) by_part[call.part] = method;
      }
    });
  }
  std::vector<std::vector<size_t>> by_context(context_count);
  for (size_t part = 0; part < homes.size(); ++part) by_context[homes[part]].push_back(by_part[part]);
  return by_context;
}

std::vector<std::byte> write_structure(const Structure& structure) {
  ByteWriter out;
  write_settings(out, structure);
  out.number(structure.compile_options.size());
  for (const auto& [name, value] : structure.compile_options) {
    out.text(name);
    out.text(value);
  }
  out.number(structure.homes.size());
  for (const size_t home : structure.homes) out.number(home);
  out.number(structure.methods.size());
  for (const runtime::Method& method : structure.methods) out.blob(write_method(method));

  write_store(out, structure.constant_store);
  out.number(structure.constants.size());
  for (const Elements& elements : structure.constants) {
    write_position(out, elements.weight);
    if (!elements.weight) out.blob(elements.bytes);
  }
  out.number(structure.contexts.size());
  for (const ContextRecord& context : structure.contexts) {
    out.text(context.backend);
    out.text(context.configuration);
    write_payload(out, context.payload);
    out.flag(context.fallback.has_value());
    if (context.fallback) write_payload(out, *context.fallback);
  }
  if (structure.self_test) write_store(out, *structure.self_test);

  auto total = static_cast<int64_t>(kHeaderBytes + out.size());
  const int64_t start = round_up(total, kSectionAlignment);
  for (const Store* store : structure.stores()) {
    for (const Section& section : store->sections) total = start + section.offset + section.size;
  }
  std::vector<std::byte> bytes = header_for(out.bytes(), total);
  bytes.insert(bytes.end(), out.bytes().begin(), out.bytes().end());
  return bytes;
}

Structure read_structure(std::span<const std::byte> bytes) {
  const Header header = read_header(bytes);
  check_not_cut(bytes, header.structure_bytes);
  const std::span body = bytes.first(header.structure_bytes).subspan(kHeaderBytes);
  return reporting_damage([&] {
    if (checksum(body) != header.checksum) fail_damaged("its structure does not match its checksum");
    return blaming_binary([&] { return read_body(body, header); });
  });
}

void check_weight(const Store& store, const Weight& weight, std::span<const std::byte> section) {
  if (checksum(section.subspan(weight.offset, weight.size)) == weight.checksum) return;
  fail_damaged("the weight at byte ", store.sections[weight.section].offset + weight.offset, ", in section ",
               store.first_section + weight.section, ", does not match its checksum");
}

}  // namespace sprat::format
