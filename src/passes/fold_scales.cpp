#include "passes/fold_scales.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <span>

#include "passes/affine_chain.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// A weight that others read too is copied only if it is this small.
constexpr int64_t kMaxSharedWeight = 1 << 16;
/// Compilers vectorise a loop of fixed length without being asked.
constexpr int64_t kBlock = 16;

/// Writes source[i] * factors[i * kStride], and says whether all are finite. `source` may be unaligned.
template <int64_t kStride>
bool scale_row(const std::byte* source, const float* factors, float* target, int64_t count) {
  int finite = 1;
  const auto scale = [&](int64_t start, int64_t length) {
    std::array<float, kBlock> block;
    std::memcpy(block.data(), source + start * sizeof(float), length * sizeof(float));
    for (int64_t index = 0; index < length; ++index) {
      block[index] *= factors[(start + index) * kStride];
      finite &= static_cast<int>(std::abs(block[index]) <= std::numeric_limits<float>::max());
    }
    std::memcpy(target + start, block.data(), length * sizeof(float));
  };
  int64_t start = 0;
  for (; start + kBlock <= count; start += kBlock) scale(start, kBlock);
  scale(start, count - start);
  return finite != 0;
}

enum class Channels : uint8_t { first_axis, last_axis };

/// The weight times the chain's scale for each channel, if it may be copied and stays finite.
std::optional<Tensor> scaled_weight(const Value* weight, const AffineChain& chain, Channels channels) {
  const Tensor* source = weight->constant();
  if (source == nullptr || source->size() == 0 ||
      (weight->uses().size() > 1 && source->size() > kMaxSharedWeight)) {
    return std::nullopt;
  }
  const std::vector<float> factors(chain.scale.begin(), chain.scale.end());
  const int64_t rows = source->shape().front();
  const int64_t columns = source->size() / rows;
  Memory memory(std::ssize(source->bytes()));
  bool finite = true;
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* from = source->bytes().data() + row * columns * sizeof(float);
    float* to = reinterpret_cast<float*>(memory.data()) + row * columns;
    finite &= channels == Channels::first_axis ? scale_row<0>(from, &factors[row], to, columns)
                                               : scale_row<1>(from, factors.data(), to, columns);
  }
  source->evict();
  return finite ? std::optional(Tensor(DType::f32, source->shape(), std::move(memory))) : std::nullopt;
}

/// The chain behind the node whose constants vary along `axes` alone.
AffineChain chain_behind(const Node* node, const Ints& axes) {
  const Value* result = node->output();
  Ints shape(result->rank(), 1);
  for (const int64_t axis : axes) {
    if (!result->shape()[axis].is_constant()) return {};
    shape[axis] = result->shape()[axis].value();
  }
  return follow_affine_chain(result->only_user(), shape);
}

/// Null if the node has no such operand, or it is not a constant.
const Tensor* constant_operand(const Node* node, size_t index) {
  return index < node->inputs().size() ? node->input(index)->constant() : nullptr;
}

bool fold_into_conv(Graph& graph, const Node* conv) {
  const Tensor* bias = constant_operand(conv, 2);
  if (conv->inputs().size() > 2 && bias == nullptr) return false;
  const AffineChain chain =
      chain_behind(conv, {conv->attrs<ConvAttrs>().channels_last ? conv->output()->rank() - 1 : 1});
  if (chain.nodes.empty()) return false;

  std::vector<Value*> operands = {conv->input(0), conv->input(1)};
  if (chain.scales()) {
    auto weight = scaled_weight(conv->input(1), chain, Channels::first_axis);
    if (!weight) return false;
    operands[1] = graph.add_constant(std::move(*weight), conv->input(1)->name);
  }
  if (bias != nullptr || chain.shifts()) {
    operands.push_back(graph.add_constant(chain.applied_to(bias, {std::ssize(chain.shift)})));
  }
  replace(graph, chain.nodes.back(), chain.builder(graph, conv).add(Op::conv, operands, conv->attributes()));
  return true;
}

bool fold_into_matmul(Graph& graph, const Node* matmul) {
  if (matmul->input(1)->rank() != 2 || matmul->input(1)->constant() == nullptr) return false;
  const AffineChain chain = chain_behind(matmul, {matmul->output()->rank() - 1});
  if (!chain.scales()) return false;
  const bool transposed = matmul->attrs<MatMulAttrs>().transpose_b;
  auto weight =
      scaled_weight(matmul->input(1), chain, transposed ? Channels::first_axis : Channels::last_axis);
  if (!weight) return false;

  Builder builder = chain.builder(graph, matmul);
  Value* b = graph.add_constant(std::move(*weight), matmul->input(1)->name);
  Value* result = builder.add(Op::matmul, {matmul->input(0), b}, matmul->attributes());
  if (chain.shifts())
    result = builder.add(Op::add, {result, builder.constant(chain.applied_to(nullptr, chain.shape))});
  replace(graph, chain.nodes.back(), result);
  return true;
}

bool fold_into_normalize(Graph& graph, const Node* normalize) {
  // The scale of an instance norm varies along the channels, and not along the normalised axes.
  const Tensor* scale = constant_operand(normalize, 1);
  const Tensor* bias = constant_operand(normalize, 2);
  const AffineChain chain = scale != nullptr
                                ? follow_affine_chain(normalize->output()->only_user(), scale->shape())
                                : chain_behind(normalize, normalize->attrs<NormalizeAttrs>().axes);
  const auto fits = [&](const Value* operand) {
    return operand->constant() != nullptr && operand->constant()->shape() == chain.shape;
  };
  if (chain.nodes.empty() || !std::ranges::all_of(normalize->inputs().subspan(1), fits)) return false;

  Builder builder = chain.builder(graph, normalize);
  std::vector<Value*> operands = {normalize->input(0),
                                  builder.constant(chain.scale_times(scale, chain.shape))};
  if (bias != nullptr || chain.shifts())
    operands.push_back(builder.constant(chain.applied_to(bias, chain.shape)));
  replace(graph, chain.nodes.back(), builder.add(Op::normalize, operands, normalize->attributes()));
  return true;
}

}  // namespace

bool fold_scales(Graph& graph) {
  return edit_nodes(graph, [&](Node* node) {
    switch (node->op()) {
      case Op::conv: return fold_into_conv(graph, node);
      case Op::matmul: return fold_into_matmul(graph, node);
      case Op::normalize: return fold_into_normalize(graph, node);
      default: return false;
    }
  });
}

}  // namespace sprat::passes
