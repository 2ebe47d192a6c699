#include "backend/arena_plan.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "harness/errors.h"

namespace sprat::backend {
namespace {

using Buffers = std::vector<Lifetime>;

// Checks the plan against the contract, pair by pair.
ArenaPlan checked_plan(const Buffers& buffers) {
  ArenaPlan plan = plan_arena(buffers);
  int faults = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const int64_t start = plan.offsets.at(i);
    faults += start < 0 || start % 64 != 0 || start + buffers[i].bytes > plan.bytes;
    for (size_t j = 0; j < i; ++j) {
      const bool together = buffers[i].first <= buffers[j].last && buffers[j].first <= buffers[i].last;
      const int64_t shared = std::min(start + buffers[i].bytes, plan.offsets[j] + buffers[j].bytes) -
                             std::max(start, plan.offsets[j]);
      faults += together && shared > 0;
    }
  }
  EXPECT_EQ(faults, 0);
  return plan;
}

int64_t most_alive(const Buffers& buffers) {
  int64_t most = 0;
  for (const Lifetime& moment : buffers) {
    int64_t alive = 0;
    for (const Lifetime& buffer : buffers) {
      if (buffer.first <= moment.first && moment.first <= buffer.last) alive += buffer.bytes;
    }
    most = std::max(most, alive);
  }
  return most;
}

// One buffer a step, as in a network; most are read by the next step, some much later.
Buffers random_network(uint64_t seed, int64_t steps, uint64_t longest_skip) {
  std::mt19937_64 random(seed);
  Buffers buffers;
  for (int64_t step = 0; step < steps; ++step) {
    const auto bytes = static_cast<int64_t>(64 * (random() % 64));
    const auto skip = static_cast<int64_t>(random() % 4 == 0 ? random() % longest_skip : 0);
    buffers.push_back({bytes, step, step + 1 + skip});
  }
  return buffers;
}

TEST(ArenaPlan, NothingTakesNoRoom) {
  EXPECT_EQ(checked_plan({}).bytes, 0);
  EXPECT_EQ(checked_plan({{0, 0, 3}, {0, 1, 1}}).bytes, 0);
}

TEST(ArenaPlan, BuffersThatMeetAtOneStepAreKeptApartAndAligned) {
  EXPECT_EQ(checked_plan({{1, 0, 1}, {65, 1, 2}}).bytes, 192);
  EXPECT_EQ(checked_plan({{1, 0, 1}, {65, 2, 3}}).bytes, 128);
}

TEST(ArenaPlan, ALongChainTakesTurnsInTwoPlaces) {
  Buffers chain;
  for (int64_t step = 0; step < 100'000; ++step) chain.push_back({640, step, step + 1});
  EXPECT_EQ(plan_arena(chain).bytes, 1280);
}

TEST(ArenaPlan, LooksAheadToLargerBuffers) {
  // Placed in order of time, the third would go above the second and leave the first's place unused.
  EXPECT_EQ(checked_plan({{128, 0, 1}, {64, 1, 2}, {640, 2, 3}}).bytes, 704);
}

TEST(ArenaPlan, ReusesTheGapThatWasFreedLast) {
  for (const int64_t later : {0, 2}) {
    Buffers buffers = {{64, 0, 1}, {64, 0, 9}, {64, 0, 1}, {64, 0, 9}, {64, 5, 6}};
    buffers[later].last = 3;
    const ArenaPlan plan = checked_plan(buffers);
    EXPECT_EQ(plan.offsets[4], plan.offsets[later]);
  }
}

TEST(ArenaPlan, ComesWithinThreePercentOfTheLowerBoundOnRandomNetworks) {
  int64_t planned = 0;
  int64_t bound = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Buffers buffers = random_network(seed, 80, 12);
    planned += checked_plan(buffers).bytes;
    bound += most_alive(buffers);
  }
  EXPECT_LE(planned, bound * 103 / 100);
}

TEST(ArenaPlan, StaysValidWithHundredsAliveAtOnce) {
  const Buffers buffers = random_network(1, 1500, 3000);
  EXPECT_LE(checked_plan(buffers).bytes, most_alive(buffers) * 11 / 10);
}

TEST(ArenaPlan, RefusesSizesThatOverflow) {
  const Buffers buffers(2, {int64_t{1} << 62, 0, 0});
  EXPECT_THAT(testing::error_of([&] { plan_arena(buffers); }), ::testing::HasSubstr("overflows"));
}

}  // namespace
}  // namespace sprat::backend
