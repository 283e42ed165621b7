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

Tensor operator-(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor relu(const Tensor& x);
/// log(1 + exp(x)), without overflow.
Tensor softplus(const Tensor& x);
Tensor erf(const Tensor& x);
/// The logarithm of the gamma function's absolute value.
Tensor lgamma(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// Halves go to the even neighbour.
Tensor round(const Tensor& x);

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
/// True division, for integers too.
Tensor operator/(const Operand& a, const Operand& b);
/// Python's // and %: the remainder has the sign of `b`. An integer divided by 0 gives 0 in both.
Tensor floor_divide(const Operand& a, const Operand& b);
Tensor remainder(const Operand& a, const Operand& b);
Tensor pow(const Operand& base, const Operand& exponent);
/// NaN wins. On a tie each side gets half of the gradient.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
/// minimum(maximum(x, low), high), but on a bound `x` gets the whole gradient.
Tensor clip(const Tensor& x, const Operand& low, const Operand& high);

/// `x` where it is positive, else `slope * x`.
Tensor prelu(const Tensor& x, const Operand& slope);

// These give bool tensors.
Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_not(const Tensor& x);
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// `a` where the bool tensor `condition` holds, else `b`.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

// In place: every handle and view of `x` sees the change. The result must have the shape and type of `x`.
const Tensor& operator+=(const Tensor& x, const Operand& other);
const Tensor& operator-=(const Tensor& x, const Operand& other);
const Tensor& operator*=(const Tensor& x, const Operand& other);
const Tensor& operator/=(const Tensor& x, const Operand& other);

}  // namespace tare
