#include "compiler/cache.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/arithmetic.h"
#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/signal.h"
#include "devices/named_backends.h"
#include "format/load.h"
#include "format/save.h"

namespace sprat::compiler {
namespace {

constexpr std::string_view kBinarySuffix = ".sprat";
// Lists a model's external data, which only parsing the model could tell otherwise.
constexpr std::string_view kListSuffix = ".files";
constexpr size_t kNameDigits = 32;

// Nothing if a file is missing, or so new that it could change again within one tick of its clock, unseen.
std::optional<std::string> state_of(std::span<const std::string> paths) {
  using namespace std::chrono;
  // Kernels stamp files every 10 ms at worst, and FAT every 2 s.
  constexpr milliseconds kFineTick{20};
  constexpr seconds kCoarseTick{2};
  std::string state;
  for (const std::string& path : paths) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0) return std::nullopt;
    const nanoseconds changed = seconds(file.st_ctim.tv_sec) + nanoseconds(file.st_ctim.tv_nsec);
    const nanoseconds age = system_clock::now().time_since_epoch() - changed;
    if (file.st_ctim.tv_nsec == 0 && abs(age) < kCoarseTick) return std::nullopt;
    if (abs(age) < kFineTick) std::this_thread::sleep_for(kFineTick);
    state += cat(file.st_dev, ' ', file.st_ino, ' ', file.st_size, ' ', file.st_mtim.tv_sec, ' ',
                 file.st_mtim.tv_nsec, ' ', changed.count(), '\n');
  }
  return state;
}

// The GNU build id of the object that holds this code, or nothing.
std::string build_id() {
  const auto search = [](dl_phdr_info* object, size_t /*size*/, void* found) {
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const uintptr_t ours = reinterpret_cast<uintptr_t>(&kNameDigits) - object->dlpi_addr;
    if (std::ranges::none_of(segments, [&](const ElfW(Phdr) & segment) {
          return segment.p_type == PT_LOAD && ours - segment.p_vaddr < segment.p_memsz;
        })) {
      return 0;
    }
    for (const ElfW(Phdr) & segment : segments) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* at = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      for (const char* end = at + segment.p_memsz; segment.p_type == PT_NOTE && at < end;) {
        const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
        const char* contents = at + sizeof note + round_up(note.n_namesz, 4);
        if (note.n_type == NT_GNU_BUILD_ID) static_cast<std::string*>(found)->assign(contents, note.n_descsz);
        at = contents + round_up(note.n_descsz, 4);
      }
    }
    return 1;
  };
  std::string id;
  id.reserve(64);  // So that the search, which must not throw, allocates nothing.
  dl_iterate_phdr(search, &id);
  return id;
}

// Another build may compile better, or rightly where this one does not.
std::string library_state() {
  if (std::string id = build_id(); !id.empty()) return id;
  Dl_info info{};
  const bool found = dladdr(&kNameDigits, &info) != 0 && info.dli_fname != nullptr;
  if (const auto state = found ? state_of(std::array{std::string(info.dli_fname)}) : std::nullopt)
    return *state;
  return state_of(std::array{std::string("/proc/self/exe")}).value_or("");
}

// A write through a mapping stamps a file only if the page was clean.
void write_back(std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) continue;
    fdatasync(descriptor);
    close(descriptor);
  }
}

std::string key_of(const MethodSource& method) {
  std::string key = cat("method ", in_quotes(method.name), '\n');
  // The folder decides where external data lies, even for a link to one file.
  std::error_code ignored;
  key += method.source.path.empty()
             ? cat(checksum(method.source.storage->bytes()))
             : in_quotes(std::filesystem::absolute(method.source.path, ignored).string());
  for (const auto& [name, shape] : method.shapes) key += cat("\nshape ", in_quotes(name), join(shape));
  for (const auto& [name, value] : method.values)
    key += cat("\nvalue ", in_quotes(name), value.type(), checksum(value.bytes()));
  for (const std::string& name : method.taps.exposed) key += cat("\nexpose ", in_quotes(name));
  for (const std::string& name : method.taps.overridden) key += cat("\noverride ", in_quotes(name));
  for (const auto& [output, input] : method.ties) key += cat("\ntie ", in_quotes(output), in_quotes(input));
  for (const std::string& pattern : method.outputs) key += cat("\noutput ", in_quotes(pattern));
  return key + '\n';
}

bool is_entry(const std::filesystem::path& path) {
  const std::string stem = path.stem().string();
  return (path.extension() == kBinarySuffix || path.extension() == kListSuffix) &&
         stem.size() == kNameDigits && stem.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Whether it is there.
bool mark_used(const std::string& path) {
  // The kernel's own stamp is too coarse to order quick loads, but only the owner may set another.
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (utimensat(AT_FDCWD, path.c_str(), std::array{now, now}.data(), 0) == 0) return true;
  return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0 || errno != ENOENT;
}

void warn_of_cache(const Error& error) {
  check_signal();
  if (error.code() == ErrorCode::out_of_memory) throw error;
  log_message(LogLevel::warning, cat("going on without the compile cache: ", error.what()));
}

}  // namespace

CacheEntry::CacheEntry(std::span<MethodSource> sources, const LoadOptions& options,
                       std::span<const std::pair<std::string, std::string>> compile_options)
    : sources_(sources), options_(options) {
  if (options.cache_folder.find('\0') != std::string::npos || options.cache_bytes < 0) {
    fail(ErrorCode::invalid_argument, "the compile cache needs a folder's path, and a size of 0 or more");
  }
  static const std::string library = library_state();
  key_ = library;
  for (const auto& [name, value] : compile_options) key_ += cat(name, in_quotes(value), '\n');
  for (const MethodSource& method : sources) {
    key_ += key_of(method);
    if (!method.source.path.empty()) files_.push_back(method.source.path);
  }
  files_state_ = state_of(files_);
  key_ += files_state_.value_or("");
  for (MethodSource& method : sources) {
    if (files_state_ && !method.source.path.empty()) method.source.storage = map_file(method.source.path);
  }
}

std::string CacheEntry::path_of(const std::string& key, std::string_view suffix) const {
  std::string name;
  for (uint64_t seed = 0; name.size() < kNameDigits; ++seed) {
    const uint64_t hash = checksum(std::as_bytes(std::span(key)), seed);
    for (unsigned shift = 0; shift < 64; shift += 4) name += "0123456789abcdef"[(hash >> shift) & 15U];
  }
  return cat(options_.cache_folder, '/', name, suffix);
}

std::shared_ptr<const runtime::Program> CacheEntry::load() {
  if (!files_state_) return nullptr;
  std::vector<std::string> listed;
  if (const std::string list = path_of(key_, kListSuffix); mark_used(list)) {
    std::ifstream file(list, std::ios::binary);
    for (std::string path; std::getline(file, path, '\0');) listed.push_back(path);
  }
  if (const std::optional<std::string> state = state_of(listed)) {
    try {
      if (const std::string path = path_of(key_ + *state, kBinarySuffix); mark_used(path)) {
        return format::load_file(path,
                                 {.devices = devices::backends_named(options_.backends, options_.devices),
                                  .open_device = devices::backend_named,
                                  .settings = options_.settings,
                                  .profile = options_.profile});
      }
    } catch (const Error& error) {
      warn_of_cache(error);
    }
  }

  for (const MethodSource& method : sources_) {
    std::ranges::move(onnx::data_files_of(method.source), std::back_inserter(data_files_));
  }
  write_back(files_);
  write_back(data_files_);
  data_state_ = state_of(data_files_);
  return nullptr;
}

void CacheEntry::store(const runtime::Program& program) const {
  if (!files_state_ || !data_state_ || state_of(files_) != files_state_ ||
      state_of(data_files_) != data_state_)
    return;
  if (program.weight_bytes() > options_.cache_bytes) {
    return log_message(LogLevel::warning,
                       cat("the model is not cached, since its weights are larger than the cache's ",
                           options_.cache_bytes, " bytes"));
  }
  // A later load must not inherit this one's settings.
  runtime::ProgramSpec spec = program.spec();
  spec.settings = {};
  try {
    std::error_code reported_below;
    std::filesystem::create_directories(options_.cache_folder, reported_below);
    if (!data_files_.empty()) {
      AtomicFile list(path_of(key_, kListSuffix));
      for (const std::string& path : data_files_) list.write(path + '\0');
      list.commit();
    }
    const std::string binary = path_of(key_ + *data_state_, kBinarySuffix);
    format::save(runtime::Program(std::move(spec)), binary);
    mark_used(binary);
    mark_used(path_of(key_, kListSuffix));
  } catch (const Error& error) {
    warn_of_cache(error);
  }
  make_room();
}

void CacheEntry::make_room() const {
  namespace fs = std::filesystem;
  // Other processes add and remove entries meanwhile, so any step may fail, to no harm.
  std::error_code error;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  for (fs::directory_iterator file(options_.cache_folder, error); file != fs::directory_iterator();
       file.increment(error)) {
    if (!is_entry(file->path())) continue;
    const uintmax_t bytes = file->file_size(error);
    if (!error) entries.emplace_back(file->last_write_time(error), bytes, file->path());
  }
  std::ranges::sort(entries, std::greater());
  uintmax_t total = 0;
  for (const auto& [time, bytes, path] : entries) {
    total += bytes;
    if (total > static_cast<uintmax_t>(options_.cache_bytes)) fs::remove(path, error);
  }
}

}  // namespace sprat::compiler
