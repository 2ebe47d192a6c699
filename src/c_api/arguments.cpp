#include "c_api/arguments.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace sprat::c_api {
namespace {

static_assert(SPRAT_MAX_RANK >= ir::kMaxRank);

// No struct will ever be as large, so a larger size is one that was never set.
constexpr size_t kLargestStruct = 4096;

struct DTypeCode {
  DType dtype;
  sprat_dtype code;
};

constexpr std::array<DTypeCode, 13> kDTypeCodes = {{
    {DType::f32, SPRAT_FLOAT32},
    {DType::f64, SPRAT_FLOAT64},
    {DType::f16, SPRAT_FLOAT16},
    {DType::bf16, SPRAT_BFLOAT16},
    {DType::i8, SPRAT_INT8},
    {DType::i16, SPRAT_INT16},
    {DType::i32, SPRAT_INT32},
    {DType::i64, SPRAT_INT64},
    {DType::u8, SPRAT_UINT8},
    {DType::u16, SPRAT_UINT16},
    {DType::u32, SPRAT_UINT32},
    {DType::u64, SPRAT_UINT64},
    {DType::boolean, SPRAT_BOOL},
}};

runtime::Settings setting_of(const sprat_config& entry) {
  const auto flag = [&](std::string_view name) {
    if (entry.value != 0 && entry.value != 1) {
      fail(ErrorCode::invalid_configuration, name, " is ", entry.value, "; give 0 or 1");
    }
    return entry.value == 1;
  };
  switch (entry.kind) {
    case SPRAT_CONFIG_THREADS:
      if (std::in_range<int>(entry.value)) return {.threads = static_cast<int>(entry.value)};
      fail(ErrorCode::invalid_configuration, "threads is ", entry.value,
           "; give a count, or 0 for all cores");
    case SPRAT_CONFIG_MEMORY_LIMIT: return {.memory_limit = entry.value};
    case SPRAT_CONFIG_SEED: return {.seed = entry.value};
    case SPRAT_CONFIG_STRICT: return {.strict = flag("SPRAT_CONFIG_STRICT")};
    case SPRAT_CONFIG_VERIFY_WEIGHTS: return {.verify_weights = flag("SPRAT_CONFIG_VERIFY_WEIGHTS")};
    default:
      fail(ErrorCode::invalid_configuration, "there is no kind ", entry.kind, " in sprat ", sprat_version(),
           "; give a SPRAT_CONFIG_ constant that it has");
  }
}

}  // namespace

std::span<const std::byte> bytes_at(const void* data, size_t bytes, std::string_view name) {
  required(data, name);
  if (bytes == 0) fail(ErrorCode::invalid_argument, name, " is empty; give its size in bytes");
  if (!std::in_range<ptrdiff_t>(bytes)) {
    fail(ErrorCode::invalid_argument, name, " cannot have ", bytes, " bytes; give its true size");
  }
  return {static_cast<const std::byte*>(data), bytes};
}

void copy_sized(const void* theirs, std::span<std::byte> ours, std::string_view name) {
  size_t size = 0;
  std::memcpy(&size, theirs, sizeof size);
  if (size == 0 || size > kLargestStruct || size % alignof(size_t) != 0) {
    fail(ErrorCode::invalid_argument, name, ": its struct_size is ", size, "; set it to the struct's sizeof");
  }
  const std::span given(static_cast<const std::byte*>(theirs), size);
  const size_t known = std::min(size, ours.size());
  if (std::ranges::any_of(given.subspan(known), [](std::byte byte) { return byte != std::byte{0}; })) {
    fail(ErrorCode::unsupported, name, ": it sets a field that sprat ", sprat_version(),
         " lacks; leave that zero, or use a newer library");
  }
  std::memcpy(ours.data(), theirs, known);
}

runtime::Settings settings_of(const sprat_config* config, size_t count) {
  runtime::Settings settings;
  for (const sprat_config& entry : array_of(config, count, "options.config")) {
    try {
      settings = setting_of(entry).over(settings);
      settings.check();
    } catch (const Error& error) {
      throw error.within(cat("options.config[", &entry - config, "]"));
    }
  }
  return settings;
}

std::optional<DType> dtype_from(sprat_dtype dtype) {
  const auto* found = std::ranges::find(kDTypeCodes, dtype, &DTypeCode::code);
  return found == kDTypeCodes.end() ? std::nullopt : std::optional(found->dtype);
}

sprat_dtype dtype_to_c(DType dtype) {
  const auto* found = std::ranges::find(kDTypeCodes, dtype, &DTypeCode::dtype);
  ensure(found != kDTypeCodes.end(), "an element type has no number in the C API");
  return found->code;
}

std::optional<int64_t> byte_count(DType dtype, std::span<const int64_t> shape) {
  int64_t bytes = size_of(dtype);
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

host::ConstArray array_from(const sprat_input& input, std::string_view name) {
  const auto refuse = [&](const auto&... cause) {
    fail(ErrorCode::invalid_input, "input ", in_quotes(name), ": ", cause...);
  };
  const std::optional<DType> dtype = dtype_from(input.dtype);
  if (!dtype) refuse("its dtype is ", input.dtype, "; give a constant such as SPRAT_FLOAT32");
  if (input.rank > ir::kMaxRank) refuse("its rank is ", input.rank, "; none may be above ", ir::kMaxRank);
  const std::span shape(input.shape, input.rank);
  const std::optional<int64_t> bytes = byte_count(*dtype, shape);
  if (!bytes) refuse("no tensor has the shape [", join(shape), "]; give its true sizes");
  if (std::cmp_not_equal(*bytes, input.bytes)) {
    refuse("it has ", input.bytes, " bytes, but ", *dtype, "[", join(shape), "] takes ", *bytes);
  }
  if (input.value != nullptr) {
    if (input.data != nullptr) refuse("it has both data and a value; give one");
    return {*dtype, shape};
  }
  if (input.data == nullptr && *bytes > 0) refuse("its data is null; point it at the elements");

  const std::span elements(static_cast<const std::byte*>(input.data), input.bytes);
  const auto is_no_truth = [](std::byte byte) { return byte > std::byte{1}; };
  if (dtype == DType::boolean && std::ranges::any_of(elements, is_no_truth)) {
    refuse("it holds a bool that is neither 0 nor 1; write 1 for true");
  }
  return {*dtype, shape, elements.data()};
}

}  // namespace sprat::c_api

const char* sprat_dtype_name(sprat_dtype dtype) {
  const auto known = sprat::c_api::dtype_from(dtype);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return known ? to_string(*known).data() : "unknown";
}

size_t sprat_dtype_size(sprat_dtype dtype) {
  const auto known = sprat::c_api::dtype_from(dtype);
  return known ? size_of(*known) : 0;
}
