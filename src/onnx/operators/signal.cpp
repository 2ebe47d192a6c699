// Fourier transforms, and the windows and filter banks around them. A complex number is a last axis of 2.
#include <cmath>
#include <numbers>

#include "host/functions/fourier.h"
#include "onnx/file/tensor_loader.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

constexpr double kFullTurn = 2 * std::numbers::pi;
// Up to this length a transform is a product with a matrix of at most 4 MiB. Every back end can run that, and
// a CPU does it about as fast as the plain loops do an FFT.
constexpr int64_t kLongestFourierMatrix = 512;

bool suits_fourier_matrix(const Dim& length) {
  return length.is_constant() && length.value() <= kLongestFourierMatrix;
}

// [length, parts, bins, 2]: what the real part of each sample, and the imaginary one if any, add to each bin.
Term fourier_matrix(NodeContext& node, int64_t length, int64_t parts, const Dim& bins, DType dtype) {
  // Exporters spell atan2 so that a negative number on the real axis gets -pi, where PyTorch and NumPy give
  // pi, and the first bin of a real signal always lies on that axis. A turn far below float32's rounding puts
  // it on their side.
  const double tilt = dtype == DType::f32 ? 1e-12 : 0;
  std::vector<double> roots;
  for (int64_t k = 0; k < length; ++k) {
    const double angle = kFullTurn * static_cast<double>(k) / static_cast<double>(length) + tilt;
    roots.insert(roots.end(), {std::cos(angle), -std::sin(angle)});
    if (parts == 2) roots.insert(roots.end(), {std::sin(angle), std::cos(angle)});
  }
  Value* table = node.cast(node.constant(ir::Tensor::of({length, parts, 2}, roots)), dtype);
  const Term turns = Term(node, node.iota(length, 0, 2)) * Term(node, node.iota(bins, 1, 2));
  Value* picked =
      node.add(Op::gather, {table, turns.map(Op::floor_mod, node.number(length))}, ir::AxisAttrs{0});
  return {node, node.transpose(picked, {0, 2, 1, 3})};
}

// From [..., length, parts] to the first bins, [..., bins, 2].
Term fourier_transform(NodeContext& node, Term x, const Dim& bins) {
  Shape shape = x->shape();
  const Dim length = shape.end()[-2];
  const int64_t parts = shape.back().value();
  const Dim rows = ir::element_count(std::span(shape).first(shape.size() - 2));
  shape.end()[-2] = bins;
  shape.back() = 2;
  if (suits_fourier_matrix(length)) {
    const Term matrix = fourier_matrix(node, length.value(), parts, bins, x->dtype());
    return x
        .with(node.add(Op::matmul,
                       {x.reshape({rows, length * parts}), matrix.reshape({length * parts, 2 * bins})},
                       ir::MatMulAttrs{}))
        .reshape(shape);
  }
  Value* spectra = node.call(
      {.function = "fourier", .dtype = DType::f64, .shape = {rows + host::kFourierSpareRows, length, 2}},
      {x.reshape({rows, length, parts})});
  return x.with(node.slice(node.slice(spectra, 0, 0, rows), 1, 0, bins)).cast(x->dtype()).reshape(shape);
}

// Its last axis has a constant size.
Term as_signal(NodeContext& node, Value* x) {
  if (!is_float(x->dtype())) fail(ErrorCode::invalid_model, "its input must be a float, not ", x->dtype());
  Shape shape = x->shape();
  const int64_t parts = node.known(shape.back(), "the size of the last axis");
  if (parts != 1 && parts != 2) {
    fail(ErrorCode::invalid_model, "its input is ", x->type(),
         ", but the last axis must have size 1 for real numbers, or 2 for complex ones");
  }
  shape.back() = parts;
  return Term(node, x).reshape(shape).widened();
}

// Cuts an axis, or fills it up with zeros.
Term fitted_to(NodeContext& node, Term x, int64_t axis, const Dim& size) {
  ir::PadAttrs amounts{Shape(x->rank(), 0), Shape(x->rank(), 0)};
  amounts.after[axis] = size - x->shape()[axis];
  Shape shape = x->shape();
  shape[axis] = size;
  return x.with(pad_or_crop(node, x, x.like(0), std::move(amounts))).reshape(shape);
}

Term conjugate(NodeContext& node, Term x) {
  if (x->shape().back() == 1) return x;
  return x * x.with(node.constant(ir::Tensor::of({2}, std::vector<float>{1, -1}))).cast(x->dtype());
}

// Each bin but the first and the middle one stands for its mirror image too, which doubles its real part.
Term real_inverse(NodeContext& node, Term x, const Dim& length) {
  const int64_t axis = x->rank() - 2;
  const Dim bins = ir::floor_div(length, 2) + 1;
  const Term twice_bin = Term(node, node.iota(bins, 0, 2)) * 2;
  const Term is_alone = equal(twice_bin.map(Op::floor_mod, node.number(length)), twice_bin.like(0));
  const Term half = fitted_to(node, x, axis, bins) * is_alone.select(x.like(1), x.like(2));
  const Term whole = fourier_transform(node, fitted_to(node, conjugate(node, half), axis, length), length);
  return x.with(node.slice(whole, axis + 1, 0, 1));
}

Dim positive_dim(NodeContext& node, const Dim& size, std::string_view what) {
  node.require(Relation::at_most, 1, size, cat(what, " must be at least {}, but is {}"));
  return size;
}

Dim positive_input(NodeContext& node, size_t index, std::string_view what) {
  return positive_dim(node, node.dim_of(node.input(index), what), what);
}

int64_t axis_of_dft(NodeContext& node, int64_t rank) {
  ir::Ints stated = {node.opset() < 20 ? node.integer("axis", 1) : -2};
  if (Value* input = node.optional_input(2)) stated = node.known_integers(input, "the axis");
  expect_length("axis", stated.size(), 1);
  const int64_t axis = checked_axis(stated[0], rank);
  if (axis == rank - 1)
    fail(ErrorCode::invalid_model, "the axis is ", stated[0], ", which holds the parts of complex numbers");
  return axis;
}

void expect_real(Term x) {
  if (x->shape().back() != 1)
    fail(ErrorCode::invalid_model, "onesided needs a real input, but it is ", x->type());
}

Value* dft(NodeContext& node) {
  const Term input = as_signal(node, node.input_of_rank(0, 2));
  const int64_t axis = axis_of_dft(node, input->rank());
  const int64_t inner = input->rank() - 2;
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const Dim given = input->shape()[axis];
  const Dim length = node.optional_input(1)
                         ? positive_input(node, 1, "dft_length")
                         : positive_dim(node, inverse && onesided ? 2 * (given - 1) : given, "the length");
  Term x = input.with(move_axis(node, input, axis, inner));
  if (!inverse) {
    if (onesided) expect_real(x);
    x = fourier_transform(node, fitted_to(node, x, inner, length),
                          onesided ? ir::floor_div(length, 2) + 1 : length);
  } else {
    x = onesided ? real_inverse(node, x, length)
                 : conjugate(node, fourier_transform(node, fitted_to(node, conjugate(node, x), inner, length),
                                                     length));
    x = x / x.with(node.number(length, x->dtype()));
  }
  return node.cast(move_axis(node, x, inner, axis), node.input(0)->dtype());
}

Value* stft(NodeContext& node) {
  // PyTorch's exporter leaves out a real signal's last axis.
  Value* input = node.input_of_rank(0, 2, 3);
  const Term x = as_signal(node, input->rank() == 2 ? unsqueeze(node, input, {2}) : input);
  const Dim step = positive_input(node, 1, "frame_step");
  Value* window = node.optional_input(2) ? node.input_of_rank(2, 1, 1) : nullptr;
  Dim length = window ? window->shape()[0] : x->shape()[1];
  if (node.optional_input(3)) {
    const Dim stated = node.dim_of(node.input(3), "frame_length");
    if (window)
      node.require(Relation::equal, stated, length, "frame_length is {}, but the window has {} values");
    if (!window || stated.is_constant()) length = stated;
  }
  positive_dim(node, length, "the length of a frame");
  node.require(Relation::at_most, length, x->shape()[1],
               "a frame has {} samples, but the signal has only {}");
  const bool onesided = node.flag("onesided", true);
  if (onesided) expect_real(x);
  const Dim bins = onesided ? ir::floor_div(length, 2) + 1 : length;
  const auto windowed = [&](Term values, Shape along) {
    return window ? values * x.with(window).widened().reshape(std::move(along)) : values;
  };

  // A convolution reads the overlapping frames in place.
  if (suits_fourier_matrix(length) && step.is_constant() && step.value() <= INT32_MAX) {
    const int64_t parts = x->shape()[2].value();
    const Term matrix = fourier_matrix(node, length.value(), parts, bins, x->dtype());
    Value* filters =
        node.transpose(windowed(matrix.reshape({length, parts, 2 * bins}), {length, 1, 1}), {2, 1, 0});
    Value* spectra = node.add(Op::conv, {node.transpose(x, {0, 2, 1}), filters},
                              ir::ConvAttrs{{step.value()}, {1}, {0}, {0}});
    return x.with(node.transpose(spectra, {0, 2, 1}))
        .reshape({x->shape()[0], spectra->shape()[2], bins, 2})
        .cast(input->dtype());
  }
  const Dim count = ir::floor_div(x->shape()[1] - length, ir::max(step, 1)) + 1;
  const Term starts = Term(node, node.iota(count, 0, 2)) * Term(node, node.number(step));
  const Term frames =
      x.with(node.add(Op::gather, {x, starts + x.with(node.iota(length, 1, 2))}, ir::AxisAttrs{1}));
  return fourier_transform(node, windowed(frames, {length, 1}), bins).cast(input->dtype());
}

Value* as_output_type(NodeContext& node, Value* x) {
  return node.cast(x, dtype_from(node.integer("output_datatype", 1)));
}

// The angles of a window's samples, which go once round.
Term window_angles(NodeContext& node) {
  const Dim size = node.dim_of(node.input(0), "the size");
  node.require_size(size, "the window");
  const Term period(node, node.number(node.flag("periodic", true) ? size : size - 1, DType::f64));
  return Term(node, node.iota(size)).cast(DType::f64) * kFullTurn / period;
}

Value* hann_window(NodeContext& node) {
  return as_output_type(node, 0.5 - window_angles(node).map(Op::cos) * 0.5);
}

Value* hamming_window(NodeContext& node) {
  const bool has_coefficients = node.opset() >= 29;
  const double alpha = has_coefficients ? node.real("alpha", 0.54F) : 25.0 / 46;
  const double beta = has_coefficients ? node.real("beta", 0.46F) : 21.0 / 46;
  return as_output_type(node, alpha - window_angles(node).map(Op::cos) * beta);
}

Value* blackman_window(NodeContext& node) {
  const Term angles = window_angles(node);
  return as_output_type(node, 0.42 - angles.map(Op::cos) * 0.5 + (angles * 2).map(Op::cos) * 0.08);
}

// Triangles whose corners lie on whole bins, evenly spaced on the mel scale.
Value* mel_weight_matrix(NodeContext& node) {
  const Dim bands = node.dim_of(node.input(0), "num_mel_bins");
  node.require_size(bands, "the result");
  const Dim length = positive_input(node, 1, "dft_length");
  const auto as_double = [&](const Dim& size) { return Term(node, node.number(size, DType::f64)); };
  const Term rate = as_double(positive_input(node, 2, "sample_rate"));
  // The scale's factor of 2595 / ln 10 cancels.
  constexpr double kBreakHertz = 700;
  const auto mel = [&](size_t input) {
    return (Term(node, node.input(input)).reshape({}).cast(DType::f64) / kBreakHertz + 1).map(Op::log);
  };
  const Term lowest = mel(3);
  const Term spacing = (mel(4) - lowest) / as_double(bands + 2);
  const auto corner = [&](double offset) {
    const Term index = Term(node, node.iota(bands, 1, 2)).cast(DType::f64) + offset;
    const Term hertz = ((index * spacing + lowest).map(Op::exp) - 1) * kBreakHertz;
    return (as_double(length + 1) * hertz / rate).map(Op::floor);
  };
  const Term bin = Term(node, node.iota(ir::floor_div(length, 2) + 1, 0, 2)).cast(DType::f64);
  const Term peak = corner(1);
  const Term foot = less(bin, peak).select(corner(0), corner(2));
  const Term reach = (peak - foot).map(Op::abs).map(Op::max, bin.like(1));
  return as_output_type(node, (1 - (bin - peak).map(Op::abs) / reach).clamp(0, 1));
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", 1, blackman_window},    {"DFT", 3, dft},
    {"HammingWindow", 1, hamming_window},      {"HannWindow", 1, hann_window},
    {"MelWeightMatrix", 5, mel_weight_matrix}, {"STFT", 4, stft},
};

}  // namespace

Family signal_operators() { return kSignalOperators; }

}  // namespace sprat::onnx
