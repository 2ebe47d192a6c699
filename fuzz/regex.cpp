// The first line is a pattern, and the rest a text. Any pattern is refused with an Error, or can be matched.
#include "onnx/operators/text/regex.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/error.h"
#include "host/evaluate.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sprat;
  const std::string_view all(reinterpret_cast<const char*>(data), size);
  const std::string_view pattern = all.substr(0, all.find('\n'));
  const std::string_view text = all.substr(std::min(pattern.size() + 1, size));
  std::vector<ir::Tensor> operands = {
      ir::Tensor::copy_of(DType::u8, {std::ssize(text)}, std::as_bytes(std::span(text)))};
  try {
    const onnx::Regex regex = onnx::compile_regex(pattern);
    operands.insert(operands.end(), {regex.steps, regex.bounds});
  } catch (const Error&) {
    return 0;
  }
  host::fold(ir::Op::call, ir::CallAttrs{"match_strings", DType::boolean}, operands, {DType::boolean});
  return 0;
}
