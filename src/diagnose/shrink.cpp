#include "diagnose/shrink.h"

#include <algorithm>

namespace sprat::diagnose {
namespace {

// Enough to thin out some twenty nodes. An error that needs more has no single cause to find.
constexpr int kMostQuestions = 48;

}  // namespace

size_t first_count(size_t most, const std::function<bool(size_t)>& holds) {
  // Small counts are the quickest to ask about, so it doubles before it halves.
  size_t lacking = 0;
  size_t having = 1;
  for (; having < most && !holds(having); having *= 2) lacking = having;
  having = std::min(having, most);
  while (having - lacking > 1) {
    const size_t middle = lacking + (having - lacking) / 2;
    (holds(middle) ? having : lacking) = middle;
  }
  return having;
}

Nodes drop_needless(Nodes nodes, const Property& holds) {
  int questions = 0;
  for (auto chunk = std::ssize(nodes); chunk > 1 && nodes.size() > 1;) {
    chunk = (chunk + 1) / 2;
    for (int64_t start = 0; start < std::ssize(nodes);) {
      Nodes fewer = nodes;
      fewer.erase(fewer.begin() + start, fewer.begin() + std::min(start + chunk, std::ssize(fewer)));
      if (!fewer.empty() && ++questions > kMostQuestions) return nodes;
      if (!fewer.empty() && holds(fewer)) {
        nodes = std::move(fewer);
      } else {
        start += chunk;
      }
    }
  }
  return nodes;
}

Nodes earliest_run(const Nodes& nodes, const Property& holds) {
  const auto run = [&](size_t end, size_t count) {
    const std::span part = std::span(nodes).subspan(end - count, count);
    return Nodes(part.begin(), part.end());
  };
  const size_t end = first_count(nodes.size(), [&](size_t count) { return holds(run(count, count)); });
  return drop_needless(run(end, first_count(end, [&](size_t count) { return holds(run(end, count)); })),
                       holds);
}

}  // namespace sprat::diagnose
