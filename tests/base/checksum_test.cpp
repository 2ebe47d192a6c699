#include "base/checksum.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/signal.h"
#include "harness/errors.h"

namespace sprat {
namespace {

// The bytes and the seed of xxHash's own sanity check; the sums are those of libxxhash 0.8.1.
TEST(Checksum, IsXxh64) {
  constexpr uint64_t kSeed = 2654435761;
  std::vector<std::byte> bytes(2097197);
  uint64_t state = kSeed;
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(state >> 56);
    state *= 11400714785074694797U;
  }
  const struct {
    size_t length;
    uint64_t unseeded;
    uint64_t seeded;
  } cases[] = {
      {0, 0xef46db3751d8e999, 0xac75fda2929b17ef},   {1, 0xe934a84adb052768, 0x5014607643a9b4c3},
      {4, 0x9136a0dca57457ee, 0xcaab286bd8e9fdb5},   {14, 0x8282dcc4994e35c8, 0xc3bd6bf63deb6df0},
      {31, 0x299b39a290e6d783, 0xda673d5feb5c1d79},  {32, 0x18b216492bb44b70, 0xb3f33bdf93ade409},
      {222, 0xb641ae8cb691c174, 0x20cb8ab7ae10c14a}, {2097197, 0x8e793c66fe42c09a, 0x89bf376589e2be2e}};
  for (const auto& [length, unseeded, seeded] : cases) {
    EXPECT_EQ(checksum({bytes.data(), length}), unseeded) << length;
    EXPECT_EQ(checksum({bytes.data(), length}, kSeed), seeded) << length;
  }
}

TEST(Checksum, HonoursTheSignal) {
  Signal signal;
  const Signal::Claim claim(&signal);
  const SignalScope scope(claim);
  signal.abort();
  EXPECT_TRUE(testing::error_of([] { checksum(std::vector<std::byte>(100)); }).starts_with("aborted"));
}

}  // namespace
}  // namespace sprat
