// Functions on strings. Each works on the rows along its first operand's last axis.
#include "host/functions/strings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "host/functions/functions.h"

namespace sprat::host {
namespace {

template <class T>
std::span<const T> elements_as(const ir::CallAttrs& attrs, const ConstArray& x) {
  expect_call(x.dtype == dtype_of<T>(), attrs);
  return {reinterpret_cast<const T*>(x.data), static_cast<size_t>(product(x.shape))};
}

// The bytes of each row of an array of any type, without the zeros at their end.
class PaddedRows {
 public:
  PaddedRows(const ir::CallAttrs& attrs, const ConstArray& x)
      : bytes_(reinterpret_cast<const char*>(x.data)) {
    expect_call(!x.shape.empty(), attrs);
    width_ = x.shape.back() * size_of(x.dtype);
    count_ = product(x.shape.first(x.shape.size() - 1));
  }

  int64_t count() const { return count_; }
  std::string_view at(int64_t index) {
    meter_.add(1 + width_);
    const std::string_view row(bytes_ + index * width_, width_);
    return row.substr(0, row.find_last_not_of('\0') + 1);
  }

 private:
  const char* bytes_;
  int64_t width_ = 0;
  int64_t count_ = 0;
  SignalMeter meter_;
};

// Checks a call that gives a result of `dtype` for each row, or as many elements of it as fit.
PaddedRows rows_for(const ir::CallAttrs& attrs, Operands operands, size_t operand_count, const Array& y,
                    DType dtype) {
  expect_call(operands.size() == operand_count && y.dtype == dtype, attrs);
  const PaddedRows rows(attrs, operands[0]);
  expect_call(rows.count() > 0 && product(y.shape) % rows.count() == 0, attrs);
  std::fill_n(y.data, product(y.shape) * size_of(dtype), std::byte{0});
  return rows;
}

// (rows, ascending keys): the place of each row among the keys, or their count.
void find_rows(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  PaddedRows rows = rows_for(attrs, operands, 2, y, DType::i64);
  PaddedRows keys(attrs, operands[1]);
  for (int64_t i = 0; i < rows.count(); ++i) {
    const std::string_view row = rows.at(i);
    int64_t place = keys.count();
    for (int64_t low = 0, high = keys.count(); low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const int order = keys.at(middle).compare(row);
      if (order == 0) place = middle;
      if (order <= 0) low = middle + 1;
      if (order >= 0) high = middle;
    }
    reinterpret_cast<int64_t*>(y.data)[i] = place;
  }
}

constexpr std::string_view kBlanks = " \t\n\v\f\r";

std::string_view without_blanks(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// (strings, delimiter), and the most splits: the parts of each string, or for int64 their count. An empty
// delimiter stands for any run of blanks.
void split_strings(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  const bool counts = y.dtype == DType::i64;
  PaddedRows rows = rows_for(attrs, operands, 2, y, counts ? DType::i64 : DType::u8);
  PaddedRows delimiters(attrs, operands[1]);
  expect_call(attrs.integers.size() == 1 && delimiters.count() == 1 && (counts || !y.shape.empty()), attrs);
  const std::string_view delimiter = delimiters.at(0);
  const int64_t width = counts ? 1 : y.shape.back();
  const int64_t room = product(y.shape) / rows.count() / width;
  for (int64_t i = 0; i < rows.count(); ++i) {
    std::string_view rest = rows.at(i);
    int64_t count = 0;
    for (size_t end = 0; end != std::string_view::npos; ++count) {
      if (delimiter.empty()) rest = without_blanks(rest);
      if (delimiter.empty() && rest.empty()) break;
      end = delimiter.empty() ? rest.find_first_of(kBlanks) : rest.find(delimiter);
      if (count == attrs.integers[0]) end = std::string_view::npos;
      if (!counts && count < room) {
        rest.substr(0, end).copy(reinterpret_cast<char*>(y.data) + (i * room + count) * width, width);
      }
      if (end != std::string_view::npos) rest.remove_prefix(end + delimiter.size());
    }
    if (counts) reinterpret_cast<int64_t*>(y.data)[i] = count;
  }
}

// (strings, ascending characters, what each becomes as up to four bytes of UTF-8)
void map_characters(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  PaddedRows rows = rows_for(attrs, operands, 3, y, DType::u8);
  const std::span<const int32_t> from = elements_as<int32_t>(attrs, operands[1]);
  PaddedRows to(attrs, operands[2]);
  expect_call(to.count() == std::ssize(from), attrs);
  const int64_t width = product(y.shape) / rows.count();
  for (int64_t i = 0; i < rows.count(); ++i) {
    char* next = reinterpret_cast<char*>(y.data) + i * width;
    const char* const end = next + width;
    for (std::string_view rest = rows.at(i); !rest.empty();) {
      std::string_view written = rest;
      const int32_t character = take_character(rest);
      written.remove_suffix(rest.size());
      const auto found = std::ranges::lower_bound(from, character);
      if (found != from.end() && *found == character) written = to.at(found - from.begin());
      next += written.copy(next, end - next);
    }
  }
}

bool is_word_character(int32_t c) {
  return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
}

constexpr int32_t kNoCharacter = -2;

bool holds_between(MatchStep step, int32_t before, int32_t after) {
  switch (step) {
    case MatchStep::text_start: return before == kNoCharacter;
    case MatchStep::text_end: return after == kNoCharacter;
    case MatchStep::line_start: return before == kNoCharacter || before == '\n';
    case MatchStep::line_end: return after == kNoCharacter || after == '\n';
    default: return (is_word_character(before) != is_word_character(after)) == (step == MatchStep::word_edge);
  }
}

// Follows all ways through the steps at once, so a character costs at most one visit of each. `bounds` has
// the first character of each range, and the one after its last.
bool matches_whole(const ir::CallAttrs& attrs, std::span<const int32_t> steps,
                   std::span<const int32_t> bounds, std::string_view text) {
  const int64_t end = std::ssize(steps) / 3;
  std::array<uint16_t, kMostMatchSteps + 1> reached;
  std::array<bool, kMostMatchSteps + 1> is_reached;
  size_t count = 1;
  reached[0] = 0;
  const auto reach = [&](int64_t step) {
    expect_call(step >= 0 && step <= end, attrs);
    if (!std::exchange(is_reached[step], true)) reached[count++] = static_cast<uint16_t>(step);
  };
  SignalMeter meter;
  for (int32_t before = kNoCharacter;;) {
    meter.add(1 + end);
    const int32_t character = text.empty() ? kNoCharacter : take_character(text);
    std::fill_n(is_reached.begin(), end + 1, false);
    for (size_t i = 0; i < count; ++i) is_reached[reached[i]] = true;
    // The steps for the next character take the places of those that have been visited.
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      const int64_t here = reached[i];
      if (here == end) continue;
      const auto kind = static_cast<MatchStep>(steps[3 * here]);
      const int64_t first = steps[3 * here + 1];
      const int64_t second = steps[3 * here + 2];
      if (kind == MatchStep::fork) {
        reach(here + first);
        reach(here + second);
      } else if (kind == MatchStep::one_of) {
        expect_call(first >= 0 && first <= second && 2 * second <= std::ssize(bounds), attrs);
        const std::span<const int32_t> own = bounds.subspan(2 * first, 2 * (second - first));
        const bool is_inside = (std::ranges::upper_bound(own, character) - own.begin()) % 2 == 1;
        if (is_inside) reached[kept++] = static_cast<uint16_t>(here + 1);
      } else if (holds_between(kind, before, character)) {
        reach(here + 1);
      }
    }
    if (character == kNoCharacter) return is_reached[end];
    count = kept;
    before = character;
  }
}

// (strings, steps, bounds)
void match_strings(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  PaddedRows rows = rows_for(attrs, operands, 3, y, DType::boolean);
  const std::span<const int32_t> steps = elements_as<int32_t>(attrs, operands[1]);
  const std::span<const int32_t> bounds = elements_as<int32_t>(attrs, operands[2]);
  expect_call(std::ssize(steps) <= 3 * kMostMatchSteps, attrs);
  for (int64_t i = 0; i < rows.count(); ++i) {
    if (i % 16 == 0) check_signal();
    reinterpret_cast<bool*>(y.data)[i] = matches_whole(attrs, steps, bounds, rows.at(i));
  }
}

template <class Number>
bool parse_number(std::string_view text, std::byte* numbers, int64_t index) {
  Number& number = reinterpret_cast<Number*>(numbers)[index];
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view rest(stop, text.data() + text.size());
  // An integer drops a fraction.
  const bool is_fraction = std::is_integral_v<Number> && rest.starts_with('.') &&
                           rest.find_first_not_of("0123456789", 1) == std::string_view::npos;
  return error == std::errc() && (rest.empty() || is_fraction);
}

void parse_numbers(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_call(size_of(y.dtype) == 8, attrs);
  PaddedRows rows = rows_for(attrs, operands, 1, y, y.dtype);
  const auto parse = y.dtype == DType::f64   ? parse_number<double>
                     : y.dtype == DType::i64 ? parse_number<int64_t>
                                             : parse_number<uint64_t>;
  for (int64_t i = 0; i < rows.count(); ++i) {
    std::string_view text = without_blanks(rows.at(i));
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    if (parse(text, y.data, i)) continue;
    fail(ErrorCode::invalid_input, "the string ", in_quotes(rows.at(i).substr(0, 64)), " is no ", y.dtype);
  }
}

template <class Number>
void print_number(const std::byte* numbers, int64_t index, std::span<char> text) {
  const Number number = reinterpret_cast<const Number*>(numbers)[index];
  if (std::isfinite(number)) {
    std::to_chars(text.data(), text.data() + text.size(), number);
  } else {
    std::string_view(std::isnan(number) ? "NaN" : number > 0 ? "INF" : "-INF").copy(text.data(), text.size());
  }
}

void print_numbers(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_call(operands.size() == 1 && y.dtype == DType::u8, attrs);
  const ConstArray& x = operands[0];
  const int64_t count = product(x.shape);
  expect_call(count > 0 && (x.dtype == DType::f32 || size_of(x.dtype) == 8), attrs);
  const auto print = x.dtype == DType::f32   ? print_number<float>
                     : x.dtype == DType::f64 ? print_number<double>
                     : x.dtype == DType::i64 ? print_number<int64_t>
                                             : print_number<uint64_t>;
  const std::span text(reinterpret_cast<char*>(y.data), product(y.shape));
  std::ranges::fill(text, '\0');
  const size_t width = text.size() / count;
  SignalMeter meter;
  for (int64_t i = 0; i < count; ++i) {
    meter.add();
    print(x.data, i, text.subspan(i * width, width));
  }
}

constexpr Function kStringFunctions[] = {
    {"find_rows", find_rows},         {"map_characters", map_characters}, {"match_strings", match_strings},
    {"parse_numbers", parse_numbers}, {"print_numbers", print_numbers},   {"split_strings", split_strings},
};

}  // namespace

int32_t take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const size_t more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < more) return -1;
  int32_t character = lead & (0x3F >> more);
  for (const char byte : text.substr(0, more)) {
    if ((byte & 0xC0) != 0x80) return -1;
    character = character << 6 | (byte & 0x3F);
  }
  constexpr std::array kLeast = {0, 0x80, 0x800, 0x10000};
  if (character < kLeast[more] || character > 0x10FFFF) return -1;
  text.remove_prefix(more);
  return character;
}

std::span<const Function> string_functions() { return kStringFunctions; }

}  // namespace sprat::host
