#include "onnx/file/tensor_loader.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "base/arithmetic.h"
#include "base/signal.h"

namespace sprat::onnx {
namespace {

namespace fs = std::filesystem;

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
};

// In the order of ONNX's numbers.
constexpr ElementType kElementTypes[] = {
    {"undefined"},
    {"float", DType::f32},
    {"uint8", DType::u8},
    {"int8", DType::i8},
    {"uint16", DType::u16},
    {"int16", DType::i16},
    {"int32", DType::i32},
    {"int64", DType::i64},
    {"string"},
    {"bool", DType::boolean},
    {"float16", DType::f16},
    {"double", DType::f64},
    {"uint32", DType::u32},
    {"uint64", DType::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::bf16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
    {"float6e2m3"},
    {"float6e3m2"},
};

struct TypedField {
  uint32_t number;
  WireType encoding;
};

TypedField typed_field_of(DType dtype) {
  switch (dtype) {
    case DType::f32: return {4, WireType::fixed32};
    case DType::f64: return {10, WireType::fixed64};
    case DType::i64: return {7, WireType::varint};
    case DType::u32:
    case DType::u64: return {11, WireType::varint};
    default: return {5, WireType::varint};  // The 16-bit floats are there as their bits.
  }
}

template <class Take>
void each_typed_element(const TensorProto& proto, DType dtype, Take take) {
  if (!proto.typed_data) return;
  const TypedField field = typed_field_of(dtype);
  SignalMeter meter;
  const auto metered = [&](uint64_t bits) {
    meter.add();
    take(bits);
  };
  for (WireReader in = *proto.typed_data; in.next();) {
    if (in.field() == field.number) in.each_number(field.encoding, metered);
  }
}

void check_size(const TensorProto& proto, DType dtype, int64_t needed, int64_t held, std::string_view unit) {
  if (held == needed) return;
  fail(ErrorCode::invalid_model, "it holds ", held, " ", unit, ", but ", dtype, "[", join(proto.dims),
       "] needs ", needed, "; export the model again");
}

ir::Tensor decode_typed(const TensorProto& proto, DType dtype) {
  // Counted first, so that a false shape cannot make it allocate.
  int64_t count = 0;
  each_typed_element(proto, dtype, [&](uint64_t) { ++count; });
  check_size(proto, dtype, product(proto.dims), count, "values");

  const int64_t width = size_of(dtype);
  Memory memory(count * width);
  std::byte* next = memory.data();
  each_typed_element(proto, dtype, [&](uint64_t bits) {
    if (dtype == DType::boolean) bits = bits != 0;
    std::memcpy(next, &bits, width);
    next += width;
  });
  return {dtype, proto.dims, std::move(memory)};
}

ir::Tensor with_proper_booleans(ir::Tensor tensor) {
  const auto is_proper = [](std::byte value) { return value <= std::byte{1}; };
  if (tensor.dtype() != DType::boolean || std::ranges::all_of(tensor.bytes(), is_proper)) return tensor;
  Memory memory(tensor.size());
  std::ranges::transform(tensor.bytes(), memory.data(),
                         [](std::byte value) { return std::min(value, std::byte{1}); });
  return {DType::boolean, tensor.shape(), std::move(memory)};
}

// The number of elements, of a shape whose bytes can be counted.
int64_t checked_count(const ir::Ints& dims, int64_t width) {
  if (std::ssize(dims) > ir::kMaxRank) {
    fail(ErrorCode::unsupported, "it has rank ", dims.size(), ", above the limit of ", ir::kMaxRank);
  }
  // Strides must not overflow either, even where another size is 0.
  int64_t extent = width;
  for (const int64_t size : dims) {
    if (size < 0) fail(ErrorCode::invalid_model, "its shape [", join(dims), "] has a negative size");
    extent = checked_multiply(extent, std::max<int64_t>(size, 1));
  }
  return product(dims);
}

ir::Tensor decode_strings(const TensorProto& proto, int64_t count) {
  std::vector<std::string_view> texts;
  for (WireReader in = proto.typed_data.value_or(WireReader("")); in.next();) {
    if (in.field() == 6) texts.push_back(in.bytes());
  }
  if (std::ssize(texts) != count) {
    fail(ErrorCode::invalid_model, "it holds ", texts.size(), " strings, but its shape [", join(proto.dims),
         "] needs ", count, "; export the model again");
  }
  return text_tensor(proto.dims, texts);
}

// A code starts every `stride` bits, and the first lies in the lowest.
ir::Tensor one_code_a_byte(const ir::Tensor& packed, int stride, const ir::Ints& dims, const Coding& coding) {
  const int sign = coding.kind == Coding::Kind::integer ? -coding.lowest() : 0;
  const int mask = (1 << coding.bits) - 1;
  Memory memory(product(dims));
  const std::byte* bytes = packed.bytes().data();
  SignalMeter meter;
  for (int64_t i = 0; i < memory.size(); ++i) {
    meter.add();
    const int64_t bit = i * stride;
    int window = std::to_integer<int>(bytes[bit / 8]);
    if (bit % 8 + stride > 8) window |= std::to_integer<int>(bytes[bit / 8 + 1]) << 8;
    const int code = window >> (bit % 8) & mask;
    memory.data()[i] = static_cast<std::byte>((code ^ sign) - sign);
  }
  packed.evict();
  return {coding.carrier(), dims, std::move(memory)};
}

// The row-major place of value number `index`, from its place or its coordinates.
int64_t place_of_value(const ir::Tensor& indices, int64_t index, const ir::Ints& dims) {
  const ir::Ints sizes = indices.shape().size() == 1 ? ir::Ints{product(dims)} : dims;
  int64_t place = 0;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const int64_t coordinate = indices.integer_at(index * std::ssize(sizes) + axis);
    if (coordinate < 0 || coordinate >= sizes[axis]) {
      fail(ErrorCode::invalid_model, "its index ", coordinate, " is out of range for a size of ",
           sizes[axis]);
    }
    place = place * sizes[axis] + coordinate;
  }
  return place;
}

int64_t parse_byte_count(const std::string& text, std::string_view key) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) {
    fail(ErrorCode::invalid_model, "the ", key, " of its external data is ", in_quotes(text),
         ", which is not a count of bytes");
  }
  return value;
}

bool lies_within(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

// The Hugging Face client spreads large files over a store that all the models of its cache share.
bool share_a_hub_cache(const fs::path& file, fs::path folder) {
  for (std::error_code ignored; folder.has_relative_path(); folder = folder.parent_path())
    if (fs::exists(folder / "blobs/.huggingface-shared-blobs", ignored)) return lies_within(file, folder);
  return false;
}

// A model must not make us read other files of the user's. Links may lead into the model's folder, or into
// the one where the model itself really lies: the Hugging Face cache links both to its `blobs`.
fs::path resolve_data_file(const std::string& model_path, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || location.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_model, "its external data has no valid location; export the model again");
  }
  const auto refuse = [&] {
    fail(ErrorCode::invalid_model, "its external data ", in_quotes(location),
         " lies outside the model's folder; keep the data beside the model");
  };
  if (relative.is_absolute() || *relative.begin() == "..") refuse();

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path, error).parent_path(), error);
  const fs::path real_folder = fs::canonical(model_path, error).parent_path();
  fs::path file = fs::canonical(folder / relative, error);
  if (error) {
    fail(ErrorCode::io, "cannot read its external data ", in_quotes(location), ": ", error.message(),
         "; that file must lie beside the model");
  }
  if (!lies_within(file, folder) && !lies_within(file, real_folder) && !share_a_hub_cache(file, folder))
    refuse();
  return file;
}

}  // namespace

std::shared_ptr<const Storage> map_data_file(const std::string& model_path, const std::string& location) {
  return map_file(resolve_data_file(model_path, location).string());
}

std::optional<DType> find_dtype(int64_t data_type) {
  if (data_type < 0 || data_type >= std::ssize(kElementTypes)) return std::nullopt;
  return kElementTypes[data_type].dtype;
}

int64_t data_type_of(DType dtype) {
  return std::ranges::find(kElementTypes, std::optional(dtype), &ElementType::dtype) -
         std::begin(kElementTypes);
}

DType dtype_from(int64_t data_type) {
  if (const std::optional<DType> dtype = find_dtype(data_type)) return *dtype;
  if (data_type <= 0) fail(ErrorCode::invalid_model, "it has no element type");
  const bool has_name = data_type < std::ssize(kElementTypes);
  fail(ErrorCode::unsupported, "the element type ",
       has_name ? std::string(kElementTypes[data_type].name) : cat("number ", data_type),
       find_coding(data_type) ? " is not supported here" : " is not supported",
       "; docs/types.md lists the types, and where each may stand");
}

ir::Tensor TensorLoader::load(const TensorProto& proto) {
  if (find_coding(proto.data_type)) dtype_from(proto.data_type);
  return load_codes(proto);
}

ir::Tensor TensorLoader::load_codes(const TensorProto& proto) {
  if (const auto found = loaded_.find(&proto); found != loaded_.end()) return found->second;
  try {
    const Coding* coding = find_coding(proto.data_type);
    ir::Tensor tensor = coding ? locate_coded(proto, *coding) : with_proper_booleans(locate(proto));
    if (proto.sparse_indices) tensor = fill_in(proto, tensor);
    return loaded_.emplace(&proto, std::move(tensor)).first->second;
  } catch (const Error& error) {
    throw error.within(proto.name.empty() ? "the tensor" : cat("tensor ", in_quotes(proto.name)));
  }
}

void TensorLoader::evict() const {
  source_.storage->evict(source_.storage->bytes());
  for (const auto& [location, file] : source_.data_files) file->evict(file->bytes());
}

ir::Tensor TensorLoader::locate(const TensorProto& proto) {
  const DType dtype = dtype_from(proto.data_type);
  const int64_t byte_count = checked_count(proto.dims, size_of(dtype)) * size_of(dtype);
  if (proto.external) return locate_external(proto, dtype, byte_count);

  const bool is_large = !proto.large_raw_data.empty();
  const auto raw = std::as_bytes(std::span(is_large ? proto.large_raw_data : proto.small_raw_data));
  if (raw.empty()) return decode_typed(proto, dtype);
  check_size(proto, dtype, byte_count, std::ssize(raw), "bytes");
  return is_large ? ir::Tensor(dtype, proto.dims, source_.storage, raw)
                  : ir::Tensor::copy_of(dtype, proto.dims, raw);
}

ir::Tensor TensorLoader::locate_coded(const TensorProto& proto, const Coding& coding) {
  const int64_t count = checked_count(proto.dims, 8);
  if (&coding == &kText) {
    ir::Tensor strings = decode_strings(proto, count);
    count_expanded(strings.size());
    return strings;
  }
  TensorProto bytes = proto;
  bytes.data_type = data_type_of(DType::u8);
  if (coding.bits == 8) return locate(bytes);
  // The typed field packs only codes that fill a byte evenly.
  const int stride = proto.typed_data && 8 % coding.bits != 0 ? 8 : coding.bits;
  bytes.dims = {(count * stride + 7) / 8};
  return one_code_a_byte(locate(bytes), stride, proto.dims, coding);
}

ir::Tensor TensorLoader::fill_in(const TensorProto& proto, const ir::Tensor& values) {
  const ir::Tensor indices = load(*proto.sparse_indices);
  const ir::Ints& dims = proto.dense_dims;
  const int64_t count = proto.dims.size() == 1 ? proto.dims[0] : -1;
  if (!is_integer(indices.dtype()) ||
      (indices.shape() != ir::Ints{count} && indices.shape() != ir::Ints{count, std::ssize(dims)})) {
    fail(ErrorCode::invalid_model, "its sparse indices are ", indices.type(),
         ", which does not fit values of [", join(proto.dims), "] in a shape of [", join(dims), "]");
  }
  ir::Ints shape = dims;
  int64_t width = size_of(values.dtype());
  if (proto.data_type == kText.data_type) width = shape.emplace_back(values.shape().back());
  const int64_t bytes = checked_count(dims, width) * width;
  count_expanded(bytes);
  Memory memory(bytes);
  std::fill_n(memory.data(), bytes, std::byte{0});
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::copy(values.bytes().subspan(i * width, width),
                      memory.data() + place_of_value(indices, i, dims) * width);
  }
  return {values.dtype(), std::move(shape), std::move(memory)};
}

void TensorLoader::count_expanded(int64_t bytes) {
  if (bytes > kMostExpandedBytes - expanded_bytes_) {
    fail(ErrorCode::unsupported, "the model's sparse tensors and padded strings pass the limit of ",
         kMostExpandedBytes, " bytes; save sparse ones dense");
  }
  expanded_bytes_ += bytes;
}

ir::Tensor TensorLoader::locate_external(const TensorProto& proto, DType dtype, int64_t byte_count) {
  const ExternalData& external = *proto.external;
  auto found = source_.data_files.find(external.location);
  if (found == source_.data_files.end() && source_.path.empty()) {
    fail(ErrorCode::invalid_argument, "its data is in the external file ", in_quotes(external.location),
         ", which a model given as bytes cannot reach; load the model by its path");
  }
  const int64_t offset = external.offset.empty() ? 0 : parse_byte_count(external.offset, "offset");
  if (!external.length.empty()) {
    check_size(proto, dtype, byte_count, parse_byte_count(external.length, "length"), "bytes");
  }

  if (found == source_.data_files.end()) {
    found =
        source_.data_files.emplace(external.location, map_data_file(source_.path, external.location)).first;
  }
  const std::span<const std::byte> file = found->second->bytes();
  if (offset > std::ssize(file) || byte_count > std::ssize(file) - offset) {
    const bool is_pointer = as_text(file).starts_with("version https://git-lfs");
    fail(ErrorCode::invalid_model, "its external data ", in_quotes(external.location),
         is_pointer ? " is a Git LFS pointer; run `git lfs pull`"
                    : cat(" is cut off: it has ", file.size(), " bytes, and the tensor needs ", byte_count,
                          " from offset ", offset, "; download or export it again"));
  }
  return {dtype, proto.dims, found->second, file.subspan(offset, byte_count)};
}

}  // namespace sprat::onnx
