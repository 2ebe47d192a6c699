#include "backends/cpu/ops/narrow_weights.h"

#include <array>

#include "backends/cpu/kernels/narrow_block.h"
#include "backends/cpu/ops/conv.h"
#include "ir/patterns.h"

namespace sprat::cpu {
namespace {

using ir::Op;

// Smaller weights stay in the caches, where their width matters little.
constexpr int64_t kLeastNarrowed = 1 << 16;
// A shallower product spends its time on the results, and gains nothing from bfloat16.
constexpr int64_t kLeastBfloatDepth = 32;
static_assert(ir::kBlockSizeUnit % kDepthUnit == 0, "kernels take whole units of a block");

const ir::ConvAttrs* conv_attrs(const ir::Node& node) {
  return std::get_if<ir::ConvAttrs>(&node.attributes());
}

bool is_transposed(const ir::Node& node) {
  return conv_attrs(node) || node.attrs<ir::MatMulAttrs>().transpose_b;
}

// The shape from which the narrow layouts start, if the weights are one matrix or a convolution's.
std::optional<Ints> packing_shape(const ir::Node& node) {
  const ir::Shape& given = node.input(1)->shape();
  if (!ir::is_static(given) || ir::element_count(given) == 0) return std::nullopt;
  const Ints shape = ir::to_ints(given);
  if (const ir::ConvAttrs* attrs = conv_attrs(node))
    return Ints{attrs->groups, shape[0] / attrs->groups, shape[1], product(std::span(shape).subspan(2))};
  if (product(shape) != shape.end()[-2] * shape.back()) return std::nullopt;
  return is_transposed(node) ? Ints{1, shape.end()[-2], shape.back(), 1}
                             : Ints{shape.end()[-2], shape.back()};
}

const ir::Node* widening_of_weights(const ir::Node& node) {
  const ir::Node* cast = made_by(node.input(1), Op::cast);
  if (cast == nullptr || cast->input(0)->constant() == nullptr) return nullptr;
  const DType from = cast->input(0)->dtype();
  return (from == DType::f16 || from == DType::bf16) && !(conv_attrs(node) && suits_depthwise(node))
             ? cast
             : nullptr;
}

// Of [columns][block][size] for a transposed matrix, or else of [block][size][columns].
const ir::Node* dequantize_in_blocks(const ir::Node& node, const FilterSizes& sizes) {
  const ir::Node* reshape = made_by(node.input(1), Op::reshape);
  const ir::Node* dequantize =
      reshape && !conv_attrs(node) ? dequantize_of_weights(reshape->input(0)) : nullptr;
  if (dequantize == nullptr) return nullptr;
  const ir::Value* integers = dequantize->input(0);
  const bool transposed = is_transposed(node);
  // Packed nibbles must run along the depth.
  if (integers->rank() != 3 || (!integers->constant() && !transposed)) return nullptr;
  Ints table = ir::to_ints(integers->shape());
  const int64_t size = std::exchange(table[transposed ? 2 : 1], 1);
  const ir::Tensor& zero_points = *dequantize->input(2)->constant();
  const bool fits = table[transposed ? 0 : 2] == sizes.filters && size % ir::kBlockSizeUnit == 0 &&
                    dequantize->input(1)->constant()->shape() == table &&
                    (zero_points.size() == 1 || zero_points.shape() == table);
  return fits ? dequantize : nullptr;
}

void request_blocks(Lowering& lowering, const ir::Node& dequantize, const Ints& shape,
                    NarrowWeights& result) {
  Weights& weights = lowering.weights();
  const bool transposed = shape.size() == 4;
  const ir::Value* integers = dequantize.input(0);
  result.block_size = integers->shape()[transposed ? 2 : 1].value();
  result.is_signed = integers->dtype() == DType::i8;
  if (const ir::Tensor* bytes = ir::packed_nibbles_of(integers)) {
    result.layout = WeightLayout::nibbles;
    result.packed =
        weights.request(bytes->reshaped({1, shape[1], shape[2] / 2, 1}), WeightLayout::packed_nibbles);
  } else {
    result.layout = weights.find_exact(*integers->constant(), std::array{WeightLayout::nibbles})
                        .value_or(WeightLayout::bytes);
    result.packed = weights.request(integers->constant()->reshaped(shape), result.layout);
  }

  Ints table = shape;
  table[transposed ? 2 : 0] /= result.block_size;
  const ir::Tensor scales = dequantize.input(1)->constant()->reshaped(table);
  result.scales_are_halves = weights.find_exact(scales, std::array{WeightLayout::halves}).has_value();
  result.scales = weights.request(scales, result.scales_are_halves ? WeightLayout::halves
                                          : transposed             ? WeightLayout::filters
                                                                   : WeightLayout::matrix);
  if (const ir::Tensor& zero_points = *dequantize.input(2)->constant(); zero_points.size() > 1) {
    result.zero_points = weights.request(zero_points.reshaped(table), WeightLayout::single_bytes);
  } else {
    result.b_zero_points = lowering.slot(dequantize.input(2));
  }
}

std::optional<WeightLayout> layout_for_floats(Weights& weights, const ir::Tensor& floats,
                                              const FilterSizes& sizes, ir::Rounding rounding) {
  if (rounding == ir::Rounding::bfloat16 && sizes.channels * sizes.taps >= kLeastBfloatDepth)
    return WeightLayout::rounded_bfloats;
  if (floats.size() < kLeastNarrowed) return std::nullopt;
  return weights.find_exact(floats, std::array{WeightLayout::bfloats, WeightLayout::halves});
}

}  // namespace

bool has_packed_integers(const ir::Node& node) {
  if (node.op() != Op::integer_matmul && node.op() != Op::integer_conv) return false;
  const std::optional<Ints> shape = packing_shape(node);
  if (!shape || node.input(1)->constant() == nullptr || ir::element_count(node.input(2)->shape()) != 1)
    return false;
  const ir::Shape& zero_points = node.input(3)->shape();
  const ir::Dim count = ir::element_count(zero_points);
  return count == 1 || conv_attrs(node) ||
         (count == source_sizes(*shape).filters && count == zero_points.end()[is_transposed(node) ? -2 : -1]);
}

std::vector<const ir::Node*> nodes_inside_weights(const ir::Node& node) {
  if ((node.op() != Op::matmul && node.op() != Op::conv) || node.output()->dtype() != DType::f32 ||
      !node.input(1)->producer())
    return {};
  const std::optional<Ints> shape = packing_shape(node);
  if (!shape) return {};
  if (const ir::Node* cast = widening_of_weights(node)) return {cast};
  const ir::Node* dequantize = dequantize_in_blocks(node, source_sizes(*shape));
  if (dequantize == nullptr) return {};
  std::vector<const ir::Node*> nodes = {dequantize, node.input(1)->producer()};
  if (const ir::Node* unpacking = dequantize->input(0)->producer()) nodes.push_back(unpacking);
  return nodes;
}

std::optional<NarrowWeights> request_narrow_weights(Lowering& lowering, const ir::Node& node) {
  const std::optional<Ints> shape = packing_shape(node);
  if (!shape) return std::nullopt;
  NarrowWeights result = {.rounding = conv_attrs(node) ? conv_attrs(node)->rounding
                                                       : node.attrs<ir::MatMulAttrs>().rounding};
  const ir::Tensor* source = node.input(1)->constant();
  if (has_packed_integers(node)) {
    result.layout = WeightLayout::bytes;
    result.is_signed = source->dtype() == DType::i8;
    result.a_zero_point = lowering.slot(node.input(2));
    result.b_zero_points = lowering.slot(node.input(3));
  } else if (source != nullptr) {
    const std::optional<WeightLayout> layout =
        layout_for_floats(lowering.weights(), *source, source_sizes(*shape), result.rounding);
    if (!layout) return std::nullopt;
    result.layout = *layout;
  } else {
    const std::vector<const ir::Node*> inside = nodes_inside_weights(node);
    if (inside.empty()) return std::nullopt;
    if (inside[0]->op() == Op::dequantize) {
      request_blocks(lowering, *inside[0], *shape, result);
      return result;
    }
    source = inside[0]->input(0)->constant();
    result.layout = source->dtype() == DType::f16 ? WeightLayout::halves : WeightLayout::bfloats;
  }
  result.packed = lowering.weights().request(source->reshaped(*shape), result.layout);
  if (result.layout == WeightLayout::rounded_bfloats) result.layout = WeightLayout::bfloats;
  return result;
}

}  // namespace sprat::cpu
