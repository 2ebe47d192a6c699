#include "onnx/operators/text/letter_case.h"

#include <clocale>
#include <cwctype>
#include <memory>

#include "base/error.h"

namespace sprat::onnx {
namespace {

// No later plane of Unicode has letters with a case.
constexpr wint_t kEndOfCasedLetters = 0x20000;

CaseMap read_case_map(wint_t (*convert)(wint_t, locale_t)) {
  std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> locale(nullptr, freelocale);
  for (const char* name : {"C.UTF-8", "en_US.UTF-8"}) {
    if (!locale) locale.reset(newlocale(LC_CTYPE_MASK, name, nullptr));
  }
  if (!locale) {
    fail(ErrorCode::unsupported, "it needs the case of letters, and this system lacks the locale C.UTF-8; ",
         "install that");
  }
  CaseMap map;
  for (wint_t character = 0; character < kEndOfCasedLetters; ++character) {
    const wint_t other = convert(character, locale.get());
    if (other == character) continue;
    map.from.push_back(static_cast<int32_t>(character));
    map.to.push_back(static_cast<int32_t>(other));
  }
  return map;
}

}  // namespace

const CaseMap& to_lower_case() {
  static const CaseMap map = read_case_map(towlower_l);
  return map;
}

const CaseMap& to_upper_case() {
  static const CaseMap map = read_case_map(towupper_l);
  return map;
}

}  // namespace sprat::onnx
