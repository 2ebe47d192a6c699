#include "backends/vulkan/part/fused_product.h"

#include <algorithm>

namespace sprat::vulkan {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

// With more terms, sums of products of two 8-bit differences could pass 31 bits.
constexpr int64_t kDeepestExactSum = INT32_MAX / (255 * 255);

bool varies_only_along(const Value* value, int64_t axis) {
  for (int64_t i = 0; i < value->rank(); ++i) {
    if (i != axis && value->shape()[i] != 1) return false;
  }
  return true;
}

// A dequantise of bytes to float32, by constants that vary at most along that axis.
const Node* static_dequantize(const Value* value, int64_t axis) {
  const Node* node = value->producer();
  if (!node || node->op() != Op::dequantize || value->dtype() != DType::f32 ||
      size_of(node->input(0)->dtype()) != 1 || node->input(0)->shape() != value->shape()) {
    return nullptr;
  }
  const auto suits = [&](const Value* parameter) {
    return parameter->constant() && varies_only_along(parameter, axis);
  };
  return suits(node->input(1)) && suits(node->input(2)) ? node : nullptr;
}

class Matcher {
 public:
  Matcher(ir::Graph& graph, const Node& head, const std::vector<bool>& is_taken)
      : graph_(graph), head_(head), is_taken_(is_taken) {
    step_.nodes = {&head};
    product_ = {.head = &head, .a = head.input(0), .b = head.input(1)};
    const auto* conv = std::get_if<ir::ConvAttrs>(&head.attributes());
    channel_axis_ = conv && !conv->channels_last ? 1 : head.output()->rank() - 1;
  }

  Step run() && {
    if (head_.op() == Op::integer_matmul || head_.op() == Op::integer_conv) {
      product_.a_zero = head_.input(2);
      product_.b_zero = head_.input(3);
      if (const Node* cast = next(Op::cast); cast && cast->output()->dtype() == DType::f32) {
        step_.nodes.push_back(cast);
        take_operand(Op::mul, product_.scale, true);
      }
    } else {
      if (head_.inputs().size() > 2) product_.bias = head_.input(2);
      take_dequantizes();
    }
    if (result()->dtype() == DType::f32) take_epilogue();
    step_.product = product_;
    return std::move(step_);
  }

 private:
  const Value* result() const { return step_.nodes.back()->output(); }

  const Node* next(std::optional<Op> op = {}) const {
    const Node* user = result()->only_user();
    const bool suits = user && op.value_or(user->op()) == user->op() && !is_taken_[user->output()->id()] &&
                       user->output()->shape() == result()->shape();
    return suits ? user : nullptr;
  }

  bool take_operand(Op op, const Value*& operand, bool by_channel) {
    const Node* node = next(op);
    if (!node || operand) return false;
    const Value* other = node->input(node->input(0) == result() ? 1 : 0);
    if (by_channel && !varies_only_along(other, channel_axis_)) return false;
    operand = other;
    step_.nodes.push_back(node);
    return true;
  }

  void take_dequantizes() {
    const auto* matmul = std::get_if<ir::MatMulAttrs>(&head_.attributes());
    const Node* a = static_dequantize(product_.a, -1);
    const Node* b =
        static_dequantize(product_.b, matmul ? product_.b->rank() - (matmul->transpose_b ? 2 : 1) : 0);
    const ir::Dim depth =
        matmul ? product_.a->shape().back() : ir::element_count(std::span(product_.b->shape()).subspan(1));
    if (!a || !b || !depth.is_constant() || depth.value() > kDeepestExactSum) return;

    const ir::Tensor& by_channel = *b->input(1)->constant();
    std::vector<float> scales(by_channel.size());
    for (size_t i = 0; i < scales.size(); ++i)
      scales[i] = static_cast<float>(a->input(1)->constant()->number_at(0) *
                                     by_channel.number_at(static_cast<int64_t>(i)));
    product_.scale = graph_.add_constant(ir::Tensor::of({by_channel.size()}, scales));
    product_.a = a->input(0);
    product_.b = b->input(0);
    product_.a_zero = a->input(2);
    product_.b_zero = b->input(2);
    step_.origin = a->origin.merged(b->origin);
  }

  void take_epilogue() {
    take_operand(Op::add, product_.bias, true);
    take_operand(Op::add, product_.residual, false);
    if (const Node* node = next(); node && is_activation(node->op())) {
      step_.nodes.push_back(product_.activation = node);
      product_.residual_is_last = take_operand(Op::add, product_.residual, false);
    }
    const Node* node = next(Op::quantize);
    if (node && node->input(0) == result() && is_number(node->input(1)) && is_number(node->input(2))) {
      step_.nodes.push_back(product_.quantize = node);
    }
  }

  ir::Graph& graph_;
  const Node& head_;
  const std::vector<bool>& is_taken_;
  int64_t channel_axis_ = 0;
  Step step_;
  FusedProduct product_;
};

}  // namespace

std::optional<Step> fused_product(ir::Graph& graph, const Node& node, const std::vector<bool>& is_taken) {
  if (node.op() < Op::matmul || node.op() > Op::integer_conv) return std::nullopt;
  return Matcher(graph, node, is_taken).run();
}

}  // namespace sprat::vulkan
