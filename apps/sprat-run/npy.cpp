#include "npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/arithmetic.h"

namespace sprat::runner {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
// NumPy pads the header to a multiple of this.
constexpr int64_t kHeaderAlignment = 64;

struct NpyType {
  std::string_view code;
  sprat_dtype dtype;
  int64_t width() const { return code[1] - '0'; }
};

// NumPy has no bfloat16, and saves that of ml_dtypes as two raw bytes.
constexpr std::array<NpyType, 13> kNpyTypes = {{{"f4", SPRAT_FLOAT32},
                                                {"f8", SPRAT_FLOAT64},
                                                {"f2", SPRAT_FLOAT16},
                                                {"V2", SPRAT_BFLOAT16},
                                                {"i1", SPRAT_INT8},
                                                {"i2", SPRAT_INT16},
                                                {"i4", SPRAT_INT32},
                                                {"i8", SPRAT_INT64},
                                                {"u1", SPRAT_UINT8},
                                                {"u2", SPRAT_UINT16},
                                                {"u4", SPRAT_UINT32},
                                                {"u8", SPRAT_UINT64},
                                                {"b1", SPRAT_BOOL}}};

template <class... Parts>
[[noreturn]] void refuse_npy(const Parts&... message) {
  fail(ErrorCode::invalid_input, message...);
}

struct NpyLayout {
  NpyType type;
  bool is_big_endian = false;
  bool is_column_major = false;
  std::vector<int64_t> shape;
};

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

  NpyLayout parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    each_item("{", "}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr" && !descr) {
        if (accept("[")) refuse_npy("it holds records; save one field as an array of its own");
        descr = quoted();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape" && !shape) {
        shape.emplace();
        each_item("(", ")", [&] { shape->push_back(size()); });
      } else {
        refuse_header();
      }
    });
    skip_spaces();
    if (!descr || !fortran_order || !shape || !rest_.empty()) refuse_header();
    if (shape->size() > SPRAT_MAX_RANK) refuse_npy("its rank is ", shape->size(), ", which no model takes");
    return {type_named(*descr), descr->starts_with('>'), *fortran_order, std::move(*shape)};
  }

 private:
  [[noreturn]] static void refuse_header() {
    refuse_npy("its header is damaged; save it again with numpy.save");
  }

  static NpyType type_named(std::string_view descr) {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* type = std::ranges::find(kNpyTypes, code, &NpyType::code);
    if (type != kNpyTypes.end()) return *type;
    refuse_npy("its element type is ", in_quotes(descr), "; convert it to floats, integers or bools");
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_header();
  }

  template <class Read>
  void each_item(std::string_view open, std::string_view close, const Read& read) {
    expect(open);
    while (!accept(close)) {
      read();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view quoted() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  int64_t size() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) refuse_header();
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers.
    return value;
  }

  std::string_view rest_;
};

// Leaves the elements in `rest`.
std::string_view take_header(std::string_view& rest) {
  const auto take = [&](size_t count) {
    if (rest.size() < count) refuse_npy("it ends within its header; save or copy it again");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  if (rest.starts_with("PK"))
    refuse_npy("it is a zip archive, such as an .npz; unzip it, and name an .npy inside");
  if (!rest.starts_with(kMagic)) refuse_npy("it is not an .npy file; write one with numpy.save");
  take(kMagic.size());
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3)
    refuse_npy("its format is version ", version, "; save it as version 1, 2 or 3");
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(length);
}

void copy_column_major(std::string_view from, const NpyLayout& layout, const Memory& to) {
  const std::vector<int64_t>& shape = layout.shape;
  const int64_t width = layout.type.width();
  std::vector<int64_t> strides(shape.size(), width);
  for (size_t axis = 1; axis < shape.size(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];
  for (int64_t element = 0; element < to.size() / width; ++element) {
    int64_t offset = 0;
    int64_t index = element;
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
      offset += index % shape[axis] * strides[axis];
    std::memcpy(to.data() + element * width, &from[offset], width);
  }
}

}  // namespace

Array read_npy(std::span<const std::byte> file) {
  std::string_view rest(reinterpret_cast<const char*>(file.data()), file.size());
  const NpyLayout layout = NpyHeaderParser(take_header(rest)).parse();
  const int64_t width = layout.type.width();
  const int64_t bytes = checked_multiply(product(layout.shape), width);
  if (bytes != std::ssize(rest)) {
    refuse_npy("its shape [", join(layout.shape), "] takes ", bytes, " bytes, but it has ", rest.size(),
               "; save or copy it again");
  }

  Array array = {layout.type.dtype, layout.shape, Memory(bytes)};
  if (bytes == 0) return array;
  std::byte* elements = array.elements.data();
  if (layout.is_column_major) {
    copy_column_major(rest, layout, array.elements);
  } else {
    std::memcpy(elements, rest.data(), rest.size());
  }
  for (int64_t at = 0; layout.is_big_endian && at < bytes; at += width) {
    std::reverse(elements + at, elements + at + width);
  }
  return array;
}

std::string npy_header(sprat_dtype dtype, std::span<const int64_t> shape) {
  const auto* type = std::ranges::find(kNpyTypes, dtype, &NpyType::dtype);
  ensure(type != kNpyTypes.end(), "an element type has no code in .npy files");
  std::string text =
      cat("{'descr': '", type->width() == 1 ? '|' : '<', type->code, "', 'fortran_order': False, 'shape': (",
          join(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  const std::string start = cat(kMagic, '\1', '\0');
  const int64_t before_text = std::ssize(start) + 2;
  const int64_t length = round_up(before_text + std::ssize(text) + 1, kHeaderAlignment) - before_text;
  text.resize(length - 1, ' ');
  return cat(start, static_cast<char>(length & 0xff), static_cast<char>(length >> 8), text, '\n');
}

}  // namespace sprat::runner
