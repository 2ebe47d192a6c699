#include "diagnose/shrink.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

namespace sprat::diagnose {
namespace {

TEST(Shrink, FindsEveryFirstCount) {
  for (size_t most = 1; most < 20; ++most) {
    for (size_t first = 1; first <= most; ++first)
      EXPECT_EQ(first_count(most, [&](size_t count) { return count >= first; }), first);
  }
}

TEST(Shrink, FindsScatteredNodesAmongManyInFewQuestions) {
  Nodes all(100'000);
  std::iota(all.begin(), all.end(), 0);
  const Nodes needed = {70'001, 70'004, 70'019};
  const Nodes later = {90'000};
  int questions = 0;
  const auto holds = [&](const Nodes& nodes) {
    ++questions;
    return std::ranges::includes(nodes, needed) || std::ranges::includes(nodes, later);
  };
  EXPECT_EQ(earliest_run(all, holds), needed);
  EXPECT_LT(questions, 80);
}

}  // namespace
}  // namespace sprat::diagnose
