#include "backend/configuration.h"

#include <charconv>

namespace sprat::backend {
namespace {

std::vector<std::string> fields_of(std::string_view text, char separator) {
  std::vector<std::string> fields(1);
  for (const char c : text) {
    if (c == separator) {
      fields.emplace_back();
    } else {
      fields.back() += c;
    }
  }
  return fields;
}

}  // namespace

Configuration::Configuration(std::string_view text) : text_(text) {
  const std::vector<std::string> fields = fields_of(text, ':');
  backend_ = fields[0];
  for (size_t i = 1; i < fields.size(); ++i) {
    const size_t equals = fields[i].find('=');
    const std::string option = fields[i].substr(0, equals);
    const std::string value = equals == std::string::npos ? "true" : fields[i].substr(equals + 1);
    if (option.empty() || value.empty()) refuse("write each option as :NAME=VALUE");
    if (!options_.emplace(option, value).second) refuse(cat(in_quotes(option), " is given twice"));
  }
}

std::optional<std::string> Configuration::take_text(const std::string& option) {
  known_.push_back(option);
  auto entry = options_.extract(option);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

std::vector<std::string> Configuration::take_list(const std::string& option) {
  const std::optional<std::string> text = take_text(option);
  return text ? fields_of(*text, '+') : std::vector<std::string>();
}

int64_t Configuration::take_integer(const std::string& option, int64_t otherwise, int64_t least,
                                    int64_t most) {
  const std::optional<std::string> text = take_text(option);
  if (!text) return otherwise;
  int64_t value = 0;
  const char* end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    refuse(cat(option, " must be a whole number from ", least, " to ", most));
  }
  return value;
}

bool Configuration::take_flag(const std::string& option) {
  const std::string text = take_text(option).value_or("false");
  if (text != "true" && text != "false") refuse(cat(option, " must be true or false"));
  return text == "true";
}

void Configuration::check_all_taken() const {
  if (options_.empty()) return;
  refuse(cat("there is no option ", in_quotes(options_.begin()->first), "; it has ",
             known_.empty() ? "none" : join(known_, ", ")));
}

void Configuration::refuse(std::string_view cause) const {
  fail(ErrorCode::invalid_argument, "back end ", in_quotes(text_), ": ", cause);
}

}  // namespace sprat::backend
