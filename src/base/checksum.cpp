#include "base/checksum.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/signal.h"

namespace sprat {
namespace {

static_assert(std::endian::native == std::endian::little, "words are read as they lie");

constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87;
constexpr uint64_t kPrime2 = 0xC2B2AE3D27D4EB4F;
constexpr uint64_t kPrime3 = 0x165667B19E3779F9;
constexpr uint64_t kPrime4 = 0x85EBCA77C2B2AE63;
constexpr uint64_t kPrime5 = 0x27D4EB2F165667C5;

constexpr ptrdiff_t kStripeBytes = 32;
// A millisecond's reading, even from a phone's flash.
constexpr ptrdiff_t kSummedBetweenSignals = 1 << 20;

template <class Word>
uint64_t take_word(const std::byte*& at) {
  Word word;
  std::memcpy(&word, at, sizeof word);
  at += sizeof word;
  return word;
}

uint64_t stirred(uint64_t lane, uint64_t word) { return std::rotl(lane + word * kPrime2, 31) * kPrime1; }

uint64_t sum_of_stripes(const std::byte* at, const std::byte* end, uint64_t seed) {
  uint64_t a = seed + kPrime1 + kPrime2;
  uint64_t b = seed + kPrime2;
  uint64_t c = seed;
  uint64_t d = seed - kPrime1;
  while (at != end) {
    check_signal();
    for (const std::byte* pause = at + std::min(end - at, kSummedBetweenSignals); at != pause;) {
      a = stirred(a, take_word<uint64_t>(at));
      b = stirred(b, take_word<uint64_t>(at));
      c = stirred(c, take_word<uint64_t>(at));
      d = stirred(d, take_word<uint64_t>(at));
    }
  }
  uint64_t sum = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
  for (const uint64_t lane : {a, b, c, d}) sum = (sum ^ stirred(0, lane)) * kPrime1 + kPrime4;
  return sum;
}

}  // namespace

uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed) {
  const std::byte* end = bytes.data() + bytes.size();
  const std::byte* at = end - std::ssize(bytes) % kStripeBytes;
  uint64_t sum =
      (at == bytes.data() ? seed + kPrime5 : sum_of_stripes(bytes.data(), at, seed)) + bytes.size();

  while (end - at >= 8) sum = std::rotl(sum ^ stirred(0, take_word<uint64_t>(at)), 27) * kPrime1 + kPrime4;
  if (end - at >= 4) sum = std::rotl(sum ^ (take_word<uint32_t>(at) * kPrime1), 23) * kPrime2 + kPrime3;
  while (at != end) sum = std::rotl(sum ^ (take_word<uint8_t>(at) * kPrime5), 11) * kPrime1;

  sum = (sum ^ (sum >> 33)) * kPrime2;
  sum = (sum ^ (sum >> 29)) * kPrime3;
  return sum ^ (sum >> 32);
}

}  // namespace sprat
