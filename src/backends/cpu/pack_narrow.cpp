#include "backends/cpu/pack_narrow.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/narrow_block.h"
#include "backends/cpu/parallel.h"
#include "base/arithmetic.h"
#include "base/half.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

template <class T>
T element_of(const std::byte* elements, int64_t index) {
  T value;
  std::memcpy(&value, elements + index * sizeof(T), sizeof(T));
  return value;
}

// From eight in their order to the first four in the low halves of the bytes.
void reorder_nibbles(std::byte* words, int64_t count) {
  const auto spread = [](uint32_t four) {
    four = (four | four << 8) & 0x00FF00FF;
    return (four | four << 4) & 0x0F0F0F0F;
  };
  for (int64_t i = 0; i < count; ++i) {
    const auto word = element_of<uint32_t>(words, i);
    const uint32_t reordered = spread(word & 0xFFFF) | spread(word >> 16) << 4;
    std::memcpy(words + 4 * i, &reordered, sizeof(reordered));
  }
}

template <class T, class Test>
bool holds_for_all(const ir::Tensor& source, Test test) {
  constexpr int64_t kStretch = 4096;
  const std::byte* elements = source.bytes().data();
  const int64_t count = source.size();
  for (int64_t first = 0; first < count; first += kStretch) {
    if (first % (256 * kStretch) == 0) check_signal();
    int misfits = 0;
    for (int64_t i = first; i < std::min(count, first + kStretch); ++i)
      misfits |= test(element_of<T>(elements, i)) ? 0 : 1;
    if (misfits != 0) return false;
  }
  return true;
}

// Packs one panel, a stretch of the depth at a time. `Code` is the type of an element on its way.
template <class From, class Code, class Encode>
class PanelPacker {
 public:
  static constexpr int64_t kStretch = 512;

  PanelPacker(const KernelSet& kernels, const ir::Tensor& source, WeightLayout layout, Encode encode)
      : kernels_(kernels),
        elements_(source.bytes().data()),
        layout_(layout),
        sizes_(source_sizes(source.shape())),
        is_matrix_(source.shape().size() == 2),
        depth_(sizes_.channels * sizes_.taps),
        members_(members_of(layout)),
        encode_(encode) {}

  void pack(int64_t index, std::byte* panel) const {
    const int64_t panels = divide_up(sizes_.filters, kPanel);
    const int64_t filter = index / panels * sizes_.filters + index % panels * kPanel;
    const int64_t count = std::min(kPanel, sizes_.filters - index % panels * kPanel);
    const int64_t padded = round_up(depth_, layout_ == WeightLayout::bytes ? kDepthUnit : members_);
    int32_t sums[kPanel] = {};
    for (int64_t first = 0; first < padded; first += kStretch) {
      if (first % (64 * kStretch) == 0 && signal_is_due()) return;
      const int64_t length = std::min(kStretch, padded - first);
      const int64_t present = std::min(length, depth_ - first);
      Code codes[kPanel * kStretch];
      if (count < kPanel || present < length) std::fill_n(codes, kPanel * kStretch, 0);
      is_matrix_ ? read_rows(filter, count, first, present, codes)
                 : read_filters(filter, count, first, present, codes);
      if (layout_ == WeightLayout::bytes) add_to_sums(codes, length, sums);
      std::byte* end = is_matrix_ ? write_rows(codes, length, panel) : write_filters(codes, length, panel);
      if (layout_ == WeightLayout::packed_nibbles) reorder_nibbles(panel, (end - panel) / 4);
      panel = end;
    }
    if (layout_ == WeightLayout::bytes) std::memcpy(panel, sums, sizeof(sums));
  }

 private:
  // To [depth][kPanel].
  void read_rows(int64_t filter, int64_t count, int64_t first, int64_t length, Code* __restrict codes) const {
    for (int64_t k = 0; k < length; ++k) {
      const std::byte* row = elements_ + ((first + k) * sizes_.filters + filter) * sizeof(From);
      const auto read = [&](int64_t columns) {
#pragma GCC unroll 1
        for (int64_t i = 0; i < columns; ++i) codes[k * kPanel + i] = encode_(element_of<From>(row, i));
      };
      count == kPanel ? read(kPanel) : read(count);
    }
  }

  // To [kPanel][kStretch], in the order of tap and then channel.
  void read_filters(int64_t filter, int64_t count, int64_t first, int64_t length,
                    Code* __restrict codes) const {
    const int64_t taps = sizes_.taps;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t done = 0; done < length;) {
        const int64_t channel = (first + done) % sizes_.channels;
        const int64_t run = std::min(length - done, sizes_.channels - channel);
        const std::byte* from =
            elements_ +
            ((filter + i) * depth_ + channel * taps + (first + done) / sizes_.channels) * sizeof(From);
        Code* to = codes + i * kStretch + done;
        const auto read = [&](int64_t step) {
          for (int64_t k = 0; k < run; ++k) to[k] = encode_(element_of<From>(from, k * step));
        };
        taps == 1 ? read(1) : read(taps);
        done += run;
      }
    }
  }

  void add_to_sums(const Code* codes, int64_t length, int32_t* sums) const {
    int32_t added[kPanel] = {};
    if (is_matrix_) {
      for (int64_t k = 0; k < length; ++k) {
#pragma GCC unroll 1
        for (int64_t i = 0; i < kPanel; ++i) added[i] += static_cast<int8_t>(codes[k * kPanel + i]);
      }
    } else {
      for (int64_t i = 0; i < kPanel; ++i) {
        for (int64_t k = 0; k < length; ++k) added[i] += static_cast<int8_t>(codes[i * kStretch + k]);
      }
    }
    for (int64_t i = 0; i < kPanel; ++i)
      sums[i] = static_cast<int32_t>(static_cast<uint32_t>(sums[i]) + added[i]);
  }

  std::byte* write_rows(Code* codes, int64_t length, std::byte* lines) const {
    if (members_ == 1)
      return std::copy_n(reinterpret_cast<const std::byte*>(codes), length * kPanel * sizeof(Code), lines);
    constexpr int64_t kInWord = sizeof(uint32_t) / sizeof(Code);
    for (int64_t k = 0; k < length; k += members_, lines += kLineBytes) {
      Code* rows = codes + k * kPanel;
      for (int64_t i = 0; members_ > kInWord && i < kInWord * kPanel; ++i)
        rows[i] |= rows[i + kInWord * kPanel] << 4;
      Code line[kPanel][kInWord];
      for (int64_t i = 0; i < kPanel; ++i) {
        for (int64_t member = 0; member < kInWord; ++member) line[i][member] = rows[member * kPanel + i];
      }
      std::memcpy(lines, line, kLineBytes);
    }
    return lines;
  }

  std::byte* write_filters(Code* codes, int64_t length, std::byte* lines) const {
    if (members_ == 1) {
      for (int64_t i = 0; i < length * kPanel; ++i)
        std::memcpy(lines + i * sizeof(Code), codes + i % kPanel * kStretch + i / kPanel, sizeof(Code));
      return lines + length * kPanel * sizeof(Code);
    }
    constexpr int64_t kStride = kStretch * sizeof(Code) / sizeof(uint32_t);
    const int64_t words = length / members_;
    if (layout_ != WeightLayout::nibbles) {
      kernels_.transpose(codes, kStride, kPanel, words, lines, kPanel);
    } else {
      uint32_t joined[kPanel * kStride / 2];
      const auto* bytes = reinterpret_cast<const std::byte*>(codes);
      for (int64_t i = 0; i < kPanel * kStride / 2; i += kStride / 2) {
        for (int64_t k = i; k < i + words; ++k)
          joined[k] = element_of<uint32_t>(bytes, 2 * k) | element_of<uint32_t>(bytes, 2 * k + 1) << 4;
      }
      kernels_.transpose(joined, kStride / 2, kPanel, words, lines, kPanel);
    }
    return lines + words * kLineBytes;
  }

  const KernelSet& kernels_;
  const std::byte* elements_;
  WeightLayout layout_;
  FilterSizes sizes_;
  bool is_matrix_;
  int64_t depth_;
  int64_t members_;
  Encode encode_;
};

}  // namespace

bool fits_exactly(const ir::Tensor& source, WeightLayout layout) {
  if (layout == WeightLayout::nibbles) {
    const uint8_t shift = source.dtype() == DType::i8 ? 8 : 0;
    return holds_for_all<uint8_t>(source, [=](uint8_t x) { return static_cast<uint8_t>(x + shift) < 16; });
  }
  if (layout == WeightLayout::halves)
    return holds_for_all<uint32_t>(source, [](uint32_t x) { return is_exact_half(x); });
  return holds_for_all<uint32_t>(source, [](uint32_t x) { return (x & 0xFFFF) == 0; });
}

void pack_narrow(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, WeightLayout layout,
                 std::byte* packed) {
  const FilterSizes sizes = source_sizes(source.shape());
  const int64_t bytes = narrow_panel_bytes(layout, sizes.channels * sizes.taps);
  const auto with = [&]<class From>(From /*type*/, auto encode) {
    const PanelPacker<From, decltype(encode(From{})), decltype(encode)> packer(kernels, source, layout,
                                                                               encode);
    for_ranges(pool, sizes.groups * divide_up(sizes.filters, kPanel), bytes, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) packer.pack(index, packed + index * bytes);
    });
  };
  const DType dtype = source.dtype();
  if (dtype == DType::f32) {
    if (layout == WeightLayout::halves) return with(uint32_t{}, [](uint32_t x) { return half_bits(x); });
    return with(uint32_t{}, [](uint32_t x) { return bfloat_bits(x); });
  }
  if (size_of(dtype) == 2) return with(uint16_t{}, [](uint16_t x) { return x; });
  const uint8_t shift = layout == WeightLayout::bytes && dtype == DType::u8     ? 128
                        : layout == WeightLayout::nibbles && dtype == DType::i8 ? 8
                                                                                : 0;
  with(uint8_t{}, [shift](uint8_t x) { return static_cast<uint8_t>(x + shift); });
}

}  // namespace sprat::cpu
