// Between floats and bytes. Every instruction set gives the bits of the plain loops.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"
#include "backends/cpu/kernels/generic/narrow_vector.h"
#include "backends/cpu/kernels/narrow_block.h"

namespace sprat::cpu {
namespace {

// Rounds steps, adds the zero point and saturates. NaN gives the lowest byte.
struct ByteRounding {
  ByteRounding(bool is_signed, int32_t zero_point)
      : low(splat(static_cast<float>((is_signed ? -128 : 0) - zero_point))),
        high(low + 255),
        zero(splat_bits(zero_point)) {}

  Vec whole(Vec steps) const { return smaller(high, larger(steps, low)) + kRounder - kRounder; }
  // The zero point is added after the rounding, whose ties an odd one would turn.
  Bits operator()(Vec steps) const { return bits_of(smaller(high, larger(steps, low)) + kRounder) + zero; }

  Vec low;
  Vec high;
  Bits zero;
};

[[gnu::flatten]] inline void quantize(const float* x, int64_t count, ByteScale scale, uint8_t* y) {
  const ByteRounding rounded(scale.is_signed, scale.zero_point);
  if (scale.step == 1) {
    each_vector(count, [&](int64_t i, auto n) { store_bytes(y + i, rounded(load(x + i, n)), n); });
  } else {
    each_vector(count,
                [&](int64_t i, auto n) { store_bytes(y + i, rounded(load(x + i, n) / scale.step), n); });
  }
}

[[gnu::flatten]] inline void dequantize(const uint8_t* x, int64_t count, ByteScale scale, float* y) {
  if (scale.is_signed) {
    const uint32_t zero = scale.zero_point + 128;
    each_vector(count, [&](int64_t i, auto n) {
      store(y + i, to_floats((load_bytes(x + i, n) ^ 0x80) - zero) * scale.step, n);
    });
  } else {
    const uint32_t zero = scale.zero_point;
    each_vector(count, [&](int64_t i, auto n) {
      store(y + i, to_floats(load_bytes(x + i, n) - zero) * scale.step, n);
    });
  }
}

[[gnu::flatten]] inline void find_range(const float* x, int64_t count, float* range) {
  // As integers, floats of one sign are in the order of their size, with NaN last. Read as signed, the
  // largest is the highest positive float; read as unsigned, it is the lowest negative one.
  Ints high = {};
  Bits low = splat_bits(kSignBit);
  each_vector(count, [&](int64_t i, auto n) {
    const Bits bits = bits_of(load(x + i, n));
    high = reinterpret_cast<Ints>(bits) > high ? reinterpret_cast<Ints>(bits) : high;
    low = bits > low ? bits : low;
  });
  range[0] = across_lanes(from_bits(low), min)[0] + 0.0F;
  range[1] = across_lanes(reinterpret_cast<Vec>(high), max)[0];
}

[[gnu::flatten]] inline void add_bytes(const ByteSum& arguments) {
  const ByteSum job = arguments;  // A copy, which no store can change.
  const ByteRounding rounded(job.result.is_signed, job.result.zero_point);
  const auto value = [](const uint8_t* x, auto n, ByteScale scale) {
    const uint32_t flip = scale.is_signed ? 0x80 : 0;
    return to_floats((load_bytes(x, n) ^ flip) - (scale.zero_point + flip)) * scale.step;
  };
  const auto with = [&](auto activate) {
    each_vector(job.count, [&](int64_t i, auto n) {
      const Vec sum = value(job.a + i, n, job.a_scale) + value(job.b + i, n, job.b_scale);
      store_bytes(job.output + i, rounded(activate(sum) / job.result.step), n);
    });
  };
  if (job.low == -kInfinity && job.high == kInfinity) return with([](Vec x) { return x; });
  with([&](Vec x) { return clamp(x, splat(job.low), splat(job.high)); });
}

// The usual case in one pass: a clamp and the saturation are one pair of bounds.
template <bool Integers, bool Dequantizes>
[[gnu::flatten]] void finish_as_bytes(Rows sums, const Finishing& arguments) {
  const Finishing how = arguments;  // A copy, which no store can change.
  constexpr int64_t kSize = Dequantizes ? sizeof(float) : 1;
  ByteRounding rounded(how.bytes.is_signed, how.bytes.zero_point);
  const Bounds bounds = bounds_of(how.epilogue);
  const Vec low = clamp(smaller(bounds.low, bounds.high), rounded.low, rounded.high);
  rounded.high = clamp(bounds.high, rounded.low, rounded.high);
  rounded.low = low;
  each_vector(sums.length, [&](int64_t i, auto n) {
    const Vec scale = how.scale_step == 0 ? splat(*how.scales) : load(how.scales + i, n);
    const Vec bias = how.bias != nullptr ? load(how.bias + i, n) : Vec{};
    const float* from = sums.data + i;
    std::byte* to = how.output + i * kSize;
    for (int64_t row = 0; row < sums.count; ++row, from += sums.stride, to += how.output_stride * kSize) {
      const Vec steps = (Integers ? to_floats(bits_of(load(from, n))) : load(from, n)) * scale + bias;
      Dequantizes ? store(to, rounded.whole(steps) * how.second_step, n) : store_bytes(to, rounded(steps), n);
    }
  });
}

template <bool Integers>
[[gnu::flatten]] void scale_sums(Rows sums, const Finishing& how, Rows result) {
  each_vector(sums.length, [&](int64_t i, auto n) {
    const Vec scale = how.scale_step == 0 ? splat(*how.scales) : load(how.scales + i, n);
    const Vec bias = how.bias != nullptr ? load(how.bias + i, n) : splat(-0.0F);
    for (int64_t row = 0; row < sums.count; ++row) {
      const Vec sum = load(sums.data + row * sums.stride + i, n);
      store(result.data + row * result.stride + i, (Integers ? to_floats(bits_of(sum)) : sum) * scale + bias,
            n);
    }
  });
}

/// `sums` are int32 or floats, and are overwritten.
template <bool Integers>
[[gnu::noinline]] void finish_sums(Rows sums, const Finishing& how) {
  const Epilogue& epilogue = how.epilogue;
  if (how.type >= Output::bytes && how.bytes.step == 1 && epilogue.residual == nullptr &&
      fits_registers(epilogue))
    return how.type == Output::bytes ? finish_as_bytes<Integers, false>(sums, how)
                                     : finish_as_bytes<Integers, true>(sums, how);
  const Rows output = {reinterpret_cast<float*>(how.output), how.output_stride, sums.count, sums.length};
  if (how.type == Output::sums) {
    for (int64_t row = 0; row < sums.count; ++row)
      __builtin_memcpy(output.data + row * output.stride, sums.data + row * sums.stride,
                       sums.length * sizeof(float));
    return;
  }
  const Rows floats = how.type == Output::floats ? output : sums;
  scale_sums<Integers>(sums, how, floats);
  if (has_work(epilogue)) finish(floats, epilogue);
  for (int64_t row = 0; how.type != Output::floats && row < sums.count; ++row) {
    float* x = sums.data + row * sums.stride;
    // Bytes that are dequantised at once take the place of the floats that were read already.
    uint8_t* bytes = how.type == Output::bytes
                         ? reinterpret_cast<uint8_t*>(how.output) + row * how.output_stride
                         : reinterpret_cast<uint8_t*>(x);
    quantize(x, sums.length, how.bytes, bytes);
    if (how.type == Output::dequantized_bytes)
      dequantize(bytes, sums.length, {how.second_step, how.bytes.zero_point, how.bytes.is_signed},
                 output.data + row * output.stride);
  }
}

/// For the part of the result that starts at this row and column.
inline Finishing moved(Finishing how, int64_t row, int64_t column) {
  if (how.scales != nullptr) how.scales += column * how.scale_step;
  if (how.bias != nullptr) how.bias += column;
  if (how.epilogue.residual != nullptr) how.epilogue.residual += row * how.epilogue.residual_stride + column;
  how.output += (row * how.output_stride + column) * (how.type == Output::bytes ? 1 : 4);
  return how;
}

inline void finish_floats(float* sums, int64_t rows, int64_t columns, const Finishing& how) {
  // Few enough at a time that the walk down the columns stays in the first cache.
  constexpr int64_t kRowsAtOnce = 14;
  for (int64_t row = 0; row < rows; row += kRowsAtOnce)
    finish_sums<false>({sums + row * columns, columns, at_most(kRowsAtOnce, rows - row), columns},
                       moved(how, row, 0));
}

}  // namespace
}  // namespace sprat::cpu
