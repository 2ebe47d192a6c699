#include "partition/assignment.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/signal.h"
#include "partition/untangle.h"

namespace sprat::partition {
namespace {

class Offer {
 public:
  Offer(Terms& terms, size_t backend, Assignment& assignment)
      : terms_(terms), flow_(terms.flow()), backend_(backend), assignment_(assignment) {}

  void run() && {
    std::vector<const StatedGroup*> binding;
    const bool is_fallback = is_last() && backend_ > 0;
    for (const StatedGroup& group : terms_.users_groups()) {
      const size_t first = group.members[0];
      if (is_open(first) && (!is_fallback || is_pinned_here(first))) binding.push_back(&group);
    }
    for (const StatedGroup& group : terms_.own_groups(backend_)) binding.push_back(&group);

    Attempt attempt = try_with(binding);
    while (!attempt.dissolved.empty()) {
      std::erase_if(binding, [&](const StatedGroup* group) { return attempt.dissolved.contains(group); });
      attempt = try_with(binding);
    }
    for (size_t vertex = 0; vertex < flow_.size(); ++vertex) {
      if (attempt.taken[vertex]) assignment_.backend_of[vertex] = backend_;
    }
    assignment_.ties = std::move(attempt.ties);
    std::ranges::move(attempt.rejections, std::back_inserter(assignment_.rejections));
    std::ranges::move(attempt.broken_groups, std::back_inserter(assignment_.broken_groups));
  }

 private:
  /// It counts only if it dissolved no group.
  struct Attempt {
    std::vector<bool> taken;
    Ties ties;
    /// For the members of the back end's own groups, the one whose verdict stands.
    std::vector<const StatedGroup*> judges;
    std::vector<Rejection> rejections;
    std::vector<BrokenGroup> broken_groups;
    std::unordered_set<const StatedGroup*> dissolved;
  };

  Attempt try_with(std::span<const StatedGroup* const> binding) {
    Attempt attempt = {.taken = std::vector<bool>(flow_.size()),
                       .ties = assignment_.ties,
                       .judges = std::vector<const StatedGroup*>(flow_.size())};
    std::vector<bool> is_grouped(flow_.size());
    for (const StatedGroup* group : binding) {
      for (const size_t member : group->members) {
        is_grouped[member] = true;
        if (!group->users_name && (!attempt.judges[member] || group->refusal)) attempt.judges[member] = group;
      }
    }
    for (size_t vertex = 0; vertex < flow_.size(); ++vertex) {
      check_signal();
      if (is_grouped[vertex] || !is_open(vertex)) continue;
      std::optional<Rejection> rejection = rejection_of(vertex, attempt, true);
      attempt.taken[vertex] = !rejection;
      if (rejection) attempt.rejections.push_back(std::move(*rejection));
    }

    std::vector<MergedGroup> groups = merge_groups(flow_.size(), binding);
    std::erase_if(groups, [&](const MergedGroup& group) { return !admit(group, attempt); });
    std::vector<Candidate> candidates;
    candidates.reserve(groups.size());
    for (const MergedGroup& group : groups) candidates.push_back({group.members, must_stay(group)});
    for (const Break& broken : untangle(flow_.dag(), candidates, attempt.taken, attempt.ties)) {
      report(groups[broken.candidate], cause_of(broken, flow_), broken.path, attempt);
    }
    return attempt;
  }

  /// Takes all the members, or none.
  bool admit(const MergedGroup& group, Attempt& attempt) {
    const auto open = [&](size_t member) { return is_open(member); };
    if (std::ranges::none_of(group.members, open)) return false;
    if (const auto gone = std::ranges::find_if_not(group.members, open); gone != group.members.end()) {
      const std::string reason = cat("runs on ", terms_.backends()[assignment_.backend_of[*gone]]->name());
      if (must_stay(group)) {
        report(group, cat(flow_.node(*gone).origin, ' ', reason), {}, attempt);
      } else {
        keep_out(group, {.vertex = *gone, .reason = cat("it ", reason)}, attempt);
      }
      return false;
    }
    const auto is_refused = [&](bool ask) {
      return std::ranges::any_of(group.members, [&](size_t member) {
        const std::optional<Rejection> rejection = rejection_of(member, attempt, ask);
        if (rejection) keep_out(group, *rejection, attempt);
        return rejection.has_value();
      });
    };
    // What is known already comes first, as it may save all the questions.
    if (is_refused(false)) return false;
    if (std::ranges::any_of(group.stated, &StatedGroup::scattered)) {
      report(group, "some members lie inside a branch's or loop's body and some outside it", {}, attempt);
      return false;
    }
    if (is_refused(true)) return false;
    for (const size_t member : group.members) attempt.taken[member] = true;
    return true;
  }

  /// For what the vertex is itself, whatever the other members of its group are.
  std::optional<Rejection> rejection_of(size_t vertex, const Attempt& attempt, bool ask) {
    if (std::optional<std::string> objection = terms_.objection(vertex, backend_)) {
      return Rejection{vertex, backend_, std::move(*objection), true};
    }
    const StatedGroup* judge = attempt.judges[vertex];
    if (!judge && !ask) return std::nullopt;
    const std::optional<std::string>& refusal = judge ? judge->refusal : terms_.refusal(vertex, backend_);
    if (!refusal) return std::nullopt;
    const auto former = former_group_.find(vertex);
    if (former == former_group_.end()) return Rejection{vertex, backend_, *refusal};
    return Rejection{vertex, backend_,
                     cat(assignment_.broken_groups[former->second].reason, "; and alone: ", *refusal)};
  }

  void keep_out(const MergedGroup& group, const Rejection& culprit, Attempt& attempt) {
    const std::string reason = cat(title_of(group, flow_), " stays out for ",
                                   flow_.node(culprit.vertex).origin, ": ", culprit.reason);
    const bool by_wish = culprit.by_wish || group.is_users();
    for (const size_t member : group.members) {
      if (!is_open(member)) continue;
      std::optional<Rejection> own =
          member == culprit.vertex ? culprit : rejection_of(member, attempt, false);
      attempt.rejections.push_back(own ? std::move(*own) : Rejection{member, backend_, reason, by_wish});
    }
  }

  void report(const MergedGroup& group, std::string_view cause, std::span<const PathStep> path,
              Attempt& attempt) {
    BrokenGroup broken = {.name = name_of(group, flow_),
                          .backend = backend_,
                          .reason = cat(title_of(group, flow_), " cannot be one part, as ", cause)};
    for (const PathStep& step : path) broken.path.push_back(&flow_.node(step.vertex));
    const bool is_users = group.is_users();
    if (!must_stay(group)) {
      for (const size_t member : group.members) {
        attempt.rejections.push_back({member, backend_, broken.reason, is_users});
      }
      attempt.broken_groups.push_back(std::move(broken));
      return;
    }
    for (const StatedGroup* stated : group.stated) {
      if (!is_users || stated->users_name) attempt.dissolved.insert(stated);
    }
    for (const size_t member : group.members) {
      attempt.taken[member] = is_open(member);
      if (!is_users) former_group_[member] = assignment_.broken_groups.size();
    }
    assignment_.broken_groups.push_back(std::move(broken));
  }

  bool is_open(size_t vertex) const { return assignment_.backend_of[vertex] == kNone; }
  bool is_last() const { return backend_ + 1 == terms_.backends().size(); }
  bool is_pinned_here(size_t vertex) const {
    return terms_.pin(vertex) && terms_.pin(vertex)->backend == backend_;
  }
  bool must_stay(const MergedGroup& group) const { return is_last() || is_pinned_here(group.members[0]); }

  Terms& terms_;
  const Flow& flow_;
  size_t backend_;
  Assignment& assignment_;
  // For the members of the back end's own groups that were dissolved, a position in the broken groups.
  std::unordered_map<size_t, size_t> former_group_;
};

}  // namespace

Assignment::Assignment(const Terms& terms)
    : backend_of(terms.flow().size(), kNone), ties(terms.flow().size()) {
  for (size_t vertex = 0; vertex < backend_of.size(); ++vertex) {
    if (is_control(terms.flow().node(vertex).op())) backend_of[vertex] = terms.backends().size();
  }
}

void offer(Terms& terms, size_t backend, Assignment& assignment) {
  if (std::ranges::count(assignment.backend_of, kNone) > 0) Offer(terms, backend, assignment).run();
}

void require_complete(const Terms& terms, const Assignment& assignment) {
  const std::vector<size_t>& backend_of = assignment.backend_of;
  size_t vertex = std::ranges::find(backend_of, kNone) - backend_of.begin();
  if (vertex == backend_of.size()) return;

  // A node that the back ends themselves refuse says more than one that only stays out with it.
  std::vector<bool> by_wish(backend_of.size());
  for (const Rejection& rejection : assignment.rejections) {
    const std::optional<Rule> pin = terms.pin(rejection.vertex);
    if (rejection.by_wish && (!pin || pin->backend == rejection.backend)) by_wish[rejection.vertex] = true;
  }
  for (size_t other = vertex; other < backend_of.size() && by_wish[vertex]; ++other) {
    if (backend_of[other] == kNone && !by_wish[other]) vertex = other;
  }

  const ir::Node& node = terms.flow().node(vertex);
  const std::optional<Rule> pin = terms.pin(vertex);
  std::vector<std::string> reasons;
  for (const Rejection& rejection : assignment.rejections) {
    if (rejection.vertex != vertex) continue;
    const std::string_view name = terms.backends()[rejection.backend]->name();
    if (pin && pin->backend == rejection.backend) {
      fail(ErrorCode::unsupported, terms.wishes().place(*pin), ": the pin puts ", node.origin, " on ", name,
           ", which does not run its ", node.op(), " (", rejection.reason, "); drop or narrow the pin");
    }
    reasons.push_back(cat(name, ": ", rejection.reason));
  }
  const bool has_cpu =
      std::ranges::any_of(terms.backends(), [](const auto& one) { return one->name() == "cpu"; });
  fail(ErrorCode::unsupported, node.origin, ": no back end runs its ", node.op(), " (", join(reasons, "; "),
       ")", has_cpu || by_wish[vertex] ? "" : "; add \"cpu\" to the back ends");
}

}  // namespace sprat::partition
