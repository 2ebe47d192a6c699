// Each step is one product by the packed recurrence, and then the cell's arithmetic. A layer runs all its
// steps before the next layer starts, so that its weights stay in the cache.
#include "backends/cpu/ops/blocking.h"
#include "backends/cpu/ops/matmul.h"
#include "backends/cpu/ops/ops.h"
#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

class Lstm {
  enum Operand : uint8_t { kGates, kPacked, kHidden, kCell, kPeepholes, kSums, kResult };

 public:
  Lstm(const Binder& binder, const Ints& shape, const float* weights)
      : map_(&binder.kernels().map),
        weights_(weights),
        layers_(shape[1]),
        steps_(shape[2]),
        batch_(shape[3]),
        units_(shape[4]),
        sizes_{.rows = batch_,
               .columns = 4 * units_,
               .a_stride = units_,
               .depth = units_,
               .panel_stride = units_ * kPanel,
               .c_stride = 4 * units_,
               .epilogue = {.residual_stride = 4 * units_}},
        blocking_(binder.kernels(), sizes_, 1, binder.threads()) {}

  void operator()(const Frame& frame) const {
    const int64_t state = batch_ * units_;
    for (int64_t layer = 0; layer < layers_; ++layer) {
      ProductBlock product = sizes_;
      product.a = frame.at(kHidden) + layer * state;
      product.b = (weights_ ? weights_ : frame.at(kPacked)) + layer * round_up(4 * units_, kPanel) * units_;
      product.c = frame.at(kSums);
      const float* old_cell = frame.at(kCell) + layer * state;
      const float* peepholes = frame.at(kPeepholes) ? frame.at(kPeepholes) + layer * 3 * units_ : nullptr;
      for (int64_t step = layer * steps_; step < (layer + 1) * steps_; ++step) {
        product.epilogue.residual = frame.at(kGates) + step * 4 * state;
        frame.pool().parallel_for(blocking_.tasks(),
                                  [&](int64_t task, int) { blocking_.run(product, task); });
        float* hidden = frame.at(kResult) + step * state;
        float* cell = hidden + layers_ * steps_ * state;
        for_ranges(frame.pool(), batch_, 8 * units_ + 100, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin * units_; row < end * units_; row += units_)
            advance(product.c + 4 * row, peepholes, old_cell + row, cell + row, hidden + row);
        });
        product.a = hidden;
        old_cell = cell;
      }
    }
  }

 private:
  void apply(MapKernel kernel, float* result, const float* a, const float* b = nullptr) const {
    kernel({.inputs = {{a}, {b}}, .output = result, .rows = 1, .columns = units_});
  }

  // Until its own turn, `hidden` holds what lies between the other calls.
  void advance(float* sums, const float* peepholes, const float* old_cell, float* cell, float* hidden) const {
    const auto gate = [&](int64_t which, const float* seen) {
      float* sum = sums + which * units_;
      if (peepholes != nullptr) {
        apply(map_->mul, hidden, peepholes + which * units_, seen);
        apply(map_->add, sum, sum, hidden);
      }
      apply(map_->sigmoid, sum, sum);
      return sum;
    };
    float* candidate = sums + 3 * units_;
    apply(map_->tanh, candidate, candidate);
    apply(map_->mul, candidate, candidate, gate(0, old_cell));
    apply(map_->mul, cell, old_cell, gate(2, old_cell));
    apply(map_->add, cell, cell, candidate);
    apply(map_->tanh, candidate, cell);
    apply(map_->mul, hidden, candidate, gate(1, cell));
  }

  const MapKernels* map_;
  const float* weights_;
  int64_t layers_;
  int64_t steps_;
  int64_t batch_;
  int64_t units_;
  ProductBlock sizes_;
  Blocking blocking_;
};

}  // namespace

BindFunction lower_lstm(Lowering& lowering, const ir::Node& node) {
  std::optional<WeightId> weights;
  if (const ir::Tensor* recurrence = node.input(1)->constant()) {
    const Ints& shape = recurrence->shape();
    weights = lowering.weights().request(recurrence->reshaped({shape[0], shape[1], shape[2], 1}),
                                         WeightLayout::filters);
  }
  const Slot recurrence = weights ? Slot{} : lowering.slot(node.input(1));
  return [=, gates = lowering.slot(node.input(0)), others = lowering.slots(node.inputs().subspan(2))](
             Binder& binder, const Ints& shape) {
    const View inputs = binder.dense(gates);
    const View packed =
        weights ? View() : emit_packed(binder, binder.view(recurrence).with_last_two_swapped());
    View result = binder.allocate(shape);
    binder.emit("lstm",
                {inputs, packed, binder.dense(others[0]), binder.dense(others[1]),
                 others.size() > 2 ? binder.dense(others[2]) : View(),
                 binder.allocate({shape[3], 4 * shape[4]}), result},
                Lstm(binder, shape, weights ? binder.weights().floats(*weights) : nullptr),
                2 * inputs.size() * shape[4]);
    return result;
  };
}

}  // namespace sprat::cpu
