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
  if (!lies_within(file, folder) && !lies_within(file, real_folder)) refuse();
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
       " is not supported; sprat has booleans, integers of 8 to 64 bits and floats of 16 to 64 bits");
}

ir::Tensor TensorLoader::load(const TensorProto& proto) {
  if (const auto found = loaded_.find(&proto); found != loaded_.end()) return found->second;
  try {
    return loaded_.emplace(&proto, with_proper_booleans(locate(proto))).first->second;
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
  if (std::ssize(proto.dims) > ir::kMaxRank) {
    fail(ErrorCode::unsupported, "it has rank ", proto.dims.size(), ", above the limit of ", ir::kMaxRank);
  }
  // Strides must not overflow either, even where another size is 0.
  int64_t extent = size_of(dtype);
  for (const int64_t size : proto.dims) {
    if (size < 0) fail(ErrorCode::invalid_model, "its shape [", join(proto.dims), "] has a negative size");
    extent = checked_multiply(extent, std::max<int64_t>(size, 1));
  }
  const int64_t byte_count = product(proto.dims) * size_of(dtype);
  if (proto.external) return locate_external(proto, dtype, byte_count);

  const bool is_large = !proto.large_raw_data.empty();
  const auto raw = std::as_bytes(std::span(is_large ? proto.large_raw_data : proto.small_raw_data));
  if (raw.empty()) return decode_typed(proto, dtype);
  check_size(proto, dtype, byte_count, std::ssize(raw), "bytes");
  return is_large ? ir::Tensor(dtype, proto.dims, source_.storage, raw)
                  : ir::Tensor::copy_of(dtype, proto.dims, raw);
}

ir::Tensor TensorLoader::locate_external(const TensorProto& proto, DType dtype, int64_t byte_count) {
  const ExternalData& external = *proto.external;
  if (source_.path.empty()) {
    fail(ErrorCode::invalid_argument, "its data is in the external file ", in_quotes(external.location),
         ", which a model given as bytes cannot reach; load the model by its path");
  }
  const int64_t offset = external.offset.empty() ? 0 : parse_byte_count(external.offset, "offset");
  if (!external.length.empty()) {
    check_size(proto, dtype, byte_count, parse_byte_count(external.length, "length"), "bytes");
  }

  auto found = source_.data_files.find(external.location);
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
