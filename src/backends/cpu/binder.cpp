#include "backends/cpu/binder.h"

#include <algorithm>

#include "backends/cpu/copy.h"
#include "base/signal.h"

namespace sprat::cpu {

Binder::Binder(const LoweredPart& part, const KernelSet& kernels, const Weights& weights,
               const ir::Bindings& sizes, int threads, Schedule& schedule)
    : part_(part),
      kernels_(kernels),
      weights_(weights),
      sizes_(sizes),
      threads_(threads),
      schedule_(&schedule),
      places_(part.types.size()) {}

void Binder::bind_inputs() {
  for (int64_t index = 0; const Slot slot : part_.inputs)
    restore(slot, whole_buffer(schedule_->add_input(index++), slot));
}

void Binder::bind_constants() {
  for (const auto& [slot, weight] : part_.constants)
    restore(slot, whole_buffer(schedule_->add_constant(weights_.bytes(weight)), slot));
}

void Binder::restore(Slot slot, const View& view) {
  View*& place = places_[static_cast<size_t>(slot)];
  if (place == nullptr) {
    place = &views_.emplace_back(view);
  } else {
    *place = view;
  }
}

const View& Binder::view(Slot slot) const {
  const View* place = places_[static_cast<size_t>(slot)];
  if (place == nullptr) throw NoView();
  if (!ir::is_static(type(slot).shape)) {
    trace_.is_dynamic = true;
  } else if (trace_.lists_views) {
    trace_.read.emplace_back(slot, *place);
  }
  return *place;
}

void Binder::define(Slot slot, const View& view) {
  if (trace_.lists_views && ir::is_static(type(slot).shape)) trace_.defined.emplace_back(slot, view);
  restore(slot, view);
}

Ints Binder::evaluate(const ir::Shape& shape) const {
  trace_.is_dynamic = trace_.is_dynamic || !ir::is_static(shape);
  Ints sizes(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) sizes[axis] = shape[axis].evaluate(sizes_);
  return sizes;
}

View Binder::whole_buffer(int64_t buffer, Slot slot) const {
  const Ints sizes = shape(slot);
  return {buffer, 0, type(slot).dtype, sizes, dense_strides(sizes)};
}

void Binder::bind_step(const Step& step) {
  check_signal();
  origin_ = step.origin;
  try {
    const Ints sizes = shape(step.result);
    const size_t earlier_buffers = schedule_->mark().buffers;
    const View result =
        product(sizes) == 0 ? allocate(sizes, type(step.result).dtype) : step.bind(*this, sizes);
    define(step.result, result);
    if (std::cmp_greater_equal(result.buffer, earlier_buffers)) schedule_->mark_written(result.buffer);
    if (deferred_.empty()) weight_bytes_ = 0;
  } catch (const Error& error) {
    throw error.within(to_string(origin_));
  }
}

void Binder::bind_outputs() {
  for (int64_t index = 0; const Slot slot : part_.outputs) {
    const View& result = view(slot);
    if (!schedule_->redirect_to_output(result, index)) {
      origin_ = part_.output_origins[index];
      const View output = allocate(result.shape, result.dtype);
      schedule_->redirect_to_output(output, index);
      emit_copy(*this, result, output);
    }
    ++index;
  }
}

View Binder::allocate(const Ints& shape, DType dtype) {
  const int64_t bytes = checked_multiply(product(shape), size_of(dtype));
  Memory::check_size(bytes);
  return {schedule_->add_temporary(bytes), 0, dtype, shape, dense_strides(shape)};
}

View Binder::dense(const View& view) {
  if (view.is_dense()) return {view.buffer, view.offset, view.dtype, view.shape, dense_strides(view.shape)};
  View copy = allocate(view.shape, view.dtype);
  emit_copy(*this, view, copy);
  return copy;
}

View Binder::dense(Slot slot) {
  define(slot, dense(view(slot)));
  return view(slot);
}

View Binder::rows(Slot slot) {
  std::optional<View> matrix = view(slot).as_rows();
  return matrix ? *std::move(matrix) : *dense(slot).as_rows();
}

View Binder::defer(Slot slot, RowSource source) {
  trace_.is_entangled = true;
  source.origin = origin_;
  deferred_[slot] = std::move(source);
  return whole_buffer(-1, slot);
}

std::optional<RowSource> Binder::take_deferred(Slot slot) {
  auto entry = deferred_.extract(slot);
  if (entry.empty()) return std::nullopt;
  trace_.is_entangled = true;
  origin_ = entry.mapped().origin.merged(origin_);
  return std::move(entry.mapped());
}

void Binder::emit(std::string kernel, const std::vector<View>& operands, Call call, int64_t flops) {
  schedule_->add_call({.kernel = std::move(kernel), .origin = origin_, .flops = flops}, operands,
                      std::move(call), flops > 0 ? std::exchange(weight_bytes_, 0) : 0);
}

void Binder::emit_reference(std::string kernel, const std::vector<View>& operands, Call call) {
  schedule_->add_call({.kernel = std::move(kernel), .origin = origin_, .reference = true}, operands,
                      std::move(call), 0);
}

}  // namespace sprat::cpu
