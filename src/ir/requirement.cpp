#include "ir/requirement.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace sprat::ir {
namespace {

constexpr std::array<std::string_view, 4> kRelationNames = {"equal", "at_most", "broadcasts_with",
                                                            "broadcasts_to"};

/// Exact if both are constants.
bool always_holds(Relation relation, const Dim& left, const Dim& right) {
  switch (relation) {
    case Relation::equal: return left == right;
    case Relation::at_most: return provably_at_most(left, right);
    case Relation::broadcasts_with: return left == right || left == 1 || right == 1;
    case Relation::broadcasts_to: return left == right || left == 1;
  }
  internal_error("unknown relation");
}

bool provably_less(const Dim& a, const Dim& b) {
  if (b.is_constant()) return b.value() > INT64_MIN && provably_at_most(a, b - 1);
  return !provably_at_most(INT64_MAX, a) && provably_at_most(a + 1, b);
}

bool never_holds(Relation relation, const Dim& left, const Dim& right) {
  const auto differ = [](const Dim& a, const Dim& b) { return provably_less(a, b) || provably_less(b, a); };
  switch (relation) {
    case Relation::equal: return differ(left, right);
    case Relation::at_most: return provably_less(right, left);
    case Relation::broadcasts_with: return differ(left, 1) && differ(right, 1) && differ(left, right);
    case Relation::broadcasts_to: return differ(left, 1) && differ(left, right);
  }
  internal_error("unknown relation");
}

[[noreturn]] void complain(ErrorCode code, const Requirement& requirement, const Dim& left,
                           const Dim& right) {
  std::string text = requirement.complaint;
  size_t at = 0;
  for (const Dim* side : {&left, &right}) {
    at = text.find("{}", at);
    if (at == std::string::npos) break;
    text.replace(at, 2, to_string(*side));
  }
  if (requirement.origin.empty()) fail(code, text);
  fail(code, requirement.origin, ": ", text);
}

}  // namespace

std::string_view to_string(Relation relation) { return kRelationNames.at(static_cast<size_t>(relation)); }

std::optional<Relation> relation_named(std::string_view name) {
  const auto found = std::find(kRelationNames.begin(), kRelationNames.end(), name);
  if (found == kRelationNames.end()) return std::nullopt;
  return static_cast<Relation>(found - kRelationNames.begin());
}

void Requirement::check(const Bindings& bindings) const {
  Dim left_value;
  Dim right_value;
  try {
    left_value = left.evaluate(bindings);
    right_value = right.evaluate(bindings);
  } catch (const Error& error) {
    throw error.within(to_string(origin));
  }
  if (!always_holds(relation, left_value, right_value)) {
    complain(ErrorCode::invalid_input, *this, left_value, right_value);
  }
}

bool Requirement::settled() const {
  if (always_holds(relation, left, right)) return true;
  if (never_holds(relation, left, right)) complain(ErrorCode::invalid_model, *this, left, right);
  return false;
}

}  // namespace sprat::ir
