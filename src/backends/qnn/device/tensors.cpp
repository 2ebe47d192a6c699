#include "backends/qnn/device/tensors.h"

#include <array>
#include <limits>
#include <span>

namespace sprat::qnn {
namespace {

// In the order of Role.
constexpr std::array<abi::TensorUse, 4> kUses = {abi::kInput, abi::kOutput, abi::kInner, abi::kConstant};

std::optional<uint32_t> find_element(DType dtype, bool quantized) {
  const auto bits = static_cast<uint32_t>(size_of(dtype) * 8);
  const uint32_t width = bits / 10 * 16 + bits % 10;
  if (is_integer(dtype)) {
    const bool is_signed = dtype <= DType::i64;
    if (!quantized) return (is_signed ? abi::kSigned : abi::kUnsigned) + width;
    if (bits <= 32) return (is_signed ? abi::kSignedFixed : abi::kUnsignedFixed) + width;
  }
  if (quantized || dtype == DType::bf16) return std::nullopt;
  return (is_float(dtype) ? abi::kFloat : abi::kBoolean) + width;
}

}  // namespace

uint32_t element_of(DType dtype, bool quantized) {
  const std::optional<uint32_t> element = find_element(dtype, quantized);
  if (!element) fail(ErrorCode::unsupported, "QNN has no ", quantized ? "quantised " : "", dtype);
  return *element;
}

DescribedTensor::DescribedTensor(const TensorSpec& spec) : name_(spec.name) {
  constexpr int64_t kMostBytes = std::numeric_limits<uint32_t>::max();
  int64_t total = size_of(spec.dtype);
  for (const int64_t size : spec.shape) {
    if (size < 1 || size > kMostBytes / total) {
      fail(ErrorCode::unsupported, "QNN holds no tensor that is empty, or of 4 GiB or more, like ",
           spec.dtype, '[', join(spec.shape), ']');
    }
    total *= size;
    sizes_.push_back(static_cast<uint32_t>(size));
  }
  bytes = static_cast<uint32_t>(total);
  tensor.name = name_.c_str();
  tensor.use = kUses[static_cast<size_t>(spec.role)];
  tensor.element = element_of(spec.dtype, spec.quantization.has_value());
  tensor.rank = static_cast<uint32_t>(sizes_.size());
  tensor.sizes = sizes_.data();

  if (spec.role == Role::constant) {
    ensure(spec.data && std::ssize(spec.data->bytes()) == total, "a QNN constant's data do not fit its type");
    data_ = spec.data->aligned();
    tensor.data = data_->bytes().data();
    tensor.bytes = bytes;
  }
  if (!spec.quantization) return;
  const auto& [scales, zero_points, axis] = *spec.quantization;
  ensure(!axis || static_cast<size_t>(*axis) < sizes_.size(), "a QNN tensor lacks its quantised axis");
  ensure(scales.size() == (axis ? sizes_[*axis] : 1) && zero_points.size() == scales.size(),
         "a QNN tensor has the wrong number of scales or zero points");
  for (size_t i = 0; i < scales.size(); ++i) {
    steps_.push_back({scales[i], static_cast<int32_t>(-int64_t{zero_points[i]})});
  }
  tensor.encoding.source = abi::Encoding::kGiven;
  tensor.encoding.form = axis ? abi::Encoding::kPerAxis : abi::Encoding::kPerTensor;
  if (axis) {
    tensor.encoding.along = {*axis, static_cast<uint32_t>(steps_.size()), steps_.data()};
  } else {
    tensor.encoding.whole = steps_[0];
  }
}

TensorSpec spec_of(const abi::Tensor& tensor) {
  TensorSpec spec = {.name = tensor.name ? tensor.name : "",
                     .role = tensor.use == abi::kOutput ? Role::output : Role::input,
                     .shape = ir::Ints(tensor.sizes, tensor.sizes + tensor.rank)};
  for (int type = 0; type <= static_cast<int>(DType::boolean); ++type) {
    spec.dtype = static_cast<DType>(type);
    if (find_element(spec.dtype, false) == tensor.element) return spec;
    if (find_element(spec.dtype, true) != tensor.element) continue;
    if (tensor.encoding.form != abi::Encoding::kPerTensor) break;
    const abi::Step& step = tensor.encoding.whole;
    spec.quantization = {.scales = {step.scale},
                         .zero_points = {static_cast<int32_t>(-int64_t{step.offset})}};
    return spec;
  }
  fail(ErrorCode::unsupported, "QNN's tensor ", in_quotes(spec.name),
       " is an input or output of an unknown type, or with more than one scale");
}

}  // namespace sprat::qnn
