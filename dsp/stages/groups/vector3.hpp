#pragma once

#include <array>
#include <cmath>

namespace chirpd::dsp {

struct Vector3 {
  std::array<double, 3> parts{};

  [[nodiscard]] double& operator[](int axis) { return parts[axis]; }
  [[nodiscard]] double operator[](int axis) const { return parts[axis]; }

  friend Vector3 operator+(const Vector3& a, const Vector3& b) {
    return {{a[0] + b[0], a[1] + b[1], a[2] + b[2]}};
  }
  friend Vector3 operator*(double k, const Vector3& a) { return {{k * a[0], k * a[1], k * a[2]}}; }
  friend Vector3 operator-(const Vector3& a, const Vector3& b) { return a + -1 * b; }
  Vector3& operator+=(const Vector3& other) { return *this = *this + other; }
};

[[nodiscard]] inline double dot(const Vector3& a, const Vector3& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
[[nodiscard]] inline Vector3 cross(const Vector3& a, const Vector3& b) {
  return {{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
}
[[nodiscard]] inline double length(const Vector3& a) { return std::sqrt(dot(a, a)); }

struct Matrix3 {
  std::array<Vector3, 3> rows{};

  [[nodiscard]] Vector3& operator[](int row) { return rows[row]; }
  [[nodiscard]] const Vector3& operator[](int row) const { return rows[row]; }

  friend Matrix3 operator+(const Matrix3& a, const Matrix3& b) {
    return {{a[0] + b[0], a[1] + b[1], a[2] + b[2]}};
  }
  friend Matrix3 operator*(double k, const Matrix3& a) { return {{k * a[0], k * a[1], k * a[2]}}; }
  friend Vector3 operator*(const Matrix3& m, const Vector3& a) {
    return {{dot(m[0], a), dot(m[1], a), dot(m[2], a)}};
  }
  /// The row vector times the matrix, which undoes a rotation.
  friend Vector3 operator*(const Vector3& a, const Matrix3& m) {
    return a[0] * m[0] + a[1] * m[1] + a[2] * m[2];
  }
  friend Matrix3 operator*(const Matrix3& a, const Matrix3& b) {
    return {{a[0] * b, a[1] * b, a[2] * b}};
  }
};

[[nodiscard]] inline Matrix3 outer(const Vector3& a) { return {{a[0] * a, a[1] * a, a[2] * a}}; }
[[nodiscard]] inline Matrix3 diagonal(double a, double b, double c) {
  return {{Vector3{{a, 0, 0}}, Vector3{{0, b, 0}}, Vector3{{0, 0, c}}}};
}
[[nodiscard]] inline Matrix3 diagonal(const Vector3& a) { return diagonal(a[0], a[1], a[2]); }
[[nodiscard]] inline Matrix3 transposed(const Matrix3& m) {
  const auto column = [&](int i) { return Vector3{{m[0][i], m[1][i], m[2][i]}}; };
  return {{column(0), column(1), column(2)}};
}
[[nodiscard]] inline double determinant(const Matrix3& m) { return dot(m[0], cross(m[1], m[2])); }

/// The x for which `m * x` is `b`.
[[nodiscard]] inline Vector3 solve(const Matrix3& m, const Vector3& b) {
  const Matrix3 cofactors{{cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])}};
  return 1 / dot(m[0], cofactors[0]) * (b * cofactors);
}

}  // namespace chirpd::dsp
