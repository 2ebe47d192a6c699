#include "backends/qnn/device/complaints.h"

#include <algorithm>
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

// Lines that start so add nothing to an earlier one.
constexpr std::array<std::string_view, 5> kEchoes = {"Op specific validation failed", "validateNativeOps",
                                                     "QnnBackend_validateOpConfig", "Failed to validate op",
                                                     "Supported I/O datatype"};

// On one line, without the tag in front, such as "QnnDsp <E> ", or a full stop.
std::string bare_line(std::string_view text) {
  for (const std::string_view tag : {"<E>", "<W>"}) {
    if (const size_t at = text.find(tag); at != std::string_view::npos) text.remove_prefix(at + tag.size());
  }
  std::string line;
  for (const char c : text.substr(0, text.find_last_not_of(" .\n") + 1)) {
    if (c != ' ' && c != '\n') {
      line += c;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  return line;
}

bool adds_to(const std::string& reason, const std::string& line) {
  if (reason.empty()) return true;
  return reason.size() < kLongestReason && reason.find(line) == std::string::npos &&
         std::ranges::none_of(kEchoes, [&](std::string_view echo) { return line.starts_with(echo); });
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
    {abi::kBinaryUnreadable, ErrorCode::damaged_binary, "compile the model again, with this device's soc"},
    {abi::kBinaryOfOtherDevice, ErrorCode::other_device, "compile the model again with this device's soc"},
}};

}  // namespace

void receive_log(const char* format, uint32_t level, uint64_t /*time*/, va_list arguments) noexcept {
  std::array<char, 1024> buffer = {};
  if (!format || std::vsnprintf(buffer.data(), buffer.size(), format, arguments) < 0) return;
  try {
    const std::string line = bare_line(buffer.data());
    if (line.empty()) return;
    Complaints* complaints = this_threads_complaints;
    const bool is_error = level == abi::kLogErrors;
    if (is_error && complaints && adds_to(complaints->logged_, line)) {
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
  return described ? bare_line(text) : "it gives no reason";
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
