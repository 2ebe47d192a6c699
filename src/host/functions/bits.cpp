// Functions of the bits of their operands, whatever the element type.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "host/functions/functions.h"

namespace sprat::host {
namespace {

int64_t byte_count(DType dtype, Sizes shape) { return product(shape) * size_of(dtype); }

void same_bits(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  const int64_t bytes = byte_count(y.dtype, y.shape);
  expect_call(operands.size() == 1 && byte_count(operands[0].dtype, operands[0].shape) == bytes, attrs);
  copy_checking_signal(operands[0].data, bytes, y.data);
}

// (a, b) of the result's size. Or and exclusive or follow from it by arithmetic.
void common_bits(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_call(operands.size() == 2, attrs);
  const int64_t bytes = byte_count(y.dtype, y.shape);
  for (const ConstArray& x : operands) expect_call(byte_count(x.dtype, x.shape) == bytes, attrs);
  std::transform(operands[0].data, operands[0].data + bytes, operands[1].data, y.data,
                 [](std::byte a, std::byte b) { return a & b; });
}

// The low and then the high half of each byte.
void nibbles(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  const int64_t count = byte_count(y.dtype, y.shape) / 2;
  expect_call(operands.size() == 1 &&
                  byte_count(operands[0].dtype, operands[0].shape) * 2 == byte_count(y.dtype, y.shape),
              attrs);
  SignalMeter meter;
  for (int64_t i = 0; i < count; ++i) {
    meter.add();
    y.data[2 * i] = operands[0].data[i] & std::byte{0xF};
    y.data[2 * i + 1] = operands[0].data[i] >> 4;
  }
}

constexpr Function kBitFunctions[] = {
    {"common_bits", common_bits},
    {"nibbles", nibbles},
    {"same_bits", same_bits},
};

}  // namespace

std::span<const Function> bit_functions() { return kBitFunctions; }

}  // namespace sprat::host
