// DequantizePacked: the block formats of GGUF files.
#include <algorithm>
#include <bit>
#include <cmath>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Tensor;
using ir::Value;

Tensor table_of(int size, float (*value_of)(int code)) {
  std::vector<float> values(size);
  for (int code = 0; code < size; ++code) values[code] = value_of(code);
  return Tensor::of({size}, values);
}

// Reads the fields of all blocks at once. Each comes as float32 [blocks, values].
class GgufBlocks {
 public:
  GgufBlocks(NodeContext& node, Value* bytes) : node_(node), bytes_(node, bytes) {}

  // `count` fields of `bits` each. Each `run` of bytes gives its lowest fields, then the next higher ones.
  Term fields(int start, int count, int bits, int run = 1) const {
    const int per_byte = 8 / bits;
    std::vector<int32_t> places(count);
    std::vector<uint8_t> units(count);
    for (int i = 0; i < count; ++i) {
      places[i] = start + i / (run * per_byte) * run + i % run;
      units[i] = 1 << (i / run % per_byte * bits);
    }
    const Term picked = bytes_.with(
        node_.add(Op::gather, {bytes_, node_.constant(Tensor::of({count}, places))}, ir::AxisAttrs{1}));
    if (bits == 8) return picked.cast(DType::f32);
    const Term shifted = picked / picked.with(node_.constant(Tensor::of({count}, units)));
    return shifted.map(Op::floor_mod, shifted.like(1 << bits)).cast(DType::f32);
  }

  Term signed_bytes(int start, int count) const {
    return bytes_.with(node_.slice(bytes_, 1, start, count)).cast(DType::i8).cast(DType::f32);
  }

  // A float16.
  Term half(int start) const {
    static const Tensor halves = table_of(1 << 16, [](int code) {
      return static_cast<float>(std::bit_cast<Float16>(static_cast<uint16_t>(code)));
    });
    return decoded(fields(start, 1, 8) + fields(start + 1, 1, 8) * 256, halves);
  }

  // A float32.
  Term single(int start) const {
    return bytes_.with(
        node_.call({"same_bits", DType::f32, {bytes_->shape()[0], 1}}, {node_.slice(bytes_, 1, start, 4)}));
  }

  Term decoded(Term codes, const Tensor& table) const {
    return codes.with(
        node_.add(Op::gather, {node_.constant(table), codes.cast(DType::i32)}, ir::AxisAttrs{0}));
  }

  // Each of a block's values, `times` in a row.
  Term each(Term values, int times) const {
    const ir::Shape shape = values->shape();
    Value* repeated = node_.broadcast(values.reshape({shape[0], shape[1], 1}), {shape[0], shape[1], times});
    return values.with(repeated).reshape({shape[0], shape[1] * times});
  }

  Term joined(Term first, Term second) const {
    return first.with(node_.add(Op::concat, {first, second}, ir::AxisAttrs{1}));
  }

 private:
  NodeContext& node_;
  Term bytes_;
};

Term five_bits(const GgufBlocks& b, int start) {
  return b.fields(start + 4, 32, 4, 16) + b.fields(start, 32, 1) * 16;
}

Term nonlinear_nibbles(const GgufBlocks& b, int start, int count) {
  return b.decoded(
      b.fields(start, count, 4, 16),
      Tensor::of<float>({16}, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}));
}

// Twice the values of float4_e2m1fn, with no negative zero.
Term doubled_float4(const GgufBlocks& b, Term codes) {
  return b.decoded(codes, Tensor::of<float>({16}, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}));
}

Term q2_k(const GgufBlocks& b) {
  const Term both = b.fields(0, 16, 8);
  const Term scales = both.map(Op::floor_mod, both.like(16));
  return b.each(b.half(80) * scales, 16) * b.fields(16, 256, 2, 32) -
         b.each(b.half(82) * (both / 16).map(Op::floor), 16);
}

Term q3_k(const GgufBlocks& b) {
  const Term scales = b.fields(96, 16, 4, 8) + b.fields(104, 16, 2, 4) * 16 - 32;
  return b.each(b.half(108) * scales, 16) * (b.fields(32, 256, 2, 32) + b.fields(0, 256, 1, 32) * 4 - 4);
}

// Of Q4_K and Q5_K. The eight scales and the eight offsets have six bits each.
Term scaled_by_sixes(const GgufBlocks& b, Term codes) {
  const auto sixes = [&](int start, Term low_nibbles) {
    const Term bytes = b.fields(start, 4, 8);
    return b.joined(bytes.map(Op::floor_mod, bytes.like(64)), low_nibbles + (bytes / 64).map(Op::floor) * 16);
  };
  const Term shared = b.fields(12, 4, 8);
  return b.each(b.half(0) * sixes(4, shared.map(Op::floor_mod, shared.like(16))), 32) * codes -
         b.each(b.half(2) * sixes(8, (shared / 16).map(Op::floor)), 32);
}

Term q6_k(const GgufBlocks& b) {
  return b.each(b.half(208) * b.signed_bytes(192, 16), 16) *
         (b.fields(0, 256, 4, 64) + b.fields(128, 256, 2, 32) * 16 - 32);
}

Term iq4_xs(const GgufBlocks& b) {
  const Term scales = b.fields(4, 8, 4) + b.fields(2, 8, 2) * 16 - 32;
  return b.each(b.half(0) * scales, 32) * nonlinear_nibbles(b, 8, 256);
}

Term mxfp4(const GgufBlocks& b) {
  const Tensor scales = table_of(256, [](int code) { return std::ldexp(1.0F, code - 128); });
  return b.decoded(b.fields(0, 1, 8), scales) * doubled_float4(b, b.fields(1, 32, 4, 16));
}

// Each scale is half of a float8_e4m3fn without its sign. The NaN stands for 0.
Term nvfp4(const GgufBlocks& b) {
  const Tensor scales = table_of(256, [](int code) {
    const int exponent = code >> 3 & 15;
    const auto significand = static_cast<float>((code & 7) + (exponent > 0 ? 8 : 0));
    return code == 127 ? 0 : std::ldexp(significand, std::max(exponent, 1) - 11);
  });
  return b.each(b.decoded(b.fields(0, 4, 8), scales), 16) * doubled_float4(b, b.fields(4, 64, 4, 8));
}

// A byte over 256 is a fraction whose ternary digits are the codes. Each run of bytes gives its first digits,
// then its second.
Term tq1_0(const GgufBlocks& b) {
  const auto digits = [&](int start, int run, int count) {
    std::optional<Term> all;
    for (Term rest = b.fields(start, run, 8); count > 0; --count) {
      const Term digit = (rest * 3 / 256).map(Op::floor);
      rest = rest * 3 - digit * 256;
      all = all ? b.joined(*all, digit) : digit;
    }
    return all.value();
  };
  return b.half(52) * (b.joined(b.joined(digits(0, 32, 5), digits(32, 16, 5)), digits(48, 4, 4)) - 1);
}

struct GgufFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Term (*decode)(const GgufBlocks& b);
};

constexpr GgufFormat kGgufFormats[] = {
    {"gguf:q1_0", 128, 18, [](const GgufBlocks& b) { return b.half(0) * (b.fields(2, 128, 1) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](const GgufBlocks& b) { return b.half(0) * (b.fields(2, 64, 2) - 1); }},
    {"gguf:q4_0", 32, 18, [](const GgufBlocks& b) { return b.half(0) * (b.fields(2, 32, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](const GgufBlocks& b) { return b.half(0) * b.fields(4, 32, 4, 16) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](const GgufBlocks& b) { return b.half(0) * (five_bits(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](const GgufBlocks& b) { return b.half(0) * five_bits(b, 4) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](const GgufBlocks& b) { return b.half(0) * b.signed_bytes(2, 32); }},
    {"gguf:q8_1", 32, 36, [](const GgufBlocks& b) { return b.half(0) * b.signed_bytes(4, 32); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](const GgufBlocks& b) { return scaled_by_sixes(b, b.fields(16, 256, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const GgufBlocks& b) {
       return scaled_by_sixes(b, b.fields(48, 256, 4, 32) + b.fields(16, 256, 1, 32) * 16);
     }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](const GgufBlocks& b) { return b.single(0) * b.signed_bytes(4, 256); }},
    {"gguf:iq4_nl", 32, 18, [](const GgufBlocks& b) { return b.half(0) * nonlinear_nibbles(b, 2, 32); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](const GgufBlocks& b) { return b.half(64) * (b.fields(0, 256, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

const GgufFormat& gguf_format(std::string_view name) {
  std::vector<std::string_view> names;
  for (const GgufFormat& format : kGgufFormats) {
    if (format.name == name) return format;
    names.push_back(format.name);
  }
  fail(ErrorCode::unsupported, "the format ", in_quotes(name),
       " is not supported; these are: ", join(names, ", "));
}

Value* dequantize_packed(NodeContext& node) {
  Value* x = node.input_of_rank(0, 1, 1);
  const GgufFormat& format = gguf_format(node.text("format"));
  const DType dtype = dtype_from(node.integer("output_dtype", data_type_of(DType::f32)));
  if (x->dtype() != DType::u8 || !is_float(dtype)) {
    fail(ErrorCode::invalid_model, "it turns uint8 into floats, not ", x->dtype(), " into ", dtype);
  }
  const ir::Ints sizes = node.integers("shape").value_or(ir::Ints());
  if (sizes.empty() || std::ranges::min(sizes) < 0 || sizes.back() % format.elements != 0) {
    fail(ErrorCode::invalid_model, "its shape is [", join(sizes),
         "], but must be sizes that end in a multiple of ", format.elements);
  }
  const ir::Dim blocks = ir::floor_div(ir::element_count(ir::to_shape(sizes)), format.elements);
  node.require(ir::Relation::equal, x->shape()[0], blocks * format.bytes,
               "its input has {} bytes, but the shape needs {}");
  return format.decode(GgufBlocks(node, node.reshape(x, {blocks, format.bytes})))
      .reshape(ir::to_shape(sizes))
      .cast(dtype);
}

constexpr Operator kGgufOperators[] = {{"DequantizePacked", 1, dequantize_packed}};

}  // namespace

Family gguf_operators() { return kGgufOperators; }

}  // namespace sprat::onnx
