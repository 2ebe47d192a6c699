#include "partition/groups.h"

#include <algorithm>

#include "base/text.h"
#include "partition/disjoint_sets.h"

namespace sprat::partition {
namespace {

// Every member's refusal repeats these words, so they must not grow with the graph.
constexpr size_t kMostNamesInWords = 3;
constexpr size_t kStepsInWordsAtEachEnd = 4;

std::string path_in_words(const Break& broken, const Flow& flow) {
  const size_t length = broken.path.size();
  std::string words;
  size_t previous = 0;
  for (size_t i = 0; i < length; ++i) {
    if (i >= kStepsInWordsAtEachEnd && i + kStepsInWordsAtEachEnd < length && i != broken.obstacle) continue;
    const PathStep& step = broken.path[i];
    if (i > previous + 1 || step.link == PathStep::Link::far) {
      words += " -> ... -> ";
    } else if (i > 0) {
      words += step.link == PathStep::Link::tied ? ", grouped with " : " -> ";
    }
    words += to_string(flow.node(step.vertex).origin);
    previous = i;
  }
  return words;
}

}  // namespace

bool MergedGroup::is_users() const { return std::ranges::any_of(stated, &StatedGroup::users_name); }

std::vector<MergedGroup> merge_groups(size_t vertex_count, std::span<const StatedGroup* const> groups) {
  if (groups.empty()) return {};
  DisjointSets sets(vertex_count);
  std::vector<bool> is_member(vertex_count);
  for (const StatedGroup* group : groups) {
    for (const size_t member : group->members) {
      sets.unite(group->members[0], member);
      is_member[member] = true;
    }
  }
  std::vector<MergedGroup> merged;
  std::vector<size_t> merged_of(vertex_count);
  for (size_t vertex = 0; vertex < vertex_count; ++vertex) {
    if (!is_member[vertex]) continue;
    const size_t first = sets.find(vertex);
    merged_of[vertex] = first == vertex ? merged.size() : merged_of[first];
    if (first == vertex) merged.emplace_back();
    merged[merged_of[vertex]].members.push_back(vertex);
  }
  for (const StatedGroup* group : groups) merged[merged_of[group->members[0]]].stated.push_back(group);
  return merged;
}

std::string name_of(const MergedGroup& group, const Flow& flow) {
  std::vector<std::string> names;
  size_t more = 0;
  for (const StatedGroup* stated : group.stated) {
    if (!stated->users_name) continue;
    if (names.size() < kMostNamesInWords) {
      names.push_back(*stated->users_name);
    } else {
      ++more;
    }
  }
  if (more > 0) names.push_back(cat(more, " more"));
  return names.empty() ? to_string(flow.node(group.members[0]).origin) : join(names, " + ");
}

std::string title_of(const MergedGroup& group, const Flow& flow) {
  const std::string name = name_of(group, flow);
  return group.is_users() ? cat("the group ", in_quotes(name)) : cat("the group of ", name);
}

std::string cause_of(const Break& broken, const Flow& flow) {
  const std::string path = path_in_words(broken, flow);
  const std::string obstacle =
      cat(flow.node(broken.path[broken.obstacle].vertex).origin, ", which runs elsewhere");
  if (broken.wholesale) {
    return cat("it is one of too many groups that wait on each other through ", obstacle, ": ", path);
  }
  const bool mutual = std::ranges::count(broken.path, PathStep::Link::tied, &PathStep::link) > 0;
  return cat(mutual ? "it and another group would wait on each other" : "a path leaves it and comes back",
             " through ", obstacle, ": ", path);
}

}  // namespace sprat::partition
