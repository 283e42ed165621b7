// Every element-wise function, written once for all devices. This header includes nothing. Before including
// it, define TARE_PORTABLE, and define these operations for your type T in tare::fn: arithmetic, comparisons
// joined by & and |, choose, sqrt, exp, expm1, log, log1p, sin, cos, tanh, erf, lgamma, pow, fmod, floor,
// ceil and rint. T is a number in a CUDA kernel and a SIMD pack on the CPU, so a function cannot branch on a
// value.
//
// To add a function, write it here, list it at the end, and give it a public function and a gradient in
// unary.cpp or binary.cpp.
#pragma once

// NOLINTBEGIN(performance-unnecessary-value-param): T is a tensor only for second derivatives.
namespace tare::fn {

// Floored division has no SIMD form, so the next two functions take only scalars, and the CPU calls them lane
// by lane.

template <class T>
TARE_PORTABLE T floored_remainder(T a, T b) {
  T rest = 0;
  if constexpr (static_cast<T>(0.5) != 0) {
    rest = fmod(a, b);
  } else if (b != 0 && b != -1) {  // A divisor of 0 or -1 could trap.
    rest = a % b;
  }
  if (rest == 0) return b < 0 ? -T(0) : T(0);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
TARE_PORTABLE T floored_quotient(T a, T b) {
  if constexpr (static_cast<T>(0.5) != 0) {
    if (b == 0 || a == 0) return a / b;
    const T rest = fmod(a, b);  // Exact, whereas a / b may round up to a whole number.
    const T whole = a == rest ? T(0) : rint((a - rest) / b);
    return rest != 0 && (rest < 0) != (b < 0) ? whole - 1 : whole;
  } else {
    if (b == 0) return 0;
    if (b == -1) return static_cast<T>(0ULL - static_cast<unsigned long long>(a));
    return a % b != 0 && (a < 0) != (b < 0) ? a / b - 1 : a / b;
  }
}

/// Uses the reflection formula for a negative argument, and then the recurrence to add 10 to it. From there
/// the asymptotic series is accurate to float64.
template <class T>
TARE_PORTABLE T digamma(T x) {
  const T pi = T(3.141592653589793);
  T z = choose(x < T(0), T(1) - x, x);
  const T angle = choose(x < T(0), pi * (x - rint(x)), T(1));
  T skipped = choose(x < T(0), pi * cos(angle) / sin(angle), T(0));
  for (int i = 0; i < 10; ++i, z = z + T(1)) skipped = skipped + T(1) / z;
  const T w = T(1) / (z * z);
  const T tail = T(1. / 240) - w * (T(1. / 132) - w * (T(691. / 32760) - w * T(1. / 12)));
  const T series = w * (T(1. / 12) - w * (T(1. / 120) - w * (T(1. / 252) - w * tail)));
  return log(z) - T(0.5) / z - series - skipped;
}

/// Returns the quantile `u` of a normal distribution truncated at -2 and 2. It solves erf(z) = t by Halley's
/// method, from a guess that is within 0.06, so three steps reach float64's precision.
template <class T>
TARE_PORTABLE T truncated_normal_quantile(T u) {
  const T half_root_pi = T(0.886226925452758);
  const T t = (T(2) * u - T(1)) * T(0.9544997361036416);
  T z = t * (half_root_pi + T(0.65) * t * t * t * t);
  for (int i = 0; i < 3; ++i) {
    const T newton = (erf(z) - t) * half_root_pi * exp(z * z);
    z = z - newton / (T(1) + z * newton);
  }
  const T x = z * T(1.4142135623730951);
  return choose(x < T(-2), T(-2), choose(x > T(2), T(2), x));
}

template <class T>
TARE_PORTABLE T sigmoid_of(T x) {
  return T(1) / (T(1) + exp(-x));
}

/// Computes (1 + tanh(u)) / 2 as sigmoid(2 u), which stays accurate for small results.
template <class T>
TARE_PORTABLE T gelu_tanh_gate(T x) {
  return sigmoid_of(x * (T(1.5957691216057308) + T(0.07135481627260025) * x * x));
}

template <class T>
TARE_PORTABLE T gelu_tanh_slope(T x) {
  const T gate = gelu_tanh_gate(x), bell = x * gate * (T(1) - gate);
  return gate + bell * T(1.5957691216057308) + bell * x * x * T(0.21406444881780076);
}

/// Binary cross-entropy, in a form that cannot overflow. An infinite logit that agrees with the target has a
/// loss of 0.
template <class T>
TARE_PORTABLE T logistic_loss(T logit, T target) {
  const T slope = choose(logit < T(0), -target, T(1) - target);
  return choose(slope == T(0), T(0), slope * logit) + log1p(exp(choose(logit < T(0), logit, -logit)));
}

template <class T>
TARE_PORTABLE T normal_cdf(T x) {
  return T(0.5) * (T(1) + erf(x * T(0.7071067811865476)));
}

template <class T>
TARE_PORTABLE T silu_slope(T x) {
  const T sigmoid = sigmoid_of(x);
  return sigmoid * (T(1) + x * (T(1) - sigmoid));
}

// clang-format off
#define TARE_UNARY(Name, value) \
  struct Name { static constexpr int arity = 1; \
                template <class T> TARE_PORTABLE static T apply(T x) { return value; } }
#define TARE_BINARY(Name, value) \
  struct Name { static constexpr int arity = 2; \
                template <class T> TARE_PORTABLE static T apply(T a, T b) { return value; } }
#define TARE_TERNARY(Name, value) \
  struct Name { static constexpr int arity = 3; \
                template <class T> TARE_PORTABLE static T apply(T a, T b, T c) { return value; } }

TARE_UNARY(Identity, x);
TARE_UNARY(Negative, -x);
TARE_UNARY(Abs, choose(x <= T(0), T(0) - x, x));
TARE_UNARY(Sign, choose(x > T(0), T(1), choose(x < T(0), T(-1), x)));
TARE_UNARY(Square, x * x);
TARE_UNARY(Relu, choose(x < T(0), T(0), x));
TARE_UNARY(Relu6, choose(x > T(6), T(6), Relu::apply(x)));
TARE_UNARY(Sqrt, sqrt(x));
TARE_UNARY(Rsqrt, T(1) / sqrt(x));
TARE_UNARY(Exp, exp(x));
TARE_UNARY(Expm1, expm1(x));
TARE_UNARY(Log, log(x));
TARE_UNARY(Log1p, log1p(x));
TARE_UNARY(Sin, sin(x));
TARE_UNARY(Cos, cos(x));
TARE_UNARY(Tanh, tanh(x));
TARE_UNARY(Sigmoid, sigmoid_of(x));
TARE_UNARY(Softplus, choose(x < T(0), T(0), x) + log1p(exp(choose(x < T(0), x, -x))));
TARE_UNARY(Erf, erf(x));
TARE_UNARY(Gelu, x * normal_cdf(x));
TARE_UNARY(GeluTanh, x * gelu_tanh_gate(x));
TARE_UNARY(Silu, x * Sigmoid::apply(x));
TARE_UNARY(Lgamma, lgamma(x));
TARE_UNARY(Digamma, digamma(x));
TARE_UNARY(IsFinite, choose(x * T(0) == T(0), T(1), T(0)));
TARE_UNARY(IsInf, choose((x * T(0) != T(0)) & (x == x), T(1), T(0)));
TARE_UNARY(Floor, floor(x));
TARE_UNARY(Ceil, ceil(x));
TARE_UNARY(Round, rint(x));

TARE_BINARY(Add, a + b);
TARE_BINARY(Subtract, a - b);
TARE_BINARY(Multiply, a * b);
TARE_BINARY(Divide, a / b);
TARE_BINARY(FloorDivide, floored_quotient(a, b));
TARE_BINARY(Remainder, floored_remainder(a, b));
TARE_BINARY(Power, pow(a, b));
TARE_BINARY(Maximum, choose((a > b) | (a != a), a, b));
TARE_BINARY(Minimum, choose((a < b) | (a != a), a, b));
TARE_BINARY(Equal, choose(a == b, T(1), T(0)));
TARE_BINARY(NotEqual, choose(a != b, T(1), T(0)));
TARE_BINARY(Less, choose(a < b, T(1), T(0)));
TARE_BINARY(LessEqual, choose(a <= b, T(1), T(0)));
TARE_BINARY(And, choose((a != T(0)) & (b != T(0)), T(1), T(0)));
TARE_BINARY(Or, choose((a != T(0)) | (b != T(0)), T(1), T(0)));
TARE_BINARY(Prelu, choose(a < T(0), a * b, a));
TARE_BINARY(LogisticLoss, logistic_loss(a, b));
TARE_TERNARY(Clip, Minimum::apply(Maximum::apply(a, b), c));
TARE_TERNARY(Where, choose(a != T(0), b, c));

// Gradients, which unfused.cpp also lists. `a` is the gradient of the result. `b` is the result, unless a
// comment says otherwise.
TARE_BINARY(ReluGradient, choose(b > T(0), a, T(0)));
TARE_BINARY(Relu6Gradient, choose((b > T(0)) & (b < T(6)), a, T(0)));
TARE_BINARY(TanhGradient, a * (T(1) - b * b));
TARE_BINARY(SigmoidGradient, a * b * (T(1) - b));
TARE_BINARY(GeluGradient, a * (normal_cdf(b) + b * T(0.3989422804014327) * exp(T(-0.5) * b * b)));  // `b` is the input.
TARE_BINARY(GeluTanhGradient, a * gelu_tanh_slope(b));  // `b` is the input.
TARE_BINARY(SiluGradient, a * silu_slope(b));  // `b` is the input.
TARE_TERNARY(PreluGradient, choose(b > T(0), a, a * c));  // For `b` in prelu(b, c).
TARE_TERNARY(MaximumGradient, choose(b < c, T(0), choose(b == c, a * T(0.5), a)));  // For `b` in maximum(b, c).

// A normal number from two uniform ones in [0, 1).
TARE_BINARY(BoxMuller, sqrt(T(-2) * log(T(1) - a)) * cos(T(6.283185307179586) * b));
TARE_UNARY(TruncatedNormal, truncated_normal_quantile(x));

#undef TARE_UNARY
#undef TARE_BINARY
#undef TARE_TERNARY

// Functions of float, double and int64.
#define TARE_NUMBER_FUNCTIONS(X) \
  X(Identity) X(Negative) X(Abs) X(Sign) X(Square) X(Relu) X(Add) X(Subtract) X(Multiply) X(Maximum) X(Minimum) \
  X(Equal) X(NotEqual) X(Less) X(LessEqual) X(And) X(Or) X(Where) X(Clip) X(FloorDivide) X(Remainder) \
  X(IsFinite) X(IsInf)

// Functions of float and double only.
#define TARE_REAL_FUNCTIONS(X) \
  X(Sqrt) X(Rsqrt) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sin) X(Cos) X(Tanh) X(Sigmoid) X(Floor) X(Ceil) X(Round) \
  X(Divide) X(Power) X(ReluGradient) X(TanhGradient) X(SigmoidGradient) X(MaximumGradient) X(BoxMuller) \
  X(Prelu) X(PreluGradient) X(LogisticLoss) X(Softplus) X(Erf) X(Lgamma) X(Digamma) X(TruncatedNormal) \
  X(Relu6) X(Relu6Gradient) X(Gelu) X(GeluGradient) X(Silu) X(SiluGradient) X(GeluTanh) X(GeluTanhGradient)
// clang-format on

}  // namespace tare::fn
// NOLINTEND(performance-unnecessary-value-param)
