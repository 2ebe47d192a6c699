#include "onnx/folding_builder.h"

#include <algorithm>

#include "host/evaluate.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Value;

// Takes in shapes and per-channel vectors. Larger folds read weights, and are for the passes to weigh.
constexpr int64_t kLargestFold = 1 << 14;

// Every folded constant lives until the import ends. Past this many elements, only shapes are folded.
constexpr int64_t kMostFoldedElements = 1 << 24;

bool fits_in(const Value* value, int64_t limit) {
  int64_t count = 1;
  for (const Dim& size : value->shape()) {
    if (!size.is_constant() || size.value() > limit) return false;
    count *= std::max<int64_t>(size.value(), 1);
    if (count > limit) return false;
  }
  return true;
}

std::optional<ir::Tensor> fold(const Region& region, const ir::Node& node, int64_t limit) {
  // A window's work is not bounded by the sizes of its operands.
  if (ir::is_composite(node.op()) || node.op() == Op::conv || node.op() == Op::integer_conv ||
      node.op() == Op::pool || node.op() == Op::lstm)
    return std::nullopt;
  const auto is_small_constant = [&](const Value* input) {
    return region.elements_of(input) && fits_in(input, limit);
  };
  if (!std::ranges::all_of(node.inputs(), is_small_constant) || !fits_in(node.output(), limit))
    return std::nullopt;
  std::vector<ir::Symbol> symbols;
  ir::collect_symbols(node.attributes(), symbols);
  if (!symbols.empty()) return std::nullopt;

  std::vector<ir::Tensor> operands;
  for (const Value* input : node.inputs()) operands.push_back(*region.elements_of(input));
  try {
    return host::fold(node.op(), node.attributes(), operands, node.output()->type());
  } catch (const Error& error) {
    // A fault in the data is the run's to report: the node may lie in a branch that is never taken.
    if (error.code() != ErrorCode::invalid_input) throw;
    return std::nullopt;
  }
}

std::vector<Dim> numerators(const Elements& elements) {
  std::vector<Dim> dims;
  for (const Fraction& element : elements) dims.push_back(element.numerator);
  return dims;
}

void expect_integers(const Value* value, std::string_view what) {
  if (!is_integer(value->dtype())) {
    fail(ErrorCode::invalid_model, what, " must be of an integer type, not ", value->dtype());
  }
}

}  // namespace

Value* FoldingBuilder::add(Op op, std::vector<Value*> inputs, ir::Attributes attributes) {
  Value* result = Builder::add(op, std::move(inputs), std::move(attributes));
  const ir::Node& node = *result->producer();
  const auto is_dequantized = [&](const Value* input) { return region_.dequantized.contains(input); };
  if (op == Op::dequantize || std::ranges::any_of(node.inputs(), is_dequantized)) {
    if (std::optional<ir::Tensor> elements = fold(region_, node, SizeTracker::kMaxElements)) {
      region_.dequantized.emplace(result, std::move(*elements));
    }
    return result;
  }
  int64_t& folded_elements = region_.ledger.folded_elements;
  const int64_t limit = folded_elements < kMostFoldedElements ? kLargestFold : SizeTracker::kMaxElements;
  if (std::optional<ir::Tensor> folded = fold(region_, node, limit)) {
    folded_elements += folded->size();
    return constant(std::move(*folded));
  }
  std::optional<Elements> elements = tracker().derive(node);
  return elements ? tracked(result, std::move(*elements)) : result;
}

Value* FoldingBuilder::tracked(Value* value, Elements elements) {
  const ir::Ints shape = ir::to_ints(value->shape());
  if (value->dtype() == DType::i64) return dims(shape, numerators(elements));

  const auto is_constant = [](const Fraction& x) {
    return x.numerator.is_constant() && x.denominator.is_constant();
  };
  if (!std::ranges::all_of(elements, is_constant)) {
    region_.tracker.record(value, std::move(elements));
    return value;
  }
  std::vector<double> numbers;
  for (const auto& [top, bottom] : elements) {
    numbers.push_back(static_cast<double>(top.value()) / static_cast<double>(bottom.value()));
  }
  return cast(constant(ir::Tensor::of(shape, numbers)), value->dtype());
}

Value* FoldingBuilder::dims(ir::Ints shape, std::vector<Dim> values) {
  if (ir::is_static(values)) return constant(ir::Tensor::of(std::move(shape), ir::to_ints(values)));
  Elements elements;
  for (const Dim& value : values) elements.push_back({value});
  Value* result = Builder::add(Op::dims, {}, ir::DimsAttrs{std::move(shape), std::move(values)});
  region_.tracker.record(result, std::move(elements));
  return result;
}

Value* FoldingBuilder::iota(const Dim& count, int64_t axis, int64_t rank) {
  ir::Shape shape(rank, 1);
  shape.at(axis) = count;
  return reshape(add(Op::iota, {}, ir::ShapeAttrs{{count}}), std::move(shape));
}

int64_t FoldingBuilder::list_length(const Value* list, std::string_view what) {
  expect_integers(list, what);
  const int64_t length = known(ir::element_count(list->shape()), cat("the length of ", what));
  if (!list->constant() && length > kLargestFold) {
    fail(ErrorCode::unsupported, what, " has ", length, " values, above the limit of ", kLargestFold);
  }
  return length;
}

std::vector<Dim> FoldingBuilder::dims_of(Value* value, std::string_view what) {
  list_length(value, what);
  if (region_.elements_of(value)) return ir::to_shape(known_integers(value, what));
  if (const std::optional<Elements> elements = tracker().elements(value)) return numerators(*elements);

  // Where only some entries of a list come from data, the others keep their expressions.
  const ir::Node* producer = value->producer();
  const bool is_joined = producer && producer->op() == Op::concat && value->rank() == 1;
  std::vector<Dim> list;
  for (Value* part : is_joined ? producer->inputs() : std::span(&value, 1)) {
    std::optional<Elements> elements = tracker().elements(part);
    if (!elements) {
      elements.emplace();
      for (const Dim& symbol : read_dims(cast(part, DType::i64), false)) elements->push_back({symbol});
      if (!part->constant()) region_.tracker.record(part, *elements);
    }
    for (const Fraction& element : *elements) list.push_back(element.numerator);
  }
  return list;
}

Dim FoldingBuilder::dim_of(Value* value, std::string_view what) {
  expect_integers(value, what);
  if (value->rank() > 0) {
    require(ir::Relation::equal, ir::element_count(value->shape()), 1, cat(what, " has {} values, not {}"));
  }
  return dims_of(reshape(value, {}), what)[0];
}

ir::Shape FoldingBuilder::shape_entries_of(Value* value, std::string_view what) {
  if (const int64_t rank = list_length(value, what); rank > ir::kMaxRank) {
    fail(ErrorCode::unsupported, what, " has ", rank, " entries, above the limit of ", ir::kMaxRank, " axes");
  }
  return dims_of(value, what);
}

ir::Shape FoldingBuilder::sizes_of(Value* value, std::string_view what) {
  ir::Shape sizes = shape_entries_of(value, what);
  for (const Dim& size : sizes) require_size(size, what);
  return sizes;
}

void FoldingBuilder::require_size(const Dim& size, std::string_view what) {
  if (tracker().never_negative(size)) return;
  require(ir::Relation::at_most, 0, size, cat("a size in ", what, " must be at least {}, but is {}"));
}

std::vector<Dim> FoldingBuilder::read_dims(Value* value, bool are_sizes) {
  std::vector<Dim> symbols(ir::element_count(value->shape()).value());
  if (symbols.empty()) return symbols;
  for (Dim& symbol : symbols) symbol = region_.symbols().add({.source = value}, are_sizes);
  const ir::Ints shape = {std::ssize(symbols)};
  graph().add_node({.op = Op::read_dims,
                    .inputs = {reshape(value, ir::to_shape(shape))},
                    .attributes = ir::DimsAttrs{shape, symbols},
                    .origin = origin()});
  return symbols;
}

Value* FoldingBuilder::as_setting(Value* value) {
  const auto found = region_.dequantized.find(value);
  return found == region_.dequantized.end() ? value : constant(found->second);
}

const ir::Tensor& FoldingBuilder::known(const Value* value, std::string_view what) const {
  if (const ir::Tensor* elements = region_.elements_of(value)) return *elements;
  DecidingInputs inputs = region_.inputs_behind(value);
  if (!inputs.by_value.empty() || !inputs.by_shape.empty()) throw InputsNeeded(std::move(inputs));
  fail(ErrorCode::unsupported, what, " must be known before the model runs, but only the run computes it; ",
       "export the model with a constant there");
}

int64_t FoldingBuilder::known(const Dim& dim, std::string_view what) {
  return dim.is_constant() ? dim.value() : known(number(dim), what).integer_at(0);
}

ir::Ints FoldingBuilder::known_integers(const Value* value, std::string_view what) const {
  expect_integers(value, what);
  if (ir::element_count(value->shape()) == 0) return {};
  const ir::Tensor& tensor = known(value, what);
  ir::Ints integers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) integers[i] = tensor.integer_at(i);
  return integers;
}

}  // namespace sprat::onnx
