// Operators that look strings or numbers up in a list among their attributes.
#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "onnx/coded_moves.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"
#include "onnx/operators/text/strings.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Tensor;
using ir::Value;

// A constant vector; for strings, the matrix of their bytes.
struct Labels {
  Tensor tensor;
  bool are_strings = false;

  int64_t count() const { return tensor.shape()[0]; }
};

Labels labels_of_texts(const std::vector<std::string_view>& texts) {
  return {text_tensor({std::ssize(texts)}, texts), true};
}

template <class T>
Labels labels_of_numbers(const std::vector<T>& numbers) {
  return {Tensor::of({std::ssize(numbers)}, numbers)};
}

Labels labels_of_constant(const Operand& constant) {
  if (coding_of(constant) == &kText) {
    return labels_of_texts(texts_in(*std::get<Coded>(constant).codes->constant()));
  }
  const Tensor& tensor = *as_tensor(constant, "its list")->constant();
  return {tensor.reshaped({tensor.size()})};
}

Labels listed_labels(NodeContext& node, std::string_view stem) {
  if (const auto constant = node.constant_operand(cat(stem, "_tensor"))) return labels_of_constant(*constant);
  if (const auto integers = node.integers(cat(stem, "_int64s"))) return labels_of_numbers(*integers);
  if (const auto reals = node.reals(cat(stem, "_floats"))) return labels_of_numbers(*reals);
  if (!node.has(cat(stem, "_strings"))) fail(ErrorCode::invalid_model, "it has no ", stem);
  return labels_of_texts(node.texts(cat(stem, "_strings")));
}

Labels default_label(NodeContext& node, const Labels& values) {
  const std::string_view text = node.has("default_string") ? node.text("default_string") : "_Unused";
  const float real = node.real("default_float", -0.0F);
  const int64_t integer = node.integer("default_int64", -1);
  if (const auto constant = node.constant_operand("default_tensor")) return labels_of_constant(*constant);
  if (values.are_strings) return labels_of_texts({text});
  return is_float(values.tensor.dtype()) ? labels_of_numbers(std::vector{real})
                                         : labels_of_numbers(Ints{integer});
}

// Keys are found by their bytes, so all NaNs must look alike, and both zeros.
Value* look_up_numbers(NodeContext& node, Term x, const Tensor& keys) {
  const auto as_rows = [&](Value* numbers) { return unsqueeze(node, numbers, {numbers->rank()}); };
  if (!is_float(x->dtype())) return look_up_rows(node, as_rows(x), keys.reshaped({keys.size(), 1}));
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  std::vector<double> numbers(keys.size());
  for (int64_t i = 0; i < keys.size(); ++i) {
    const double key = keys.number_at(i);
    numbers[i] = std::isnan(key) ? kNan : key == 0 ? 0 : key;
  }
  x = x.cast(DType::f64);
  x = x.map(Op::is_nan).select(x.like(kNan), equal(x, x.like(0)).select(x.like(0), x));
  return look_up_rows(node, as_rows(x), Tensor::of({keys.size(), 1}, numbers));
}

Value* label_encoder(NodeContext& node) {
  const Labels keys = listed_labels(node, "keys");
  const Labels values = listed_labels(node, "values");
  const Labels other = default_label(node, values);
  expect_length("values", values.count(), keys.count());
  if (other.count() != 1 || other.are_strings != values.are_strings) {
    fail(ErrorCode::invalid_model, "its default must be one element of the values' type");
  }
  if (!keys.are_strings && node.input(0)->dtype() != keys.tensor.dtype()) {
    fail(ErrorCode::invalid_model, "its input is ", node.input(0)->dtype(), ", but its keys are ",
         keys.tensor.dtype());
  }
  Value* found = keys.are_strings ? look_up_rows(node, strings_input(node, 0), keys.tensor)
                                  : look_up_numbers(node, Term(node, node.input(0)), keys.tensor);
  std::vector parts = {node.constant(values.tensor),
                       node.cast(node.constant(other.tensor), values.tensor.dtype())};
  if (values.are_strings) pad_to_one_width(node, parts);
  Value* y = node.add(Op::gather, {node.add(Op::concat, parts, ir::AxisAttrs{0}), found}, ir::AxisAttrs{0});
  node.set_output(0, with_coding(y, values.are_strings ? &kText : nullptr));
  return nullptr;
}

// The input and the pool of n-grams, as integers that are equal where their tokens are.
struct Tokens {
  Value* input;
  Ints pool;
  /// One that the pool lacks.
  int64_t stranger = 0;
};

Tokens tokens_of(NodeContext& node) {
  if (std::optional<Ints> pool = node.integers("pool_int64s")) {
    if (!is_integer(node.input(0)->dtype())) fail(ErrorCode::invalid_model, "its input must be integers");
    Tokens tokens = {node.cast(node.input(0), DType::i64), *pool};
    std::ranges::sort(*pool);
    for (const int64_t token : *pool) tokens.stranger += token == tokens.stranger ? 1 : 0;
    return tokens;
  }
  const std::vector<std::string_view> words = node.texts("pool_strings");
  Tokens tokens = {look_up_rows(node, strings_input(node, 0), labels_of_texts(words).tensor), {}, -1};
  std::unordered_map<std::string_view, int64_t> last_places;
  for (int64_t i = 0; i < std::ssize(words); ++i) last_places[words[i]] = i;
  for (const std::string_view word : words) tokens.pool.push_back(last_places.at(word));
  return tokens;
}

// Those of each row of a matrix, for each distance between their tokens: [rows, grams, length].
Value* grams_in(NodeContext& node, Value* rows, int64_t stranger, int64_t length, int64_t most_skipped) {
  const Dim size = rows->shape()[1];
  const Dim distances = length == 1 ? Dim(1) : ir::min(size, std::min<int64_t>(most_skipped, INT32_MAX) + 1);
  const Term distance = Term(node, node.iota(distances, 0, 3)) + 1;
  Term places = distance.with(node.iota(size, 1, 3)) + distance * distance.with(node.iota(length, 2, 3));
  // One that runs past the end has the stranger in it.
  places = places.map(Op::min, node.number(size)).reshape({distances * size, length});
  rows = node.add(Op::pad, {rows, node.number(stranger)}, ir::PadAttrs{{0, 0}, {0, 1}});
  return node.add(Op::gather, {rows, places}, ir::AxisAttrs{1});
}

// `columns` has the output's column for each n-gram of the pool, and `width` is past them all.
Term count_grams(NodeContext& node, const Tokens& tokens, Value* rows, std::span<const int64_t> columns,
                 int64_t width) {
  const int64_t shortest = node.integer("min_gram_length");
  const int64_t longest = node.integer("max_gram_length");
  const int64_t most_skipped = node.integer("max_skip_count");
  if (shortest < 1 || longest < shortest || most_skipped < 0) {
    fail(ErrorCode::invalid_model,
         "its lengths must be positive and ascend, and max_skip_count be 0 or more");
  }
  Ints starts = node.integers("ngram_counts").value_or(Ints());
  starts.push_back(std::ssize(tokens.pool));
  if (starts.size() < 2 || starts[0] < 0 || !std::ranges::is_sorted(starts)) {
    fail(ErrorCode::invalid_model, "its ngram_counts must be ascending places in the pool");
  }
  // What the pool lacks is counted in a further column.
  Value* counts = node.broadcast(node.scalar(DType::f32, 0), {rows->shape()[0], width + 1});
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Ints pool(tokens.pool.begin() + starts[length - 1], tokens.pool.begin() + starts[length]);
    const int64_t count = std::ssize(pool) / length;
    if (count * length != std::ssize(pool) || count > std::ssize(columns)) {
      fail(ErrorCode::invalid_model, "its pool, ngram_counts and ngram_indexes disagree on the ", length,
           "-grams");
    }
    Ints own(columns.begin(), columns.begin() + count);
    columns = columns.subspan(count);
    if (count == 0 || length < shortest || length > longest) continue;
    own.push_back(width);
    Value* found = look_up_rows(node, grams_in(node, rows, tokens.stranger, length, most_skipped),
                                Tensor::of({count, length}, pool));
    Value* places =
        node.add(Op::gather, {node.constant(Tensor::of({count + 1}, own)), found}, ir::AxisAttrs{0});
    Value* ones = node.broadcast(node.scalar(DType::f32, 1), places->shape());
    counts =
        node.add(Op::scatter_elements, {counts, places, ones}, ir::ScatterAttrs{1, ir::ScatterMode::add});
  }
  return {node, node.slice(counts, 1, 0, width)};
}

// Both lists are in the order of the pool.
Value* column_weights(NodeContext& node, const Ints& columns, const std::vector<float>& weights,
                      int64_t width) {
  const int64_t count = std::ssize(columns);
  expect_length("weights", weights.size(), count);
  std::unordered_map<int64_t, float> seen;
  for (int64_t i = 0; i < count; ++i) {
    if (const auto [earlier, is_new] = seen.emplace(columns[i], weights[i]);
        !is_new && earlier->second != weights[i]) {
      fail(ErrorCode::unsupported, "two n-grams of different weights share the output's place ", columns[i]);
    }
  }
  return node.add(Op::scatter_elements,
                  {node.broadcast(node.scalar(DType::f32, 0), {width}),
                   node.constant(Tensor::of({count}, columns)), node.constant(Tensor::of({count}, weights))},
                  ir::ScatterAttrs{});
}

Value* tf_idf_vectorizer(NodeContext& node) {
  const Tokens tokens = tokens_of(node);
  const int64_t rank = tokens.input->rank();
  if (rank != 1 && rank != 2)
    fail(ErrorCode::invalid_model, "its input has rank ", rank, ", but needs 1 or 2");
  const Ints columns = node.integers("ngram_indexes").value_or(Ints());
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) > INT32_MAX) {
    fail(ErrorCode::invalid_model, "its ngram_indexes must be one or more places in the output");
  }
  const int64_t width = std::ranges::max(columns) + 1;
  Term y = count_grams(node, tokens, node.with_rank(tokens.input, 2), columns, width);

  const std::string_view mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = y.map(Op::min, y.like(1));
  const std::vector<float> weights = node.reals("weights").value_or(std::vector<float>());
  if (mode != "TF" && !weights.empty()) y = y * y.with(column_weights(node, columns, weights, width));
  return rank == 1 ? y.reshape({width}) : y;
}

constexpr Operator kVocabularyOperators[] = {
    {"TfIdfVectorizer", 1, tf_idf_vectorizer},
    {"ai.onnx.ml.LabelEncoder", 1, label_encoder},
};

}  // namespace

Family vocabulary_operators() { return kVocabularyOperators; }

}  // namespace sprat::onnx
