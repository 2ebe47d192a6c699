#include "backends/qnn/device/complaints.h"

#include <array>
#include <cstdio>
#include <utility>

#include "base/log.h"
#include "base/signal.h"

namespace sprat::qnn {
namespace {

// The first lines give the cause, and the rest are its callers passing it on.
constexpr size_t kLongestReason = 400;

thread_local Complaints* this_threads_complaints = nullptr;

// Without the tag in front, such as "QnnDsp <E> ", and the line's end.
std::string_view bare_line(std::string_view line) {
  for (const std::string_view tag : {"<E>", "<W>"}) {
    if (const size_t at = line.find(tag); at != std::string_view::npos) line.remove_prefix(at + tag.size());
  }
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return line.substr(0, line.find_last_not_of(" .\n") + 1);
}

struct Meaning {
  abi::Code status;
  ErrorCode code;
  const char* way_out;
};

constexpr std::array<Meaning, 6> kMeanings = {{
    {abi::kNoMemory, ErrorCode::out_of_memory, "free other models, or use a smaller one"},
    {abi::kOtherPlatform, ErrorCode::other_device, "this QNN does not know this SoC"},
    {abi::kMismatchedLibraries, ErrorCode::other_version, "take all of QNN's libraries from one release"},
    {abi::kBinaryOfOtherVersion, ErrorCode::other_version, "compile the model again with this QNN"},
    {abi::kBinaryUnreadable, ErrorCode::damaged_binary, "compile the model again"},
    {abi::kBinaryOfOtherDevice, ErrorCode::other_device, "compile the model again with this device's soc"},
}};

}  // namespace

void receive_log(const char* format, uint32_t level, uint64_t /*time*/, va_list arguments) noexcept {
  std::array<char, 1024> buffer = {};
  if (!format || std::vsnprintf(buffer.data(), buffer.size(), format, arguments) < 0) return;
  const std::string_view line = bare_line(buffer.data());
  if (line.empty()) return;
  try {
    Complaints* complaints = this_threads_complaints;
    const bool is_error = level == abi::kLogErrors;
    if (is_error && complaints && complaints->logged_.size() < kLongestReason) {
      complaints->logged_ += cat(complaints->logged_.empty() ? "" : "; ", line);
    }
    // QNN warns in every healthy compile, and an error within a call reaches the user through that call.
    const LogLevel ours = !is_error ? LogLevel::debug : complaints ? LogLevel::info : LogLevel::error;
    log_message(ours, cat("QNN: ", line));
  } catch (const std::exception&) {
    // Out of memory, and nothing may be thrown through QNN.
  }
}

Complaints::Complaints(const abi::Calls& calls)
    : calls_(calls), outer_(std::exchange(this_threads_complaints, this)) {}

Complaints::~Complaints() { this_threads_complaints = outer_; }

std::string Complaints::reason(abi::Status status) const {
  if (!logged_.empty()) return logged_;
  const char* text = nullptr;
  const bool described = calls_.describe && calls_.describe(status, &text) == 0 && text;
  return described ? std::string(bare_line(text)) : "it gives no reason";
}

void Complaints::check(abi::Status status, std::string_view action, ErrorCode otherwise) {
  if (status == 0) return logged_.clear();
  // A call that the signal ended fails like any other.
  check_signal();
  const auto number = static_cast<uint16_t>(status);
  const std::string message = cat("QNN cannot ", action, ": ", reason(status), " (status ", number, ')');
  for (const Meaning& meaning : kMeanings) {
    if (meaning.status == number) fail(meaning.code, message, "; ", meaning.way_out);
  }
  throw Error(otherwise, message);
}

}  // namespace sprat::qnn
