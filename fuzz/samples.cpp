// Any bytes in a self-test's section give an Error, or a verdict. fuzz_binary cannot reach them, since they
// are read only if their checksum is right.
#include <cstddef>
#include <cstdint>

#include "compiler/compile.h"
#include "devices/named_backends.h"
#include "format/self_test.h"
#include "ir/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sprat;
  ThreadPool pool(1);
  static const auto cpu = devices::backend_named("cpu");
  static const auto program = compiler::compile(
      ir::parse("graph (%x: float32[s0,2], %n: int64[2]) { %y = neg(%x) %m = neg(%n) return %y, %m }"), *cpu,
      pool);
  try {
    const auto samples = format::read_samples(std::as_bytes(std::span(data, size)), program->spec().methods);
    format::check_samples(*program, pool, samples, "");
  } catch (const Error&) {
    // That is one of the two right answers.
  }
  return 0;
}
