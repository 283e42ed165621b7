// Every element-wise function, once, for all devices. This header includes nothing. Whoever includes it first
// defines TARE_PORTABLE and, in tare::fn, the vocabulary for its own T: arithmetic, comparisons joined by &
// and |, choose, sqrt, exp, expm1, log, log1p, sin, cos, tanh, pow, floor, ceil and rint. T is a number in a
// CUDA kernel and a SIMD pack on the CPU, so a function cannot branch on a value.
//
// To add one: write it here, list it at the end, and give it a public function and a gradient in unary.cpp or
// binary.cpp.
#pragma once

namespace tare::fn {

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
TARE_UNARY(Sqrt, sqrt(x));
TARE_UNARY(Rsqrt, T(1) / sqrt(x));
TARE_UNARY(Exp, exp(x));
TARE_UNARY(Expm1, expm1(x));
TARE_UNARY(Log, log(x));
TARE_UNARY(Log1p, log1p(x));
TARE_UNARY(Sin, sin(x));
TARE_UNARY(Cos, cos(x));
TARE_UNARY(Tanh, tanh(x));
TARE_UNARY(Sigmoid, T(1) / (T(1) + exp(-x)));
TARE_UNARY(Floor, floor(x));
TARE_UNARY(Ceil, ceil(x));
TARE_UNARY(Round, rint(x));

TARE_BINARY(Add, a + b);
TARE_BINARY(Subtract, a - b);
TARE_BINARY(Multiply, a * b);
TARE_BINARY(Divide, a / b);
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
// For the logit `a` and the target `b`, in a form that cannot overflow.
TARE_BINARY(LogisticLoss, choose(a < T(0), T(0), a) - a * b + log1p(exp(choose(a < T(0), a, -a))));
TARE_TERNARY(Where, choose(a != T(0), b, c));

// Gradients. `a` is the gradient of the result, and `b` the result unless said otherwise.
TARE_BINARY(ReluGradient, choose(b > T(0), a, T(0)));
TARE_BINARY(TanhGradient, a * (T(1) - b * b));
TARE_BINARY(SigmoidGradient, a * b * (T(1) - b));
TARE_TERNARY(PreluGradient, choose(b > T(0), a, a * c));  // For `b` in prelu(b, c).
TARE_TERNARY(MaximumGradient, choose(b < c, T(0), choose(b == c, a * T(0.5), a)));  // For `b` in maximum(b, c).

// A normal number from two uniform ones in [0, 1).
TARE_BINARY(BoxMuller, sqrt(T(-2) * log(T(1) - a)) * cos(T(6.283185307179586) * b));

#undef TARE_UNARY
#undef TARE_BINARY
#undef TARE_TERNARY

// Functions of float, double and int64.
#define TARE_NUMBER_FUNCTIONS(X) \
  X(Identity) X(Negative) X(Abs) X(Sign) X(Square) X(Relu) X(Add) X(Subtract) X(Multiply) X(Maximum) X(Minimum) \
  X(Equal) X(NotEqual) X(Less) X(LessEqual) X(And) X(Or) X(Where)

// Functions of float and double only.
#define TARE_REAL_FUNCTIONS(X) \
  X(Sqrt) X(Rsqrt) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sin) X(Cos) X(Tanh) X(Sigmoid) X(Floor) X(Ceil) X(Round) \
  X(Divide) X(Power) X(ReluGradient) X(TanhGradient) X(SigmoidGradient) X(MaximumGradient) X(BoxMuller) \
  X(Prelu) X(PreluGradient) X(LogisticLoss)
// clang-format on

}  // namespace tare::fn
