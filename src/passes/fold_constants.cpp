#include "passes/fold_constants.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "host/evaluate.h"
#include "ir/decompose.h"
#include "ir/patterns.h"
#include "passes/permutation.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// The largest result that may be bigger than its operands: room for the mask of a windowed attention.
constexpr double kMaxGrownBytes = 4 << 20;
/// What all such results of one graph may add up to.
constexpr double kGrowthBudget = 64 << 20;
/// About a tenth of a second on the plain loops. Beyond it, loading would lose more than many runs win.
constexpr double kMaxMultiplyAdds = 1 << 25;
/// Smaller operands share their pages with other tensors, and are not worth a system call.
constexpr size_t kMinEvictedBytes = 64 << 10;
/// Below one part in this many, moving a table's elements bytewise is quicker than aligning the table.
constexpr double kExcerptRatio = 16;

/// Of a static shape, in floating point so that it cannot overflow.
double count_of(const Shape& shape) {
  double count = 1;
  for (const Dim& size : shape) count *= static_cast<double>(size.value());
  return count;
}

double bytes_of(const Value* value) {
  return count_of(value->shape()) * static_cast<double>(size_of(value->dtype()));
}

bool is_known(const Node* node) {
  // Back ends want a weight's integers, which are also a quarter of the size.
  if (node->op() == Op::dequantize || node->op() == Op::fence || node->op() == Op::foreign) return false;
  if (node->op() == Op::random_key || node->outputs().size() != 1 || !node->regions().empty()) return false;
  if (!std::ranges::all_of(node->inputs(), [](const Value* input) { return input->constant(); }))
    return false;
  std::vector<Symbol> symbols;
  collect_symbols(node->attributes(), symbols);
  return symbols.empty() && is_static(node->output()->shape());
}

bool is_read_in_place(const Node* node) {
  return node->op() == Op::transpose && swaps_last_two(node->attrs<TransposeAttrs>().perm) &&
         std::ranges::all_of(node->output()->uses(), [](const Use& use) {
           return use.node != nullptr && use.node->op() == Op::matmul && use.index == 1;
         });
}

double multiply_adds(const Node* node) {
  const double results = count_of(node->output()->shape());
  switch (node->op()) {
    case Op::matmul:
    case Op::integer_matmul: return results * count_of({node->input(0)->shape().back()});
    case Op::lstm: return 2 * results * count_of({node->output()->shape().back()});
    case Op::conv:
    case Op::integer_conv:
      return results * count_of({node->input(1)->shape().begin() + 1, node->input(1)->shape().end()});
    case Op::pool: return results * count_of(to_shape(node->attrs<PoolAttrs>().window));
    default: return 0;
  }
}

/// The bytes by which folding the node counts against the budget, or nothing if it must not be folded.
std::optional<double> growth_of(const Node* node) {
  const double result = bytes_of(node->output());
  double largest = 0;
  double freed = 0;
  for (const Value* input : node->inputs()) {
    largest = std::max(largest, bytes_of(input));
    if (input->only_user() == node) freed += bytes_of(input);
  }
  // Weights that are stored in half precision are widened once, and not on every run.
  const bool widens_floats = node->op() == Op::cast && is_float(node->input(0)->dtype());
  if (result <= std::max(largest, freed) || widens_floats || packed_nibbles_of(node->output())) return 0;
  return result <= kMaxGrownBytes ? std::optional(result - freed) : std::nullopt;
}

std::optional<Tensor> fold_composite(const Node* node) {
  Graph pieces;
  NodeSpec spec{.op = node->op(), .attributes = node->attributes(), .origin = node->origin};
  for (const Value* input : node->inputs()) spec.inputs.push_back(pieces.add_constant(*input->constant()));
  Node* composite = pieces.add_node(std::move(spec));
  pieces.add_output(composite->output());
  decompose(pieces, composite);
  fold_constants(pieces);
  const Tensor* result = pieces.outputs()[0]->constant();
  return result != nullptr ? std::optional(*result) : std::nullopt;
}

/// A gather or slice that reads its operand as bytes, and so needs no aligned copy of it.
Tensor fold_excerpt(const Node* node) {
  const Tensor& table = *node->input(0)->constant();
  const int64_t width = size_of(table.dtype());
  const auto in_bytes = [&](Ints shape) {
    shape.push_back(width);
    return shape;
  };
  const Ints shape = to_ints(node->output()->shape());
  const Ints table_bytes = in_bytes(table.shape());
  const Ints result_bytes = in_bytes(shape);
  std::vector<host::ConstArray> operands = {{DType::u8, table_bytes, table.bytes().data()}};
  Attributes attributes = node->attributes();
  std::optional<Tensor> indices;
  if (auto* slice = std::get_if<SliceAttrs>(&attributes)) {
    slice->starts.emplace_back(0);
    slice->sizes.emplace_back(width);
    slice->steps.push_back(1);
  } else {
    indices = node->input(1)->constant()->aligned();
    operands.push_back({indices->dtype(), indices->shape(), indices->bytes().data()});
  }
  Memory memory(product(result_bytes));
  host::evaluate(node->op(), attributes, operands, {DType::u8, result_bytes, memory.data()});
  return {table.dtype(), shape, std::move(memory)};
}

bool is_small_excerpt(const Node* node) {
  return (node->op() == Op::gather || node->op() == Op::slice) &&
         std::max(node->input(0)->rank(), node->output()->rank()) < kMaxRank &&
         bytes_of(node->output()) * kExcerptRatio < bytes_of(node->input(0));
}

std::optional<Tensor> fold(const Node* node) {
  if (node->op() == Op::dims) {
    const auto& attrs = node->attrs<DimsAttrs>();
    return Tensor::of(attrs.shape, to_ints(attrs.values));
  }
  if (node->op() == Op::reshape)
    return node->input(0)->constant()->reshaped(to_ints(node->output()->shape()));
  if (is_composite(node->op())) return fold_composite(node);

  std::vector<Tensor> operands;
  for (const Value* input : node->inputs()) operands.push_back(*input->constant());
  try {
    Tensor result = is_small_excerpt(node)
                        ? fold_excerpt(node)
                        : host::fold(node->op(), node->attributes(), operands, node->output()->type());
    for (const Tensor& operand : operands) {
      if (operand.bytes().size() >= kMinEvictedBytes) operand.evict();
    }
    return result;
  } catch (const Error& error) {
    // The node may never run; if it does, the run reports the fault under the node's name.
    if (error.code() == ErrorCode::invalid_input) return std::nullopt;
    throw;
  }
}

bool widens_weights(const Node* node) {
  // Smaller ones are not worth the work in each run.
  constexpr double kLeastBytes = 16 << 10;
  return node->op() == Op::cast && is_float(node->input(0)->dtype()) &&
         size_of(node->input(0)->dtype()) == 2 && node->output()->dtype() == DType::f32 &&
         bytes_of(node->output()) >= kLeastBytes &&
         std::ranges::all_of(node->output()->uses(), [&](const Use& use) {
           if (use.node == nullptr || use.index != 1) return false;
           return use.node->op() == Op::matmul
                      ? node->output()->rank() == 2
                      : use.node->op() == Op::conv && use.node->attrs<ConvAttrs>().groups == 1;
         });
}

// As the importer spells a product with weights of 4 bits.
bool unpacks_weights(const Node* node) {
  const auto is_read_only_by = [](const Value* value, const auto& accepts) {
    return std::ranges::all_of(
        value->uses(), [&](const Use& use) { return use.node != nullptr && accepts(*use.node, use.index); });
  };
  const auto is_product = [](const Node& user, int64_t index) {
    return user.op() == Op::matmul && index == 1;
  };
  const auto ends_in_product = [&](const Node& user, int64_t index) {
    return user.op() == Op::slice ? is_read_only_by(user.output(), is_product) : is_product(user, index);
  };
  const auto is_reshape = [&](const Node& user, int64_t) {
    return user.op() == Op::reshape && is_read_only_by(user.output(), ends_in_product);
  };
  const auto is_dequantize = [&](const Node& user, int64_t index) {
    return user.op() == Op::dequantize && index == 0 && is_read_only_by(user.output(), is_reshape);
  };
  return packed_nibbles_of(node->output()) && node->output()->rank() == 3 &&
         node->output()->shape()[2].value() % kBlockSizeUnit == 0 &&
         is_read_only_by(node->output(), is_dequantize);
}

bool fold_all(Graph& graph, bool keeps_narrow_weights) {
  double budget = kGrowthBudget;
  return replace_nodes(graph, [&](Builder& builder, Node* node) -> Value* {
    if (!is_known(node) || is_read_in_place(node) || multiply_adds(node) > kMaxMultiplyAdds) return nullptr;
    if (keeps_narrow_weights && (widens_weights(node) || unpacks_weights(node))) return nullptr;
    const auto growth = growth_of(node);
    if (!growth || *growth > budget) return nullptr;
    auto result = fold(node);
    if (!result) return nullptr;
    budget -= *growth;
    return builder.constant(std::move(*result));
  });
}

}  // namespace

bool fold_constants(Graph& graph) { return fold_all(graph, false); }
bool fold_constants_but_narrow_weights(Graph& graph) { return fold_all(graph, true); }

}  // namespace sprat::passes
