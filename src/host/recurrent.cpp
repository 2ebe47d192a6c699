#include <array>
#include <cmath>

#include "host/primitives.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

enum Gate : uint8_t { kInputGate, kOutputGate, kForgetGate, kCellGate };

double element_of(const ConstArray& array, int64_t offset) {
  double value = 0;
  load(array, {offset}, 1, &value);
  return value;
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

void lstm(Operands operands, const Array& y) {
  const int64_t layers = y.shape[1];
  const int64_t steps = y.shape[2];
  const int64_t batch = y.shape[3];
  const int64_t units = y.shape[4];
  const int64_t first_cell = layers * steps * batch * units;
  const ConstArray states = {y.dtype, y.shape, y.data};
  const Dot<double> dot = dot_for<double>(y.dtype);
  SignalMeter meter;

  for (int64_t row = 0; row < layers * steps * batch; ++row) {
    const int64_t layer = row / (steps * batch);
    const bool is_first = row / batch % steps == 0;
    const int64_t before = (is_first ? layer * batch + row % batch : row - batch) * units;
    for (int64_t unit = 0; unit < units; ++unit) {
      meter.add(4 * units);
      const auto gate = [&](Gate which, double cell) {
        const int64_t column = which * units + unit;
        const double sum = element_of(operands[0], 4 * units * row + column) +
                           dot((is_first ? operands[2] : states).data, {before, 1}, operands[1].data,
                               {(4 * units * layer + column) * units, 1}, units);
        if (which == kCellGate || operands.size() < 5) return sum;
        return sum + cell * element_of(operands[4], 3 * units * layer + column);
      };
      const double old_cell =
          is_first ? element_of(operands[3], before + unit) : element_of(states, first_cell + before + unit);
      const double cell = logistic(gate(kForgetGate, old_cell)) * old_cell +
                          logistic(gate(kInputGate, old_cell)) * std::tanh(gate(kCellGate, 0));
      const double hidden = logistic(gate(kOutputGate, cell)) * std::tanh(cell);
      store(y, {row * units + unit}, 1, &hidden);
      store(y, {first_cell + row * units + unit}, 1, &cell);
    }
  }
}

}  // namespace sprat::host
