#include "ir/scanner.h"

#include <algorithm>

namespace sprat::ir {
namespace {

bool starts_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_word(char c) { return starts_word(c) || (c >= '0' && c <= '9') || c == '.'; }

std::string_view leading_word(std::string_view text) {
  return text.substr(0, std::find_if_not(text.begin(), text.end(), continues_word) - text.begin());
}

}  // namespace

bool is_word(std::string_view text) {
  return !text.empty() && starts_word(text[0]) && leading_word(text) == text;
}

char Scanner::peek() {
  while (next_ < text_.size()) {
    const char c = text_[next_];
    if (c == ' ' || c == '\n' || c == '\t' || c == '\r') {
      ++next_;
    } else if (c == '/' && text_.substr(next_, 2) == "//") {
      next_ = std::min(text_.find('\n', next_), text_.size());
    } else {
      break;
    }
  }
  token_ = next_;
  return next_ < text_.size() ? text_[next_] : '\0';
}

bool Scanner::at_end() {
  peek();
  return next_ == text_.size();
}

bool Scanner::accept(char punctuation) {
  if (peek() != punctuation) return false;
  ++next_;
  return true;
}

void Scanner::expect(char punctuation) {
  if (!accept(punctuation)) unexpected(cat('`', punctuation, '`'));
}

std::string_view Scanner::peek_word() {
  peek();
  return leading_word(text_.substr(next_));
}

bool Scanner::accept(std::string_view keyword) {
  if (peek_word() != keyword) return false;
  next_ += keyword.size();
  return true;
}

void Scanner::expect(std::string_view keyword) {
  if (!accept(keyword)) unexpected(cat('`', keyword, '`'));
}

std::string_view Scanner::word(std::string_view wanted) {
  const std::string_view found = peek_word();
  if (found.empty()) unexpected(wanted);
  next_ += found.size();
  return found;
}

bool Scanner::at_assignment() {
  Scanner ahead = *this;
  return !ahead.peek_word().empty() && ahead.accept(ahead.peek_word()) && ahead.accept('=');
}

std::string Scanner::quoted() {
  if (!accept('"')) unexpected("a string in double quotes");
  std::string text;
  while (next_ < text_.size() && text_[next_] != '\n') {
    const char c = text_[next_++];
    if (c == '"') return text;
    if (c != '\\') {
      text += c;
      continue;
    }
    const std::string_view escape = text_.substr(next_, 3);
    unsigned char byte = 0;
    if (escape.starts_with('"') || escape.starts_with('\\')) {
      text += text_[next_++];
    } else if (escape.size() == 3 && escape[0] == 'x' &&
               std::from_chars(&escape[1], escape.data() + 3, byte, 16).ptr == escape.data() + 3) {
      text += static_cast<char>(byte);
      next_ += 3;
    } else {
      fail(ErrorCode::invalid_model,
           R"(a string has an unknown escape; use \", \\ or \x and two hex digits)");
    }
  }
  fail(ErrorCode::invalid_model, "a string has no closing quote on its line");
}

std::string Scanner::place() const {
  const std::string_view before = text_.substr(0, token_);
  const size_t line_start = before.rfind('\n') + 1;  // 0 on the first line.
  return cat("line ", std::count(before.begin(), before.end(), '\n') + 1, ", column ",
             token_ - line_start + 1);
}

void Scanner::unexpected(std::string_view wanted) const {
  constexpr size_t kMaxShown = 24;
  const std::string_view rest = text_.substr(token_, kMaxShown);
  const std::string_view found = rest.substr(0, rest.empty() ? 0 : 1 + leading_word(rest.substr(1)).size());
  fail(ErrorCode::invalid_model, "expected ", wanted, ", found ",
       found.empty() ? "the end" : in_quotes(found));
}

}  // namespace sprat::ir
