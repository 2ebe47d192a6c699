// Matrix products, and Einsum as a chain of them.
#include <algorithm>
#include <cmath>
#include <string>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Shape;
using ir::Value;

// A vector has one value for each row of the first operand, or each column of the second.
Value* zero_point_for(NodeContext& node, size_t index, const Value* matrices) {
  Value* zero_point = node.optional_input(index + 2);
  if (!zero_point) return node.scalar(matrices->dtype(), 0);
  if (ir::element_count(zero_point->shape()) == 1) return node.reshape(zero_point, {});
  if (index == 0 && zero_point->rank() == 1) zero_point = unsqueeze(node, zero_point, {1});
  return aligned_to(node, zero_point, matrices->shape(), "a zero point");
}

template <Op kProduct>
Value* matmul(NodeContext& node) {
  Value* a = node.input_of_rank(0, 1);
  Value* b = node.input_of_rank(1, 1);
  const int64_t rank = std::max({a->rank(), b->rank(), int64_t{2}});
  Ints added;
  if (a->rank() == 1) added.push_back(rank - 2);
  if (b->rank() == 1) {
    added.push_back(rank - 1);
    b = unsqueeze(node, b, {1});
  }
  a = node.with_rank(a, rank);
  if (b->rank() > 2) b = node.with_rank(b, rank);
  std::vector<Value*> operands = {a, b};
  if (kProduct == Op::integer_matmul)
    operands = {a, b, zero_point_for(node, 0, a), zero_point_for(node, 1, b)};
  return squeeze(node, node.add(kProduct, std::move(operands), ir::MatMulAttrs{}), added);
}

Value* gemm(NodeContext& node) {
  Value* a = node.opset() < 29 ? node.input_of_rank(0, 2, 2) : node.input_of_rank(0, 1);
  Value* b = node.input_of_rank(1, 2, 2);
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  if (!is_float(a->dtype()) && (alpha != std::floor(alpha) || beta != std::floor(beta))) {
    fail(ErrorCode::unsupported, "a fractional alpha or beta is not supported for integers");
  }
  const int64_t rank = a->rank();
  if (node.integer("transA", 0) != 0 && rank > 1) a = move_axis(node, a, rank - 1, rank - 2);
  Value* rows = node.add(Op::matmul, {rank > 1 ? a : node.with_rank(a, 2), b},
                         ir::MatMulAttrs{node.integer("transB", 0) != 0});
  const Term product = Term(node, rank > 1 ? rows : squeeze(node, rows, {0})) * alpha;
  Value* c = node.optional_input(2);
  if (!c || beta == 0) return product;
  return product + product.with(aligned_to(node, c, product->shape(), "the bias")) * beta;
}

Value* determinant(NodeContext& node) {
  Value* x = node.input_of_rank(0, 2);
  const Shape batch(x->shape().begin(), x->shape().end() - 2);
  const Dim size = x->shape().back();
  node.require(ir::Relation::equal, x->shape()[x->rank() - 2], size,
               "a matrix has {} rows and {} columns, but must be square");
  Value* matrices = node.reshape(node.cast(x, DType::f64), {ir::element_count(batch), size, size});
  Value* y = node.call({"determinants", DType::f64, {ir::element_count(batch)}}, {matrices});
  return node.cast(node.reshape(y, batch), x->dtype());
}

// One character an axis. The axes that an ellipsis stands for get codes below any letter's.
using Labels = std::string;

struct Labelled {
  Value* value;
  Labels labels;

  Dim size_of(char label) const { return value->shape()[labels.find(label)]; }
  Shape sizes_of(const Labels& wanted) const {
    Shape sizes;
    for (const char label : wanted) sizes.push_back(size_of(label));
    return sizes;
  }
};

bool holds(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels common(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !holds(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return holds(others, label); });
  return labels;
}

// Counted from the end, so that ellipses of different lengths line up as broadcasting does.
Labels ellipsis_labels(int64_t count) {
  Labels labels;
  for (int64_t code = count; code > 0; --code) labels.push_back(static_cast<char>(code));
  return labels;
}

constexpr std::string_view kEllipsis = "...";

Labels parse_labels(std::string term, int64_t ellipsis_rank) {
  const size_t ellipsis = term.find(kEllipsis);
  if (ellipsis != std::string::npos) term.erase(ellipsis, kEllipsis.size());
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(term, is_letter)) {
    fail(ErrorCode::invalid_model, "a term of the equation has more than letters and one ellipsis");
  }
  return ellipsis == std::string::npos ? term : term.insert(ellipsis, ellipsis_labels(ellipsis_rank));
}

std::vector<Labelled> label_inputs(NodeContext& node, std::string_view terms) {
  expect_length("equation", std::ranges::count(terms, ',') + 1, static_cast<int64_t>(node.input_count()));
  std::vector<Labelled> operands;
  for (Value* value : node.inputs()) {
    const std::string term(terms.substr(0, terms.find(',')));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    operands.push_back({value, parse_labels(term, value->rank() - std::ssize(term) + std::ssize(kEllipsis))});
    if (std::ssize(operands.back().labels) != value->rank()) {
      fail(ErrorCode::invalid_model, "the term ", in_quotes(term), " does not fit ", value->type());
    }
  }
  return operands;
}

// Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
Labels label_output(const Labels& all, std::optional<std::string> term) {
  int64_t ellipsis_rank = 0;
  while (ellipsis_rank < ir::kMaxRank && holds(all, static_cast<char>(ellipsis_rank + 1))) ++ellipsis_rank;
  if (!term) {
    term = kEllipsis;
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all, letter) == 1) term->push_back(letter);
    }
  }
  Labels labels = parse_labels(*term, ellipsis_rank);
  for (const char label : labels) {
    if (!holds(all, label) || std::ranges::count(labels, label) > 1) {
      fail(ErrorCode::invalid_model, "the result ", in_quotes(*term), " repeats a label, or has a new one");
    }
  }
  return labels;
}

Value* arranged(NodeContext& node, const Labelled& x, const Labels& order) {
  Ints perm;
  for (const char label : order) perm.push_back(static_cast<int64_t>(x.labels.find(label)));
  return node.transpose(x.value, std::move(perm));
}

Labelled take_diagonals(NodeContext& node, Labelled x) {
  for (int64_t axis = x.value->rank() - 1; axis > 0; --axis) {
    const auto twin = static_cast<int64_t>(x.labels.find(x.labels[axis]));
    if (twin == axis) continue;
    Shape shape = x.value->shape();
    const Dim size = shape[twin];
    node.require(ir::Relation::equal, size, shape[axis], "two axes with one label have sizes {} and {}");
    shape[axis] = 1;
    Value* indices = node.broadcast(node.iota(size, twin, x.value->rank()), shape);
    x.value = squeeze(node, node.add(Op::gather_elements, {x.value, indices}, ir::AxisAttrs{axis}), {axis});
    x.labels.erase(axis, 1);
  }
  return x;
}

Labelled sum_all_but(NodeContext& node, const Labelled& x, const Labels& kept) {
  Ints axes;
  for (const char label : without(x.labels, kept)) axes.push_back(static_cast<int64_t>(x.labels.find(label)));
  return {squeeze(node, node.reduce(x.value, ir::ReduceKind::sum, axes), axes), common(x.labels, kept)};
}

Labelled contract(NodeContext& node, Labelled a, Labelled b, const Labels& kept) {
  // Where one operand broadcasts along a summed axis, the other can be summed along it first.
  Labels shared = common(a.labels, b.labels);
  std::erase_if(shared, [&](char label) { return (a.size_of(label) == 1) != (b.size_of(label) == 1); });
  a = sum_all_but(node, a, kept + shared);
  b = sum_all_but(node, b, kept + shared);
  const Labels batch = common(common(a.labels, b.labels), kept);
  const Labels inner = without(common(a.labels, b.labels), kept);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  for (const char label : inner) {
    node.require(ir::Relation::equal, a.size_of(label), b.size_of(label),
                 "two axes that are summed together have sizes {} and {}");
  }

  const auto as_matrices = [&](const Labelled& x, const Labels& first, const Labels& second) {
    Shape shape = x.sizes_of(batch);
    shape.push_back(ir::element_count(x.sizes_of(first)));
    shape.push_back(ir::element_count(x.sizes_of(second)));
    return node.reshape(arranged(node, x, batch + first + second), std::move(shape));
  };
  const bool transpose_b = !inner.empty() && holds(inner, b.labels.back());
  Value* left = as_matrices(a, rows, inner);
  Value* right = transpose_b ? as_matrices(b, columns, inner) : as_matrices(b, inner, columns);
  Value* product = node.add(Op::matmul, {left, right}, ir::MatMulAttrs{transpose_b});

  Shape shape(product->shape().begin(), product->shape().end() - 2);
  for (const char label : rows) shape.push_back(a.size_of(label));
  for (const char label : columns) shape.push_back(b.size_of(label));
  return {node.reshape(product, std::move(shape)), batch + rows + columns};
}

Value* einsum(NodeContext& node) {
  std::string equation(node.text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Labelled> operands = label_inputs(node, std::string_view(equation).substr(0, arrow));
  Labels pending;
  for (const Labelled& operand : operands) pending += operand.labels;
  const Labels output = label_output(
      pending, arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)));

  std::optional<Labelled> result;
  for (const Labelled& operand : operands) {
    pending.erase(0, operand.labels.size());
    const Labelled next = take_diagonals(node, operand);
    result = result ? contract(node, *result, next, output + pending) : next;
  }
  return arranged(node, sum_all_but(node, result.value(), output), output);
}

// Each step of an Einsum looks at all the operands that are left.
constexpr size_t kMostEinsumInputs = 64;

constexpr Operator kProductOperators[] = {
    {"Det", 1, determinant},
    {"Einsum", kMostEinsumInputs, einsum},
    {"Gemm", 3, gemm},
    {"MatMul", 2, matmul<Op::matmul>},
    {"MatMulInteger", 4, matmul<Op::integer_matmul>},
};

}  // namespace

Family product_operators() { return kProductOperators; }

}  // namespace sprat::onnx
