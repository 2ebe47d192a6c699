// Winograd's convolution along one axis, F(4, 4): four outputs of four taps take seven products, not sixteen.
// The polynomials are evaluated at six points and at infinity.
#pragma once

#include <cstdint>

namespace sprat::cpu {

inline constexpr int kLineSide = 4;
inline constexpr int kLinePoints = 7;

struct LineMatrices {
  float input[kLinePoints][kLinePoints] = {};
  float filter[kLinePoints][kLineSide] = {};
  float output[kLineSide][kLinePoints] = {};
};

consteval LineMatrices line_matrices() {
  constexpr int kFinite = kLinePoints - 1;
  constexpr double kPoints[kFinite] = {0, 1, -1, 0.5, -0.5, 2};
  LineMatrices m;
  for (int k = 0; k < kLinePoints; ++k) {
    // The polynomial whose roots are all the other points.
    double terms[kLinePoints] = {1};
    double norm = 1;
    for (int other = 0; other < kFinite; ++other) {
      if (other == k) continue;
      for (int j = kFinite; j >= 0; --j) terms[j] = (j > 0 ? terms[j - 1] : 0) - kPoints[other] * terms[j];
      if (k < kFinite) norm *= kPoints[k] - kPoints[other];
    }
    for (int j = 0; j < kLinePoints; ++j) m.input[k][j] = static_cast<float>(terms[j]);
    double power = 1;
    for (int j = 0; k < kFinite && j < kLineSide; power *= kPoints[k], ++j) {
      m.filter[k][j] = static_cast<float>(power / norm);
      m.output[j][k] = static_cast<float>(power);
    }
  }
  m.filter[kFinite][kLineSide - 1] = m.output[kLineSide - 1][kFinite] = 1;
  return m;
}

inline constexpr LineMatrices kLine = line_matrices();

}  // namespace sprat::cpu
