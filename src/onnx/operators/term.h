// Lets an operator's formula read as one: `x * x.map(Op::sigmoid) + 1`.
#pragma once

#include "ir/builder.h"

namespace sprat::onnx {

/// A value with the builder that arithmetic on it uses. Operands broadcast, and a number takes the type of
/// the term beside it.
class Term {
 public:
  Term(ir::Builder& builder, ir::Value* value) : builder_(&builder), value_(value) {}
  operator ir::Value*() const { return value_; }  // Implicit, so that a term goes wherever a value does.
  ir::Value* operator->() const { return value_; }

  /// A scalar of this term's type.
  Term like(double number) const { return with(builder_->scalar(value_->dtype(), number)); }
  /// Another value on this term's builder.
  Term with(ir::Value* value) const { return {*builder_, value}; }

  Term map(ir::Op op) const { return with(builder_->add(op, {value_})); }
  Term map(ir::Op op, ir::Value* other) const { return with(builder_->map(op, {value_, other})); }
  Term clamp(float low, float high) const {
    return with(builder_->add(ir::Op::clamp, {value_}, ir::ClampAttrs{low, high}));
  }
  Term cast(DType to) const { return with(builder_->cast(value_, to)); }
  Term reshape(ir::Shape shape) const { return with(builder_->reshape(value_, std::move(shape))); }
  Term reduce(ir::ReduceKind kind, ir::Ints axes) const {
    return with(builder_->reduce(value_, kind, std::move(axes)));
  }
  /// For a boolean term.
  Term select(ir::Value* if_true, ir::Value* if_false) const {
    return with(builder_->map(ir::Op::select, {value_, if_true, if_false}));
  }
  /// The 16-bit floats become float32, for a formula that would otherwise round at each step.
  Term widened() const {
    return value_->dtype() == DType::f16 || value_->dtype() == DType::bf16 ? cast(DType::f32) : *this;
  }

 private:
  ir::Builder* builder_;
  ir::Value* value_;
};

inline Term operator-(Term x) { return x.map(ir::Op::neg); }
inline Term operator+(Term a, Term b) { return a.map(ir::Op::add, b); }
inline Term operator-(Term a, Term b) { return a.map(ir::Op::sub, b); }
inline Term operator*(Term a, Term b) { return a.map(ir::Op::mul, b); }
inline Term operator/(Term a, Term b) { return a.map(ir::Op::div, b); }
inline Term operator+(Term a, double b) { return b == 0 ? a : a + a.like(b); }
inline Term operator-(Term a, double b) { return b == 0 ? a : a - a.like(b); }
inline Term operator*(Term a, double b) { return b == 1 ? a : a * a.like(b); }
inline Term operator/(Term a, double b) { return b == 1 ? a : a / a.like(b); }
inline Term operator-(double a, Term b) { return b.like(a) - b; }
inline Term operator/(double a, Term b) { return b.like(a) / b; }

inline Term less(Term a, Term b) { return a.map(ir::Op::less, b); }
inline Term less_equal(Term a, Term b) { return a.map(ir::Op::less_equal, b); }
inline Term equal(Term a, Term b) { return a.map(ir::Op::equal, b); }

}  // namespace sprat::onnx
