#include "onnx/operators/text/regex.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "base/signal.h"
#include "host/functions/strings.h"
#include "onnx/operators/text/letter_case.h"

namespace sprat::onnx {
namespace {

using host::MatchStep;

// Together these bound the time and the stack that a pattern can take.
constexpr size_t kLongestPattern = 16384;
constexpr int kMostNestedGroups = 100;
// RE2's own limit.
constexpr int kMostRepeats = 1000;
constexpr int32_t kEndOfUnicode = 0x110000;

// Each from its first character up to, but not including, its second.
using Ranges = std::vector<std::pair<int32_t, int32_t>>;
// Forks give distances, so steps may be copied and joined as they are.
using Steps = std::vector<std::array<int32_t, 3>>;

// Ascending, and apart.
Ranges merged(Ranges ranges) {
  std::ranges::sort(ranges);
  Ranges result;
  for (const auto& [first, end] : ranges) {
    if (result.empty() || first > result.back().second) result.emplace_back(first, end);
    result.back().second = std::max(result.back().second, end);
  }
  return result;
}

Ranges all_but(const Ranges& ranges) {
  Ranges result;
  int32_t next = 0;
  for (const auto& [first, end] : merged(ranges)) {
    if (first > next) result.emplace_back(next, first);
    next = end;
  }
  if (next < kEndOfUnicode) result.emplace_back(next, kEndOfUnicode);
  return result;
}

// Each letter with each of its other forms, both ways round and ascending.
using CasePairs = std::vector<std::pair<int32_t, int32_t>>;

CasePairs list_case_pairs() {
  CasePairs pairs;
  for (const CaseMap* map : {&to_lower_case(), &to_upper_case()}) {
    for (size_t i = 0; i < map->from.size(); ++i) {
      const int32_t from = map->from[i];
      const bool is_turkish_i = from == 0x130 || from == 0x131;
      if (!is_turkish_i) pairs.insert(pairs.end(), {{from, map->to[i]}, {map->to[i], from}});
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

Ranges in_any_case(Ranges ranges) {
  static const CasePairs pairs = list_case_pairs();
  // Some letters have more than two forms, as K, k and the kelvin sign, which lie up to three steps apart.
  for (int round = 0; round < 3; ++round) {
    for (const auto& [first, end] : merged(ranges)) {
      auto pair = std::ranges::lower_bound(pairs, first, {}, &CasePairs::value_type::first);
      for (; pair != pairs.end() && pair->first < end; ++pair) {
        if (pair->second < first || pair->second >= end) ranges.emplace_back(pair->second, pair->second + 1);
      }
    }
  }
  return ranges;
}

struct NamedClass {
  std::string_view name;
  /// The first and the last character of each range.
  std::string_view ends;
};

constexpr NamedClass kNamedClasses[] = {
    {"alnum", "09AZaz"},
    {"alpha", "AZaz"},
    {"ascii", {"\0\x7F", 2}},
    {"blank", "\t\t  "},
    {"cntrl", {"\0\x1F\x7F\x7F", 4}},
    {"digit", "09"},
    {"graph", "!~"},
    {"lower", "az"},
    {"print", " ~"},
    {"punct", "!/:@[`{~"},
    {"space", "\t\r  "},
    {"upper", "AZ"},
    {"word", "09AZ__az"},
    {"xdigit", "09AFaf"},
};

struct Flags {
  bool ignores_case = false;
  bool has_lines = false;
  bool dot_takes_newline = false;
};

struct Repeat {
  int least;
  /// Negative for no limit.
  int most;
};

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  Regex parse() {
    if (pattern_.size() > kLongestPattern) refuse_size(kLongestPattern, "bytes");
    std::vector<int32_t> numbers;
    for (const auto& step : alternatives(0)) numbers.insert(numbers.end(), step.begin(), step.end());
    if (!rest_.empty()) refuse("a ) closes no group");
    return {ir::Tensor::of({std::ssize(numbers)}, numbers), ir::Tensor::of({std::ssize(bounds_)}, bounds_)};
  }

 private:
  [[noreturn]] void refuse(std::string_view cause, ErrorCode code = ErrorCode::invalid_model) const {
    fail(code, "in its pattern, at byte ", pattern_.size() - rest_.size(), ", ", cause);
  }

  [[noreturn]] static void refuse_size(int64_t limit, std::string_view unit) {
    fail(ErrorCode::unsupported, "its pattern passes the limit of ", limit, " ", unit, "; simplify it");
  }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  int32_t character() {
    if (rest_.empty()) refuse("it ends too early");
    const int32_t taken = host::take_character(rest_);
    if (taken < 0) refuse("it is not UTF-8");
    return taken;
  }

  // Takes nothing if no digit follows.
  std::optional<int32_t> number(int base, size_t most_digits) {
    const std::string_view digits = rest_.substr(0, most_digits);
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (end == digits.data()) return std::nullopt;
    rest_.remove_prefix(end - digits.data());
    return error == std::errc() ? static_cast<int32_t>(std::min<uint32_t>(value, kEndOfUnicode))
                                : kEndOfUnicode;
  }

  static void append(Steps& steps, const Steps& more) {
    if (std::ssize(steps) + std::ssize(more) > host::kMostMatchSteps)
      refuse_size(host::kMostMatchSteps, "steps");
    steps.insert(steps.end(), more.begin(), more.end());
  }

  static Steps step(MatchStep kind, int64_t first = 0, int64_t second = 0) {
    return {{static_cast<int32_t>(kind), static_cast<int32_t>(first), static_cast<int32_t>(second)}};
  }

  Ranges cased(Ranges ranges) const {
    return flags_.ignores_case ? in_any_case(std::move(ranges)) : std::move(ranges);
  }

  Steps one_of(const Ranges& ranges) {
    const int64_t start = std::ssize(bounds_) / 2;
    for (const auto& [first, end] : merged(ranges)) bounds_.insert(bounds_.end(), {first, end});
    return step(MatchStep::one_of, start, std::ssize(bounds_) / 2);
  }

  Steps literal(int32_t character) { return one_of(cased({{character, character + 1}})); }

  Steps alternatives(int depth) {
    Steps steps = sequence(depth);
    while (take("|")) {
      const Steps other = sequence(depth);
      Steps both = step(MatchStep::fork, 1, std::ssize(steps) + 2);
      append(both, steps);
      append(both, step(MatchStep::fork, std::ssize(other) + 1, std::ssize(other) + 1));
      append(both, other);
      steps = std::move(both);
    }
    return steps;
  }

  Steps sequence(int depth) {
    Steps steps;
    // What a repeat would apply to.
    std::optional<Steps> last;
    const auto follow_with = [&](std::optional<Steps> next) {
      if (last) append(steps, *last);
      last = std::move(next);
    };
    for (bool was_repeat = false; !rest_.empty() && rest_[0] != '|' && rest_[0] != ')';) {
      check_signal();
      const std::optional<Repeat> times = repeat();
      if (times) {
        if (!last || was_repeat) refuse("there is nothing to repeat");
        last = repeated(*last, *times);
        take("?");  // Laziness cannot change whether all of a text matches.
      } else if (take("\\Q")) {
        while (!rest_.empty() && !take("\\E")) follow_with(literal(character()));
      } else {
        follow_with(take("(") ? group(depth + 1) : atom());
      }
      was_repeat = times.has_value();
    }
    follow_with(std::nullopt);
    return steps;
  }

  std::optional<Repeat> repeat() {
    if (take("*")) return Repeat{0, -1};
    if (take("+")) return Repeat{1, -1};
    if (take("?")) return Repeat{0, 1};
    const std::string_view start = rest_;
    if (const std::optional<int32_t> least = take("{") ? number(10, SIZE_MAX) : std::nullopt) {
      const int most = take(",") ? number(10, SIZE_MAX).value_or(-1) : *least;
      if (take("}")) {
        if (std::max(*least, most) > kMostRepeats) refuse(cat("a count is above ", kMostRepeats));
        if (most >= 0 && most < *least) refuse("the counts of a repeat descend");
        return Repeat{*least, most};
      }
    }
    rest_ = start;  // Any other brace stands for itself.
    return std::nullopt;
  }

  static Steps repeated(const Steps& once, Repeat times) {
    const int64_t length = std::ssize(once);
    Steps steps;
    for (int i = 0; i < std::max({times.least, times.most, times.most < 0 ? 1 : 0}); ++i) {
      if (i >= times.least) append(steps, step(MatchStep::fork, 1, length + 1));
      append(steps, once);
    }
    if (times.most < 0) append(steps, step(MatchStep::fork, 1, -length));
    return steps;
  }

  // Nothing for one that only sets flags.
  std::optional<Steps> group(int depth) {
    if (depth > kMostNestedGroups) refuse_size(kMostNestedGroups, "nested groups");
    const Flags outer = flags_;
    if (take("?P<") || take("?<")) {
      const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
      const size_t length = std::ranges::find_if_not(rest_, is_word) - rest_.begin();
      rest_.remove_prefix(length);
      if (length == 0 || !take(">")) refuse("a group's name is invalid; RE2 cannot look behind");
    } else if (take("?")) {
      for (bool is_on = true; !take(":");) {
        if (take(")")) return std::nullopt;
        switch (character()) {
          case '-': is_on = false; break;
          case 'i': flags_.ignores_case = is_on; break;
          case 'm': flags_.has_lines = is_on; break;
          case 's': flags_.dot_takes_newline = is_on; break;
          case 'U': break;  // It swaps greedy and lazy.
          default: refuse("a flag is unknown; RE2 cannot look ahead");
        }
      }
    }
    Steps steps = alternatives(depth);
    if (!take(")")) refuse("a ) is missing");
    flags_ = outer;
    return steps;
  }

  Steps atom() {
    if (take(".")) return one_of(all_but(flags_.dot_takes_newline ? Ranges() : Ranges{{'\n', '\n' + 1}}));
    if (take("^")) return step(flags_.has_lines ? MatchStep::line_start : MatchStep::text_start);
    if (take("$")) return step(flags_.has_lines ? MatchStep::line_end : MatchStep::text_end);
    if (take("\\A")) return step(MatchStep::text_start);
    if (take("\\z")) return step(MatchStep::text_end);
    if (take("\\b")) return step(MatchStep::word_edge);
    if (take("\\B")) return step(MatchStep::no_word_edge);
    if (take("[")) return one_of(bracketed());
    if (const std::optional<Ranges> ranges = escaped_class()) return one_of(*ranges);
    return literal(plain_or_escaped());
  }

  Ranges class_of(std::string_view ends, bool is_negated) const {
    Ranges ranges;
    for (size_t i = 0; i < ends.size(); i += 2) ranges.emplace_back(ends[i], ends[i + 1] + 1);
    return is_negated ? all_but(cased(std::move(ranges))) : cased(std::move(ranges));
  }

  std::optional<Ranges> escaped_class() {
    const bool is_negated = rest_.size() > 1 && rest_[1] >= 'A' && rest_[1] <= 'Z';
    if (take("\\d") || take("\\D")) return class_of("09", is_negated);
    if (take("\\s") || take("\\S")) return class_of("\t\n\f\r  ", is_negated);
    if (take("\\w") || take("\\W")) return class_of("09AZ__az", is_negated);
    if (take("\\p") || take("\\P") || take("\\C")) {
      refuse(R"(\p, \P and \C are not supported; list the characters in brackets)", ErrorCode::unsupported);
    }
    return std::nullopt;
  }

  std::optional<Ranges> named_class() {
    const size_t end = rest_.starts_with("[:") ? rest_.find(":]", 2) : std::string_view::npos;
    if (end == std::string_view::npos) return std::nullopt;
    const bool is_negated = rest_[2] == '^';
    const size_t start = is_negated ? 3 : 2;
    const NamedClass* found =
        std::ranges::find(kNamedClasses, rest_.substr(start, end - start), &NamedClass::name);
    if (found == std::end(kNamedClasses)) refuse("a class's name is unknown");
    rest_.remove_prefix(end + 2);
    return class_of(found->ends, is_negated);
  }

  Ranges bracketed() {
    const bool is_negated = take("^");
    Ranges ranges;
    for (bool is_first = true; is_first || !take("]"); is_first = false) {
      check_signal();
      std::optional<Ranges> members = named_class();
      if (!members) members = escaped_class();
      if (!members) {
        const int32_t first = plain_or_escaped();
        const int32_t last = !rest_.starts_with("-]") && take("-") ? plain_or_escaped() : first;
        if (last < first) refuse("a range descends");
        members = cased({{first, last + 1}});
      }
      ranges.insert(ranges.end(), members->begin(), members->end());
    }
    return is_negated ? all_but(ranges) : ranges;
  }

  int32_t plain_or_escaped() {
    if (!take("\\")) return character();
    // A single digit other than 0 would refer back to a group, which RE2 cannot.
    const auto is_octal = [&](size_t at) {
      return at < rest_.size() && rest_[at] >= '0' && rest_[at] <= '7';
    };
    if (rest_.starts_with('0') || (is_octal(0) && is_octal(1))) return number(8, 3).value_or(0);
    if (take("x")) {
      const bool is_braced = take("{");
      const size_t left = rest_.size();
      const int32_t value = number(16, is_braced ? SIZE_MAX : 2).value_or(kEndOfUnicode);
      if (value >= kEndOfUnicode || (is_braced ? !take("}") : left - rest_.size() != 2)) {
        refuse("a hexadecimal character is invalid");
      }
      return value;
    }
    const int32_t escaped = character();
    if (escaped >= 0x80) refuse("an escape is unknown");
    const size_t control = std::string_view("afnrtv").find(static_cast<char>(escaped));
    if (control != std::string_view::npos) return static_cast<unsigned char>("\a\f\n\r\t\v"[control]);
    if (std::isalnum(escaped) != 0) refuse("an escape is unknown");
    return escaped;
  }

  std::string_view pattern_;
  std::string_view rest_;
  Flags flags_;
  std::vector<int32_t> bounds_;
};

}  // namespace

Regex compile_regex(std::string_view pattern) { return RegexParser(pattern).parse(); }

}  // namespace sprat::onnx
