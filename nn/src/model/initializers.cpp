// The built-in initialisers and regularisers.
#include <tare/nn/functions.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <array>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "model/state.h"

namespace tare::nn {
namespace {

enum class Spread : bool { uniform, normal };

/// Returns a zero-mean initialiser whose variance is `scale` divided by the fan-in, or with `both_fans` by
/// the mean of the fan-in and the fan-out.
Initializer variance_scaling(const char* name, double scale, bool both_fans, Spread spread) {
  return {
      name, [=](const Shape& shape, const TensorOptions& options) {
        const auto fan = [&](int axis) {
          const std::int64_t elements = shape.elements();
          return static_cast<double>(shape.rank() < 2 || elements == 0 ? elements : elements / shape[axis]);
        };
        const double deviation =
            std::sqrt(scale / std::max(both_fans ? (fan(0) + fan(-1)) / 2 : fan(0), 1.0));
        constexpr double left_by_truncation = 0.8796256610342398;
        if (spread == Spread::normal)
          return random_truncated_normal(shape, options) *= deviation / left_by_truncation;
        return uniform(-std::sqrt(3) * deviation, std::sqrt(3) * deviation)(shape, options);
      }};
}

/// Returns orthonormal rows q that span the rows of `a`, by Cholesky QR: a = L q, where L L' = a a'. This
/// method squares the condition number, so apply it twice for an accurate result.
Tensor orthonormalized(const Tensor& a) {
  const std::int64_t n = a.shape()[0];
  std::vector<double> lower = matmul(a, transpose(a)).to_vector<double>();
  std::vector<double> inverse(n * n);
  for (std::int64_t i = 0; i < n; ++i) {
    double* row = &lower[i * n];
    for (std::int64_t j = 0; j <= i; ++j) {
      const double rest = row[j] - std::transform_reduce(row, row + j, &lower[j * n], 0.0);
      row[j] = j < i ? rest / lower[j * n + j] : std::sqrt(std::max(rest, 1e-16 * row[j]));
    }
    inverse[i * n + i] = 1 / row[i];
    for (std::int64_t j = 0; j < i; ++j) {
      const double factor = row[j] / row[i];
      for (std::int64_t k = 0; k <= j; ++k) inverse[i * n + k] -= factor * inverse[j * n + k];
    }
  }
  return matmul(Tensor::from(inverse, {n, n}), a);
}

double checked_factor(double factor) {
  if (!(factor >= 0 && std::isfinite(factor)))
    fail<ValueError>("a regulariser got a factor of {}, expected at least 0", factor);
  return factor;
}

}  // namespace

const Initializer glorot_uniform = variance_scaling("glorot_uniform", 1, true, Spread::uniform);
const Initializer glorot_normal = variance_scaling("glorot_normal", 1, true, Spread::normal);
const Initializer he_uniform = variance_scaling("he_uniform", 2, false, Spread::uniform);
const Initializer he_normal = variance_scaling("he_normal", 2, false, Spread::normal);
const Initializer lecun_uniform = variance_scaling("lecun_uniform", 1, false, Spread::uniform);
const Initializer lecun_normal = variance_scaling("lecun_normal", 1, false, Spread::normal);

const Initializer orthogonal("orthogonal", [](const Shape& shape, const TensorOptions& options) {
  if (shape.rank() < 2) fail<ShapeError>("orthogonal: got the shape {}, expected at least two axes", shape);
  if (shape.elements() == 0) return empty(shape, options);
  const std::int64_t rows = shape[0];
  const std::int64_t columns = shape.elements() / rows;
  const Tensor q = orthonormalized(orthonormalized(
      random_normal({std::min(rows, columns), std::max(rows, columns)}, {float64, Device::cpu()})));
  return empty(shape, options)
      .copy_from(reshape((rows <= columns ? q : transpose(q)).to(options.dtype), shape));
});

Initializer constant(double value) {
  return {"constant",
          [value](const Shape& shape, const TensorOptions& options) { return full(shape, value, options); }};
}

Initializer uniform(double minval, double maxval) {
  if (!(minval <= maxval))
    fail<ValueError>("uniform: got the range {} to {}, expected minval to be at most maxval", minval, maxval);
  return {"uniform", [=](const Shape& shape, const TensorOptions& options) {
            return ((random_uniform(shape, options) -= 0.5) *= maxval - minval) += (minval + maxval) / 2;
          }};
}

Initializer normal(double mean, double stddev) {
  if (!(stddev >= 0)) fail<ValueError>("normal: got a stddev of {}, expected at least 0", stddev);
  return {"normal", [=](const Shape& shape, const TensorOptions& options) {
            return (random_normal(shape, options) *= stddev) += mean;
          }};
}

bool treats_rows_alike(const Initializer& initializer) {
  // Glorot's scale depends on the number of rows.
  constexpr std::array names = {"constant",  "uniform",       "normal",      "he_uniform",
                                "he_normal", "lecun_uniform", "lecun_normal"};
  return std::ranges::count(names, initializer.name()) > 0;
}

Regularizer l1(double factor) {
  return {"l1", [factor = checked_factor(factor)](const Tensor& w) { return factor * sum(abs(w)); }};
}

Regularizer l2(double factor) {
  return {"l2", [factor = checked_factor(factor)](const Tensor& w) { return factor * sum(square(w)); }};
}

Regularizer l1_l2(double l1, double l2) {
  return {"l1_l2",
          [first = nn::l1(l1), second = nn::l2(l2)](const Tensor& w) { return first(w) + second(w); }};
}

}  // namespace tare::nn
