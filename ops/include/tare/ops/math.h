// Element-wise maths. Operands broadcast as in NumPy, and any of them may be a C++ number.
//
//   Tensor y = where(x > 0, x, 0.1 * expm1(x));
//
// A number never widens a tensor. Two different floating-point types are a TypeError; integers take the
// floating-point type that they meet, or float32 where the result must be real.
#pragma once

#include <tare/core/tensor.h>

#include <type_traits>
#include <utility>

namespace tare {

/// A tensor or a number.
struct Operand {
  Operand(Tensor tensor) : tensor(std::move(tensor)) {}
  Operand(Scalar number) : number(number) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number(number) {}

  Tensor tensor;
  std::optional<Scalar> number;
};

TARE_API Tensor operator-(const Tensor& x);
TARE_API Tensor abs(const Tensor& x);
TARE_API Tensor sign(const Tensor& x);
TARE_API Tensor square(const Tensor& x);
TARE_API Tensor sqrt(const Tensor& x);
TARE_API Tensor rsqrt(const Tensor& x);
TARE_API Tensor exp(const Tensor& x);
TARE_API Tensor expm1(const Tensor& x);
TARE_API Tensor log(const Tensor& x);
TARE_API Tensor log1p(const Tensor& x);
TARE_API Tensor sin(const Tensor& x);
TARE_API Tensor cos(const Tensor& x);
TARE_API Tensor tanh(const Tensor& x);
TARE_API Tensor sigmoid(const Tensor& x);
TARE_API Tensor relu(const Tensor& x);
/// log(1 + exp(x)), without overflow.
TARE_API Tensor softplus(const Tensor& x);
TARE_API Tensor erf(const Tensor& x);
/// The logarithm of the gamma function's absolute value.
TARE_API Tensor lgamma(const Tensor& x);
TARE_API Tensor floor(const Tensor& x);
TARE_API Tensor ceil(const Tensor& x);
/// Halves go to the even neighbour.
TARE_API Tensor round(const Tensor& x);

TARE_API Tensor operator+(const Operand& a, const Operand& b);
TARE_API Tensor operator-(const Operand& a, const Operand& b);
TARE_API Tensor operator*(const Operand& a, const Operand& b);
/// True division, for integers too.
TARE_API Tensor operator/(const Operand& a, const Operand& b);
/// Python's // and %: the remainder has the sign of `b`. An integer divided by 0 gives 0 in both.
TARE_API Tensor floor_divide(const Operand& a, const Operand& b);
TARE_API Tensor remainder(const Operand& a, const Operand& b);
TARE_API Tensor pow(const Operand& base, const Operand& exponent);
/// NaN wins. On a tie each side gets half of the gradient.
TARE_API Tensor maximum(const Operand& a, const Operand& b);
TARE_API Tensor minimum(const Operand& a, const Operand& b);
/// minimum(maximum(x, low), high), but on a bound `x` gets the whole gradient.
TARE_API Tensor clip(const Tensor& x, const Operand& low, const Operand& high);

/// `x` where it is positive, else `slope * x`.
TARE_API Tensor prelu(const Tensor& x, const Operand& slope);

// These give bool tensors.
TARE_API Tensor operator==(const Operand& a, const Operand& b);
TARE_API Tensor operator!=(const Operand& a, const Operand& b);
TARE_API Tensor operator<(const Operand& a, const Operand& b);
TARE_API Tensor operator<=(const Operand& a, const Operand& b);
TARE_API Tensor operator>(const Operand& a, const Operand& b);
TARE_API Tensor operator>=(const Operand& a, const Operand& b);
TARE_API Tensor logical_and(const Operand& a, const Operand& b);
TARE_API Tensor logical_or(const Operand& a, const Operand& b);
TARE_API Tensor logical_not(const Tensor& x);
TARE_API Tensor isnan(const Tensor& x);
TARE_API Tensor isinf(const Tensor& x);
TARE_API Tensor isfinite(const Tensor& x);

/// `a` where the bool tensor `condition` holds, else `b`.
TARE_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

// In place: every handle and view of `x` sees the change. The result must have the shape and type of `x`.
TARE_API const Tensor& operator+=(const Tensor& x, const Operand& other);
TARE_API const Tensor& operator-=(const Tensor& x, const Operand& other);
TARE_API const Tensor& operator*=(const Tensor& x, const Operand& other);
TARE_API const Tensor& operator/=(const Tensor& x, const Operand& other);

}  // namespace tare
