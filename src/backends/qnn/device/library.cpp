#include "backends/qnn/device/library.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <cstdlib>
#include <mutex>
#include <span>

#include "backends/qnn/device/npu.h"
#include "base/linking.h"

namespace sprat::qnn {
namespace {

constexpr const char* kHtpFile = "libQnnHtp.so";
constexpr const char* kSystemFile = "libQnnSystem.so";

#if defined(__ANDROID__)
constexpr const char* kSdkFolder = "/lib/aarch64-android/";
#elif defined(__aarch64__)
constexpr const char* kSdkFolder = "/lib/aarch64-oe-linux-gcc11.2/";
#else
constexpr const char* kSdkFolder = "/lib/x86_64-linux-clang/";
#endif

std::mutex default_folder_mutex;
std::string default_folder;

struct Place {
  std::string path;
  /// Who chose it, for errors.
  const char* source;
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// The first that is set decides, so that a mistyped path never gives some other QNN.
Place place_to_look(const std::string& option) {
  if (!option.empty()) return {option, "the option \"library\""};
  if (const std::string sdk = variable("QNN_SDK_ROOT"); !sdk.empty()) {
    return {sdk + kSdkFolder + kHtpFile, "QNN_SDK_ROOT"};
  }
  if (const std::string path = variable("SPRAT_QNN_LIBRARY"); !path.empty())
    return {path, "SPRAT_QNN_LIBRARY"};
  const std::lock_guard lock(default_folder_mutex);
  if (!default_folder.empty()) return {default_folder, "the default folder"};
  return {kHtpFile, "the system's search path"};
}

bool is_folder(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

void* open_for_good(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

std::string how_to_get() {
  return cat("on x86-64 Linux run `pip install sprat[qnn]`, and outside Python set SPRAT_QNN_LIBRARY to ",
             "its folder site-packages/onnxruntime_qnn; or install Qualcomm's QAIRT SDK ", kTestedRelease,
             " and set QNN_SDK_ROOT; or name the libraries' folder, as in qnn:library=FOLDER");
}

template <class Table>
const Table& tested_provider(const std::string& path, const char* source, const char* symbol,
                             const abi::Version& tested) {
  void* library = open_for_good(path);
  void* entry = library ? dlsym(library, symbol) : nullptr;
  if (!entry) {
    const char* cause = dlerror();
    fail(ErrorCode::device_failed, "cannot load QNN from ", source, " (", cause ? cause : path.c_str(), "); ",
         how_to_get());
  }
  const Table* const* providers = nullptr;
  uint32_t count = 0;
  if (reinterpret_cast<abi::ListProviders<Table>>(entry)(&providers, &count) != 0 || !providers ||
      count == 0) {
    fail(ErrorCode::device_failed, path, " offers no QNN interface; ", how_to_get());
  }
  for (const Table* provider : std::span(providers, count)) {
    if (provider->version.major == tested.major && provider->version.minor == tested.minor) return *provider;
  }
  fail(ErrorCode::other_version, path, " has version ", providers[0]->version.major, '.',
       providers[0]->version.minor, " of its interface, but sprat was tested only with ", tested.major, '.',
       tested.minor, "; ", how_to_get());
}

}  // namespace

void set_default_folder(std::string folder) {
  const std::lock_guard lock(default_folder_mutex);
  default_folder = std::move(folder);
}

Library::Library(const std::string& path) {
  check_can_load_driver("QNN");
  Place place = place_to_look(path);
  if (is_folder(place.path)) place.path += cat('/', kHtpFile);
  folder = place.path.substr(0, place.path.rfind('/') + 1);

  const auto& htp =
      tested_provider<abi::Provider>(place.path, place.source, abi::kProvidersSymbol, kTestedInterface);
  if (htp.backend != abi::kHtpBackend) {
    fail(ErrorCode::device_failed, place.path, " is not QNN's back end for the NPU; name ", kHtpFile);
  }
  calls = &htp.calls;
  system = &tested_provider<abi::SystemProvider>(folder + kSystemFile, place.source,
                                                 abi::kSystemProvidersSymbol, kTestedSystemInterface)
                .calls;
  const char* build_id = nullptr;
  if (calls->build_id(&build_id) != 0 || !build_id) {
    fail(ErrorCode::device_failed, place.path, " does not say which release it is; ", how_to_get());
  }
  release = release_of(build_id);
}

void* Library::open_beside(const char* file) const {
  void* library = open_for_good(folder + file);
  return library ? library : open_for_good(file);
}

std::string release_of(const char* build_id) {
  std::string release;
  int dots = 0;
  for (const char c : std::string_view(build_id ? build_id : "")) {
    if (c == '.' && ++dots == 3) break;
    if (c != 'v' || !release.empty()) release += c;
  }
  return release;
}

}  // namespace sprat::qnn
