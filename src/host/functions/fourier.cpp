// A length that is a power of two takes the radix-2 FFT. Any other becomes a convolution with a chirp, which
// two longer FFTs compute (Bluestein's algorithm).
#include "host/functions/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "host/functions/functions.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

// Without std::complex's care for infinities, which a transform spreads as NaN anyway.
struct Complex {
  double real;
  double imaginary;

  Complex operator+(Complex z) const { return {real + z.real, imaginary + z.imaginary}; }
  Complex operator-(Complex z) const { return {real - z.real, imaginary - z.imaginary}; }
  Complex operator*(Complex z) const {
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
  Complex conjugate() const { return {real, -imaginary}; }
};

// e^(-2 pi i turns / whole)
Complex clockwise(int64_t turns, int64_t whole) {
  const double angle = 2 * std::numbers::pi * static_cast<double>(turns) / static_cast<double>(whole);
  return {std::cos(angle), -std::sin(angle)};
}

class FourierPlan {
 public:
  // The size is below 4 * length, so the spare rows hold 1 + 2 + 4 + 4 lengths.
  FourierPlan(int64_t length, Complex* spare)
      : length_(length),
        size_(std::has_single_bit(static_cast<uint64_t>(length))
                  ? length
                  : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)))),
        chirp_(spare),
        roots_(chirp_ + length),
        filter_(roots_ + size_ / 2),
        work_(filter_ + size_) {
    for (int64_t k = 0; k < size_ / 2; ++k, meter_.add()) roots_[k] = clockwise(k, size_);
    if (size_ == length) return;
    for (int64_t k = 0, square = 0; k < length; ++k, meter_.add()) {
      chirp_[k] = clockwise(square, 2 * length);
      filter_[k] = filter_[(size_ - k) % size_] =
          chirp_[k].conjugate() * Complex{1 / static_cast<double>(size_), 0};
      square = (square + 2 * k + 1) % (2 * length);
    }
    radix2(filter_);
  }

  void transform(Complex* x) {
    if (size_ == length_) return radix2(x);
    for (int64_t k = 0; k < size_; ++k) work_[k] = k < length_ ? x[k] * chirp_[k] : Complex{};
    radix2(work_);
    // The inverse is the same transform between two conjugations.
    for (int64_t k = 0; k < size_; ++k) work_[k] = (work_[k] * filter_[k]).conjugate();
    radix2(work_);
    for (int64_t k = 0; k < length_; ++k) x[k] = work_[k].conjugate() * chirp_[k];
  }

 private:
  void radix2(Complex* x) {
    for (int64_t i = 1, reversed = 0; i < size_; ++i, meter_.add()) {
      int64_t bit = size_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed |= bit;
      if (i < reversed) std::swap(x[i], x[reversed]);
    }
    for (int64_t half = 1, step = size_ / 2; half < size_; half *= 2, step /= 2) {
      for (Complex* low = x; low < x + size_; low += 2 * half, meter_.add(half)) {
        for (int64_t k = 0; k < half; ++k) {
          const Complex turned = low[half + k] * roots_[k * step];
          low[half + k] = low[k] - turned;
          low[k] = low[k] + turned;
        }
      }
    }
  }

  int64_t length_;
  int64_t size_;
  Complex* chirp_;
  Complex* roots_;
  Complex* filter_;
  Complex* work_;
  SignalMeter meter_;
};

void fourier(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_call(operands.size() == 1 && operands[0].shape.size() == 3 && y.shape.size() == 3, attrs);
  const ConstArray& x = operands[0];
  const int64_t rows = x.shape[0];
  const int64_t length = x.shape[1];
  const int64_t parts = x.shape[2];
  expect_call(is_float(x.dtype) && (parts == 1 || parts == 2) && y.dtype == DType::f64 &&
                  y.shape[0] - kFourierSpareRows == rows && y.shape[1] == length && y.shape[2] == 2,
              attrs);
  auto* spectra = reinterpret_cast<Complex*>(y.data);
  std::fill_n(spectra + rows * length, kFourierSpareRows * length, Complex{});
  FourierPlan plan(length, spectra + rows * length);
  SignalMeter meter;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = row * length; first < (row + 1) * length; first += kBlock) {
      const int64_t count = std::min(kBlock, (row + 1) * length - first);
      double values[2 * kBlock];
      load(x, {first * parts}, count * parts, values);
      for (int64_t i = 0; i < count; ++i)
        spectra[first + i] = {values[i * parts], parts == 2 ? values[2 * i + 1] : 0};
      meter.add(count);
    }
    plan.transform(spectra + row * length);
  }
}

constexpr Function kFourierFunctions[] = {{"fourier", fourier}};

}  // namespace

std::span<const Function> fourier_functions() { return kFourierFunctions; }

}  // namespace sprat::host
