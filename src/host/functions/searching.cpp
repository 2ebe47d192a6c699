// Functions that give indices: of the greatest elements, of rows in order, of what is true.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "host/functions/operands.h"
#include "host/functions/ranking.h"
#include "host/scratch.h"

namespace sprat::host {
namespace {

// Halving the candidates whenever they double takes linear time, whatever order the elements come in.
int64_t most_candidates(int64_t length, int64_t k) {
  return std::min(length, 2 * std::min(k, length) + kBlock);
}

// (x[outer, n, inner]) gives the places [outer, k, inner] of the least; if the integer is 1, of the greatest.
void top_places(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {3, 3}, 1);
  const ConstArray& x = operands[0];
  const int64_t length = x.shape[1];
  const int64_t inner = x.shape[2];
  const int64_t k = y.shape[1];
  expect_call(y.shape[0] == x.shape[0] && k <= length && y.shape[2] == inner, attrs);
  int64_t* places = checked_elements<int64_t>(y, attrs);
  const uint64_t flip = attrs.integers[0] != 0 ? UINT64_MAX : 0;

  std::vector<Ranked> spare;
  const std::span<Ranked> best = ScratchLoan::borrow(most_candidates(length, k), spare);
  SignalMeter meter;
  for (int64_t lane = 0; lane < x.shape[0] * inner; ++lane) {
    const Row row{lane / inner * length * inner + lane % inner, inner};
    uint64_t bound = UINT64_MAX;
    size_t found = 0;
    for (int64_t start = 0; start < length; start += kBlock) {
      if (static_cast<int64_t>(found) > 2 * k) {
        bring_least_forward({best.data(), std::exchange(found, k)}, k, false);
        bound = best[k - 1].key;
      }
      const int64_t count = std::min(kBlock, length - start);
      uint64_t keys[kBlock];
      load_keys(x, row.from(start), count, keys);
      for (int64_t i = 0; i < count; ++i) {
        if ((keys[i] ^ flip) <= bound) best[found++] = {keys[i] ^ flip, start + i};
      }
      meter.add(count);
    }
    bring_least_forward({best.data(), found}, k, true);
    for (int64_t i = 0; i < k; ++i) places[(lane / inner * k + i) * inner + lane % inner] = best[i].index;
  }
}

// (x[n, m]) gives the rows' numbers in lexicographic order: a stable sort by each column, from the last.
void row_order(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {2, 1});
  const int64_t rows = operands[0].shape[0];
  const int64_t columns = operands[0].shape[1];
  expect_call(y.shape[0] == rows, attrs);
  int64_t* order = checked_elements<int64_t>(y, attrs);
  std::iota(order, order + rows, 0);
  std::vector<Ranked> spare;
  const std::span<Ranked> items = ScratchLoan::borrow(rows, spare);
  for (int64_t column = columns - 1; column >= 0; --column) {
    for (int64_t i = 0; i < rows; ++i) {
      load_keys(operands[0], {order[i] * columns + column}, 1, &items[i].key);
      items[i].index = i;
    }
    bring_least_forward(items, rows, true);
    for (Ranked& item : items) item.index = order[item.index];
    for (int64_t i = 0; i < rows; ++i) order[i] = items[i].index;
  }
}

void count_true(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {1, 0});
  const int64_t size = operands[0].shape[0];
  expect_call(operands[0].dtype == DType::boolean, attrs);
  *checked_elements<int64_t>(y, attrs) =
      size - std::count(operands[0].data, operands[0].data + size, std::byte{});
}

// (booleans) gives [rank, count]: the coordinates of those that are true, in row-major order.
void places_of_true(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_call(operands.size() == 1 && operands[0].dtype == DType::boolean && y.shape.size() == 2 &&
                  y.shape[0] == std::ssize(operands[0].shape),
              attrs);
  const Sizes outer = operands[0].shape.first(y.shape[0] - 1);
  const int64_t length = operands[0].shape.back();
  const int64_t count = y.shape[1];
  int64_t* places = checked_elements<int64_t>(y, attrs);
  int64_t* last_axis = places + outer.size() * count;
  const std::byte* end = operands[0].data + product(operands[0].shape);
  PerAxis position{};
  SignalMeter meter;
  int64_t found = 0;
  for (const std::byte* row = operands[0].data; row != end; row += length, advance(position, outer)) {
    const int64_t before = found;
    // Every place is written and few are kept, since a branch on the data would be mispredicted.
    for (int64_t i = 0; i < length && found < count; ++i) {
      last_axis[found] = i;
      found += row[i] != std::byte{} ? 1 : 0;
    }
    for (size_t axis = 0; axis < outer.size(); ++axis)
      std::fill(places + axis * count + before, places + axis * count + found, position[axis]);
    meter.add(length);
  }
  expect_call(found == count, attrs);
}

// (indices[n], size) gives the indices, for an operator in which they do not count from the end.
void indices_below(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {1, 0, 1});
  expect_call(y.shape[0] == operands[0].shape[0], attrs);
  const int64_t* given = checked_elements<int64_t>(operands[0], attrs);
  const int64_t size = *checked_elements<int64_t>(operands[1], attrs);
  int64_t* checked = checked_elements<int64_t>(y, attrs);
  for (int64_t i = 0; i < y.shape[0]; ++i) {
    checked[i] = given[i];
    if (given[i] >= 0 && given[i] < size) continue;
    fail(ErrorCode::invalid_input, "it is given ", given[i], " where it needs a number from 0 to ", size - 1,
         "; check the inputs that the number comes from");
  }
}

constexpr Function kSearchingFunctions[] = {
    {"count_true", count_true}, {"indices_below", indices_below}, {"places_of_true", places_of_true},
    {"row_order", row_order},   {"top_places", top_places},
};

}  // namespace

int64_t scratch_bytes(const ir::CallAttrs& attrs, Sizes operand, Sizes result) {
  int64_t count = 0;
  if (attrs.function == "top_places" && operand.size() == 3 && result.size() == 3)
    count = most_candidates(operand[1], result[1]);
  if (attrs.function == "row_order" && operand.size() == 2) count = operand[0];
  return checked_multiply(count, int64_t{sizeof(Ranked)});
}

std::span<const Function> searching_functions() { return kSearchingFunctions; }

}  // namespace sprat::host
