#include "format/save.h"

#include <algorithm>
#include <list>
#include <map>

#include "base/arithmetic.h"
#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/signal.h"
#include "format/structure.h"

namespace sprat::format {
namespace {

// A routine's smaller constants lie in the structure, so that an ordinary model needs no section for them.
constexpr size_t kLargestInlineConstant = 1024;
// A huge page. The page cache can keep what is written a whole one at a time as such, and then a first run
// has one page fault where it would have from 6 to 32.
constexpr int64_t kPieceBytes = 2 << 20;

using Bytes = std::span<const std::byte>;

struct OwnedWeight {
  Bytes bytes;
  /// The only method that reads it.
  std::optional<size_t> method;
};

// Where everything goes. It copies no weight, and the program outlives it.
class Layout {
 public:
  explicit Layout(const runtime::ProgramSpec& spec) {
    // New checksums would vouch for damaged weights.
    if (spec.check_weights) spec.check_weights();
    Structure structure = {.settings = spec.settings,
                           .compile_options = spec.compile_options,
                           .homes = spec.homes,
                           .methods = spec.methods};
    add_constants(structure);
    const std::vector<std::vector<size_t>> callers = structure.callers(spec.contexts.size());
    for (size_t i = 0; i < spec.contexts.size(); ++i) {
      const runtime::BackendContext& entry = spec.contexts[i];
      structure.contexts.push_back(
          {entry.backend, entry.configuration, add_context(*entry.context, callers[i])});
      if (entry.fallback) structure.contexts.back().fallback = add_context(*entry.fallback, callers[i]);
    }
    if (spec.is_self_test_provided) {
      log_message(LogLevel::warning,
                  "a model whose weights come from a provider is saved without its self-test; copy the "
                  "original binary to keep that");
    } else if (spec.self_test) {
      samples_ = spec.self_test();
      structure.self_test = add_store({{samples_->bytes()}});
    }
    structure_ = write_structure(structure);
  }

  int64_t total_bytes() const { return read_header(structure_).total_bytes; }

  /// Gives `write` the whole binary, in order and in pieces, of which none crosses a multiple of kPieceBytes.
  void emit(const std::function<void(Bytes)>& write) const {
    // A constant would add its zeros to the library.
    const std::vector<std::byte> padding(kSectionAlignment);
    int64_t at = 0;
    const auto put = [&](Bytes bytes) {
      while (!bytes.empty()) {
        check_signal();
        const int64_t length = std::min<int64_t>(std::ssize(bytes), kPieceBytes - at % kPieceBytes);
        write(bytes.first(length));
        bytes = bytes.subspan(length);
        at += length;
      }
    };
    put(structure_);
    const int64_t start = round_up(at, kSectionAlignment);
    for (const auto& [offset, bytes] : runs_) {
      put(Bytes(padding).first(start + offset - at));
      put(bytes);
    }
  }

 private:
  void add_constants(Structure& structure) {
    std::vector<OwnedWeight> weights;
    std::map<std::pair<const std::byte*, size_t>, size_t> positions;
    for (size_t method = 0; method < structure.methods.size(); ++method) {
      for_each_routine(structure.methods[method].body, [&](const runtime::Routine& routine) {
        for (const runtime::Constant& constant : routine.constants) {
          const Bytes bytes = constant.tensor.bytes();
          if (bytes.size() <= kLargestInlineConstant) {
            structure.constants.push_back({.bytes = bytes});
            continue;
          }
          const auto [entry, is_new] = positions.try_emplace({bytes.data(), bytes.size()}, weights.size());
          if (is_new) weights.push_back({bytes, method});
          if (weights[entry->second].method != method) weights[entry->second].method.reset();
          structure.constants.push_back({.weight = entry->second});
        }
      });
    }
    structure.constant_store = add_store(weights);
  }

  Payload add_context(const backend::Context& context, const std::vector<size_t>& callers) {
    const backend::SavedContext& saved = saved_.emplace_back(context.save());
    std::vector<OwnedWeight> weights;
    for (const backend::SavedWeight& weight : saved.weights) {
      OwnedWeight& owned = weights.emplace_back(OwnedWeight{weight.bytes});
      if (!weight.parts.empty()) owned.method = callers.at(weight.parts.front());
      for (const size_t part : weight.parts) {
        if (owned.method != callers.at(part)) owned.method.reset();
      }
    }
    return {saved.code, add_store(weights)};
  }

  Store add_store(const std::vector<OwnedWeight>& weights) {
    // What is shared sorts first.
    std::map<std::optional<size_t>, std::vector<size_t>> by_method;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (!weights[i].bytes.empty()) by_method[weights[i].method].push_back(i);
    }
    Store store = {.weights = std::vector<Weight>(weights.size())};
    for (const auto& [method, members] : by_method) {
      const int64_t start = end_ = round_up(end_, kSectionAlignment);
      for (const size_t i : members) {
        const Bytes bytes = weights[i].bytes;
        const int64_t offset = round_up(end_, kAlignment);
        store.weights[i] = {std::ssize(bytes), store.sections.size(), offset - start, checksum(bytes)};
        runs_.emplace_back(offset, bytes);
        end_ = offset + std::ssize(bytes);
      }
      store.sections.push_back({start, end_ - start, kAlignment, method});
    }
    return store;
  }

  std::list<backend::SavedContext> saved_;
  std::shared_ptr<const Storage> samples_;
  std::vector<std::byte> structure_;
  /// The weights, by their offsets from the first section.
  std::vector<std::pair<int64_t, Bytes>> runs_;
  int64_t end_ = 0;
};

}  // namespace

void save(const runtime::Program& program, const std::string& path) {
  AtomicFile file(path);
  const Layout layout(program.spec());
  std::string page;
  page.reserve(std::min(kPieceBytes, layout.total_bytes()));
  layout.emit([&](Bytes bytes) {
    page.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (std::ssize(page) < kPieceBytes) return;
    file.write(page);
    page.clear();
  });
  file.write(page);
  file.commit();
}

void save(const runtime::Program& program, const std::function<std::byte*(int64_t bytes)>& allocate) {
  const Layout layout(program.spec());
  std::byte* at = allocate(layout.total_bytes());
  if (at == nullptr) {
    fail(ErrorCode::out_of_memory, "there is no memory for a binary of ", layout.total_bytes(),
         " bytes; save it to a file instead");
  }
  layout.emit([&](Bytes bytes) { at = std::copy(bytes.begin(), bytes.end(), at); });
}

}  // namespace sprat::format
