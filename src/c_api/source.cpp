#include "c_api/source.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "c_api/arguments.h"
#include "c_api/info.h"
#include "c_api/status.h"

namespace sprat::c_api {
namespace {

static_assert(SPRAT_ALIGNMENT == kAlignment && SPRAT_HEADER_BYTES == format::kHeaderBytes);

class CallersMemory final : public Storage {
 public:
  explicit CallersMemory(std::span<const std::byte> bytes) : bytes_(bytes) {}
  std::span<const std::byte> bytes() const override { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

class CallbackProvider final : public format::WeightProvider {
 public:
  explicit CallbackProvider(const sprat_source& source)
      : provide_(source.provide), release_(source.release), user_(source.user) {}

  format::ProvidedSection provide(size_t index, const format::Section& section) override {
    const sprat_section wanted = section_to_c(index, section);
    sprat_weights weights = {.descriptor = -1};
    if (const sprat_status status = provide_(user_, &wanted, &weights); status != SPRAT_OK) {
      fail(code_of(status).value_or(ErrorCode::io), "section ", index, ": your provider returned ", status,
           " (", sprat_status_name(status), ")");
    }
    return {static_cast<const std::byte*>(weights.data), weights.descriptor, weights.offset, weights.bytes};
  }

  void release(size_t index, const format::Section& section,
               const format::ProvidedSection& provided) noexcept override {
    const sprat_section released = section_to_c(index, section);
    const sprat_weights weights = {provided.data, provided.descriptor, provided.offset, provided.size};
    release_(user_, &released, &weights);
  }

 private:
  sprat_provide_callback provide_;
  sprat_release_callback release_;
  void* user_;
};

int duplicate_descriptor(int descriptor) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy >= 0) return copy;
  const int cause = errno;
  if (cause == EBADF)
    fail(ErrorCode::invalid_argument, "source.descriptor is ", descriptor, "; give an open one");
  fail(ErrorCode::io, "cannot use descriptor ", descriptor, ": ", std::generic_category().message(cause));
}

// Without any weights that follow it. If it is short, whoever reads it says so.
std::vector<std::byte> copy_structure(std::span<const std::byte> bytes) {
  if (bytes.size() > format::kHeaderBytes) {
    try {
      bytes = bytes.first(std::min<uint64_t>(bytes.size(), format::structure_bytes(bytes)));
    } catch (const Error&) {
      // The header alone shows the fault, and an asynchronous load reports that through its callback.
      bytes = bytes.first(format::kHeaderBytes);
    }
  }
  return {bytes.begin(), bytes.end()};
}

format::Summary read_named_file(const std::string& path,
                                format::Summary (*read)(std::span<const std::byte>)) {
  const std::shared_ptr<const Storage> file = map_file(path);
  try {
    return read(file->bytes());
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace

Source::Source(const sprat_source* source) : given_(read_struct(required(source, "source"), "source")) {
  switch (given_.kind) {
    case SPRAT_FROM_PATH: path_ = required(given_.path, "source.path"); break;
    case SPRAT_FROM_DESCRIPTOR:
      if (given_.offset < 0) {
        fail(ErrorCode::invalid_argument, "source.offset is ", given_.offset,
             "; count from the file's start");
      }
      descriptor_ = duplicate_descriptor(given_.descriptor);
      break;
    case SPRAT_FROM_MEMORY: memory_ = bytes_at(given_.data, given_.bytes, "source.data"); break;
    case SPRAT_FROM_PROVIDER:
      structure_ = copy_structure(bytes_at(given_.data, given_.bytes, "source.data"));
      memory_ = structure_;
      break;
    default:
      fail(ErrorCode::invalid_argument, "source.kind is ", given_.kind, "; give a SPRAT_FROM_ constant");
  }
}

Source::~Source() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Source::check_loadable() const {
  if (given_.kind == SPRAT_FROM_PROVIDER) {
    required(given_.provide, "source.provide");
    required(given_.release, "source.release");
  }
  if (given_.kind == SPRAT_FROM_MEMORY && reinterpret_cast<uintptr_t>(given_.data) % kAlignment != 0) {
    fail(ErrorCode::invalid_argument, "source.data: its address is not a multiple of ", kAlignment,
         "; get the memory from aligned_alloc or mmap");
  }
}

std::shared_ptr<const runtime::Program> Source::load(const format::LoadOptions& options) const {
  switch (given_.kind) {
    case SPRAT_FROM_PATH: return format::load_file(path_, options);
    case SPRAT_FROM_DESCRIPTOR: return format::load_descriptor(descriptor_, given_.offset, options);
    case SPRAT_FROM_MEMORY: return format::load_memory(std::make_shared<CallersMemory>(memory_), options);
    default: return format::load_provided(memory_, std::make_shared<CallbackProvider>(given_), options);
  }
}

format::Summary Source::summarize() const {
  if (given_.kind == SPRAT_FROM_PATH) return read_named_file(path_, format::summarize);
  return format::summarize(first(format::structure_bytes(first(format::kHeaderBytes)->bytes()))->bytes());
}

void Source::verify() const {
  if (given_.kind == SPRAT_FROM_PROVIDER) {
    fail(ErrorCode::invalid_argument,
         "source: only a load calls a provider; load with SPRAT_CONFIG_VERIFY_WEIGHTS to check its weights");
  }
  if (given_.kind == SPRAT_FROM_PATH) {
    read_named_file(path_, format::verify);
  } else {
    format::verify(first(summarize().total_bytes)->bytes());
  }
}

std::shared_ptr<const Storage> Source::first(int64_t bytes) const {
  if (given_.kind == SPRAT_FROM_DESCRIPTOR) return map_descriptor_up_to(descriptor_, given_.offset, bytes);
  return std::make_shared<CallersMemory>(memory_.first(std::min<uint64_t>(bytes, memory_.size())));
}

}  // namespace sprat::c_api
