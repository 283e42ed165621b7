// Element-wise maths. Operands broadcast as in NumPy, and any parameter of type Operand may be a C++ number.
//
//   Tensor y = where(x > 0, x, 0.1 * expm1(x));
//
// A C++ number never widens a tensor's type, so a float32 tensor times a `double` is float32. Combining
// tensors of two different floating-point types throws a TypeError. An integer operand is converted to the
// floating-point type of the other operand, or to float32 if there is none and the function returns real
// numbers, as sqrt() does.
#pragma once

#include <tare/core/tensor.h>

#include <type_traits>
#include <utility>

namespace tare {

/// An argument that can be a tensor or a C++ number. Both convert to it implicitly.
struct Operand {
  Operand(Tensor tensor) : tensor(std::move(tensor)) {}
  Operand(Scalar number) : number(number) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number(number) {}

  Tensor tensor;
  std::optional<Scalar> number;
};

/// Negates each element.
TARE_API Tensor operator-(const Tensor& x);
/// Returns the absolute value of each element.
TARE_API Tensor abs(const Tensor& x);
/// Returns -1, 0 or 1 for each element, according to its sign.
TARE_API Tensor sign(const Tensor& x);
/// Returns `x * x`.
TARE_API Tensor square(const Tensor& x);
/// Returns the square root of each element.
TARE_API Tensor sqrt(const Tensor& x);
/// Returns `1 / sqrt(x)`.
TARE_API Tensor rsqrt(const Tensor& x);
/// Returns e to the power of each element.
TARE_API Tensor exp(const Tensor& x);
/// Returns `exp(x) - 1`, accurately even near 0.
TARE_API Tensor expm1(const Tensor& x);
/// Returns the natural logarithm of each element.
TARE_API Tensor log(const Tensor& x);
/// Returns `log(1 + x)`, accurately even near 0.
TARE_API Tensor log1p(const Tensor& x);
/// Returns the sine of each element, which is in radians.
TARE_API Tensor sin(const Tensor& x);
/// Returns the cosine of each element, which is in radians.
TARE_API Tensor cos(const Tensor& x);
/// Returns the hyperbolic tangent of each element.
TARE_API Tensor tanh(const Tensor& x);
/// Returns `1 / (1 + exp(-x))`.
TARE_API Tensor sigmoid(const Tensor& x);
/// Returns `x` with its negative elements replaced by 0.
TARE_API Tensor relu(const Tensor& x);
/// Returns `log(1 + exp(x))`, computed without overflow.
TARE_API Tensor softplus(const Tensor& x);
/// Returns the error function of each element.
TARE_API Tensor erf(const Tensor& x);
/// Returns the logarithm of the absolute value of the gamma function.
TARE_API Tensor lgamma(const Tensor& x);
/// Rounds each element down to a whole number.
TARE_API Tensor floor(const Tensor& x);
/// Rounds each element up to a whole number.
TARE_API Tensor ceil(const Tensor& x);
/// Rounds each element to the nearest whole number. Ties go to the even neighbour.
TARE_API Tensor round(const Tensor& x);

/// Adds element by element.
TARE_API Tensor operator+(const Operand& a, const Operand& b);
/// Subtracts element by element.
TARE_API Tensor operator-(const Operand& a, const Operand& b);
/// Multiplies element by element. For the matrix product, see matmul().
TARE_API Tensor operator*(const Operand& a, const Operand& b);
/// Divides element by element. Dividing integers gives float32; for integer division, see floor_divide().
TARE_API Tensor operator/(const Operand& a, const Operand& b);
/// Divides and rounds down, like Python's `//`. An integer divided by 0 gives 0.
TARE_API Tensor floor_divide(const Operand& a, const Operand& b);
/// Returns the remainder of `a / b`, which has the sign of `b`, like Python's `%`. For integers, a divisor of
/// 0 gives 0.
TARE_API Tensor remainder(const Operand& a, const Operand& b);
/// Raises `base` to the power `exponent`. Integer operands give float32.
TARE_API Tensor pow(const Operand& base, const Operand& exponent);
/// Returns the larger of each pair of elements, or NaN if either is NaN. On a tie, each operand gets half of
/// the gradient.
TARE_API Tensor maximum(const Operand& a, const Operand& b);
/// Returns the smaller of each pair of elements, or NaN if either is NaN. On a tie, each operand gets half of
/// the gradient.
TARE_API Tensor minimum(const Operand& a, const Operand& b);
/// Limits `x` to the range from `low` to `high`. The result equals `minimum(maximum(x, low), high)`, but an
/// element of `x` that equals a bound gets the whole gradient.
TARE_API Tensor clip(const Tensor& x, const Operand& low, const Operand& high);

/// Returns `x` where `x` is positive, and `slope * x` elsewhere.
TARE_API Tensor prelu(const Tensor& x, const Operand& slope);

/// Returns a bool tensor that is true where `a` equals `b`.
TARE_API Tensor operator==(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where `a` differs from `b`.
TARE_API Tensor operator!=(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where `a` is less than `b`.
TARE_API Tensor operator<(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where `a` is less than or equal to `b`.
TARE_API Tensor operator<=(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where `a` is greater than `b`.
TARE_API Tensor operator>(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where `a` is greater than or equal to `b`.
TARE_API Tensor operator>=(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where both operands are non-zero.
TARE_API Tensor logical_and(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where either operand is non-zero.
TARE_API Tensor logical_or(const Operand& a, const Operand& b);
/// Returns a bool tensor that is true where `x` is zero or false.
TARE_API Tensor logical_not(const Tensor& x);
/// Returns a bool tensor that is true where `x` is NaN.
TARE_API Tensor isnan(const Tensor& x);
/// Returns a bool tensor that is true where `x` is plus or minus infinity.
TARE_API Tensor isinf(const Tensor& x);
/// Returns a bool tensor that is true where `x` is neither infinite nor NaN.
TARE_API Tensor isfinite(const Tensor& x);

/// Returns `a` where the bool tensor `condition` is true, and `b` elsewhere.
TARE_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// Adds `other` to `x` in place, so every handle and view of `x` sees the change. The result must have the
/// shape and type of `x`. If `x` is a padded batch, its lengths stay as they are.
TARE_API const Tensor& operator+=(const Tensor& x, const Operand& other);
/// Subtracts `other` from `x` in place, under the rules of `+=`.
TARE_API const Tensor& operator-=(const Tensor& x, const Operand& other);
/// Multiplies `x` by `other` in place, under the rules of `+=`.
TARE_API const Tensor& operator*=(const Tensor& x, const Operand& other);
/// Divides `x` by `other` in place, under the rules of `+=`.
TARE_API const Tensor& operator/=(const Tensor& x, const Operand& other);

}  // namespace tare
