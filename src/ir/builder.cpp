#include "ir/builder.h"

#include <algorithm>

namespace sprat::ir {

Value* Builder::add(Op op, std::vector<Value*> inputs, Attributes attributes) {
  NodeSpec spec{
      .op = op, .inputs = std::move(inputs), .attributes = std::move(attributes), .origin = origin_};
  return graph_->add_node(std::move(spec), before_)->output();
}

Value* Builder::map(Op op, std::vector<Value*> inputs, Attributes attributes) {
  int64_t rank = 0;
  for (const Value* input : inputs) rank = std::max(rank, input->rank());
  for (Value*& input : inputs) {
    if (input->rank() > 0) input = with_rank(input, rank);
  }
  return add(op, std::move(inputs), std::move(attributes));
}

Value* Builder::reshape(Value* x, Shape shape) {
  if (shape == x->shape()) return x;
  const auto is_size = [](const Dim& size) { return size.is_constant() && size.value() >= 0; };
  // A shape that does not fit is left to add(), which explains why.
  if (x->constant() != nullptr && std::all_of(shape.begin(), shape.end(), is_size) &&
      element_count(shape) == x->constant()->size()) {
    return constant(x->constant()->reshaped(to_ints(shape)));
  }
  return add(Op::reshape, {x}, ShapeAttrs{std::move(shape)});
}

Value* Builder::with_rank(Value* x, int64_t rank) {
  if (x->rank() > rank) {
    fail(ErrorCode::invalid_model, origin_, ": an operand is ", x->type(), ", but may have at most ", rank,
         " axes");
  }
  Shape shape(rank - x->rank(), 1);
  shape.insert(shape.end(), x->shape().begin(), x->shape().end());
  return reshape(x, std::move(shape));
}

Value* Builder::transpose(Value* x, Ints perm) {
  bool identity = std::ssize(perm) == x->rank();
  for (int64_t axis = 0; identity && axis < x->rank(); ++axis) identity = perm[axis] == axis;
  return identity ? x : add(Op::transpose, {x}, TransposeAttrs{std::move(perm)});
}

Value* Builder::broadcast(Value* x, Shape shape) {
  if (x->rank() > 0) x = with_rank(x, std::ssize(shape));
  return shape == x->shape() ? x : add(Op::broadcast, {x}, ShapeAttrs{std::move(shape)});
}

Value* Builder::cast(Value* x, DType to) { return x->dtype() == to ? x : add(Op::cast, {x}, CastAttrs{to}); }

Value* Builder::slice(Value* x, int64_t axis, const Dim& start, const Dim& size, int64_t step) {
  if (axis < 0 || axis >= x->rank()) {
    fail(ErrorCode::invalid_model, origin_, ": there is no axis ", axis, " in ", x->type());
  }
  if (start == 0 && size == x->shape()[axis] && step == 1) return x;
  SliceAttrs attrs{.starts = Shape(x->rank(), 0), .sizes = x->shape(), .steps = Ints(x->rank(), 1)};
  attrs.starts[axis] = start;
  attrs.sizes[axis] = size;
  attrs.steps[axis] = step;
  return add(Op::slice, {x}, std::move(attrs));
}

Value* Builder::reduce(Value* x, ReduceKind kind, Ints axes) {
  return axes.empty() ? x : add(Op::reduce, {x}, ReduceAttrs{kind, std::move(axes)});
}

void Builder::require(Relation relation, Dim left, Dim right, std::string complaint) {
  graph_->require({relation, std::move(left), std::move(right), std::move(complaint), origin_});
}

}  // namespace sprat::ir
