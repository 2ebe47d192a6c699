#include "format/header.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/bytes.h"
#include "base/checksum.h"

namespace sprat::format {
namespace {

using namespace std::string_view_literals;

// As in PNG, the bytes around the name are those that a transfer in text mode changes.
constexpr std::string_view kMagic = "\x89SPRAT\r\n\x1a\n\0\0"sv;
constexpr std::string_view kMagicName = kMagic.substr(1, 5);
constexpr size_t kReservedWords = 2;
constexpr size_t kSummedHeaderBytes = kHeaderBytes - sizeof(uint64_t);
// Far above any disk, and low enough for offsets to be added and rounded without overflow.
constexpr uint64_t kMaxBinaryBytes = uint64_t{1} << 60;

struct Impostor {
  std::string_view start;
  std::string_view verdict;
};

constexpr std::array<Impostor, 5> kImpostors = {{
    {"version https://git-lfs", "a Git LFS pointer, not the file that it stands for; run `git lfs pull`"},
    {"\x08", "not a context binary, and looks like an ONNX model; make one from it with `sprat compile`"},
    {"PK\3\4", "a zip archive; unpack it, or load the member by its offset if it is not compressed"},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"<", "a web page or XML, not a context binary; download the file from its direct link"},
}};

std::string_view characters_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), kHeaderBytes)};
}

// Where the name is intact, the first byte may have become as many as three.
bool has_name(std::string_view head) {
  const size_t at = head.find(kMagicName);
  return at >= 1 && at <= 3 && (head[0] == '\t' || static_cast<uint8_t>(head[0]) >= 0x80);
}

void check_magic(std::string_view head) {
  if (head.empty()) fail_damaged("it is empty; copy or compile it again");
  if (kMagic.starts_with(head.substr(0, kMagic.size()))) return;
  if (has_name(head)) {
    fail_damaged("its first bytes are changed, as by a transfer in text mode; copy it again in binary mode");
  }
  for (const auto& [start, verdict] : kImpostors) {
    if (head.starts_with(start)) fail_damaged("it is ", verdict);
  }
  fail_damaged("it is not a context binary; make one with `sprat compile`");
}

}  // namespace

bool is_binary(std::span<const std::byte> head) { return has_name(characters_of(head)); }

int64_t structure_bytes(std::span<const std::byte> header) { return read_header(header).structure_bytes; }

std::vector<std::byte> header_for(std::span<const std::byte> body, int64_t total_bytes) {
  ByteWriter out;
  out.raw(std::as_bytes(std::span(kMagic)));
  out.u32(kVersion);
  out.u64(kHeaderBytes + body.size());
  out.u64(total_bytes);
  out.u64(checksum(body));
  for (size_t i = 0; i < kReservedWords; ++i) out.u64(0);
  out.u64(checksum(out.bytes()));
  return out.take();
}

Header read_header(std::span<const std::byte> head) {
  check_magic(characters_of(head));
  check_not_cut(head, kHeaderBytes);
  ByteReader in(head.subspan(kMagic.size()));
  if (const uint32_t version = in.u32(); version != kVersion) {
    fail(ErrorCode::other_version, "the binary has version ", version,
         " of the format, and this release reads version ", kVersion,
         "; use the release that made it or a later one, or compile the model again");
  }
  const uint64_t structure = in.u64();
  const uint64_t total = in.u64();
  const uint64_t sum = in.u64();
  uint64_t reserved = 0;
  for (size_t i = 0; i < kReservedWords; ++i) reserved |= in.u64();
  if (in.u64() != checksum(head.first(kSummedHeaderBytes)) || reserved != 0 || structure < kHeaderBytes ||
      structure > total || total > kMaxBinaryBytes) {
    fail_damaged("the binary's header is damaged; copy or compile it again");
  }
  return {static_cast<int64_t>(structure), static_cast<int64_t>(total), sum};
}

void check_not_cut(std::span<const std::byte> bytes, int64_t needed) {
  if (std::ssize(bytes) >= needed) return;
  fail_damaged("the binary is cut off: there are ", bytes.size(), " bytes where ", needed,
               " are needed; copy or compile it again");
}

void check_whole_file(std::span<const std::byte> file) {
  const int64_t total = read_header(file).total_bytes;
  check_not_cut(file, total);
  if (std::ssize(file) == total) return;
  fail_damaged(std::ssize(file) - total, " bytes follow the end of the binary; copy or compile it again");
}

}  // namespace sprat::format
