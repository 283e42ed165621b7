#include <cmath>

#include "ops/harness.h"

namespace tare::test {
namespace {

using T = const Tensor&;

struct Unary {
  const char* name;
  Tensor (*op)(T);
  double (*reference)(double);
  double low = -3, high = 3;
};

struct Binary {
  const char* name;
  Tensor (*op)(T, T);
  double (*reference)(double, double);
  double low = -2;
  std::optional<DType> result = {};
};

// clang-format off
const std::vector<Unary> unaries = {
    {"negative", [](T x) { return -x; }, [](double x) { return -x; }},
    {"abs", abs, [](double x) { return std::abs(x); }},
    {"sign", sign, [](double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; }},
    {"square", square, [](double x) { return x * x; }},
    {"sqrt", sqrt, [](double x) { return std::sqrt(x); }, 0.1},
    {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }, 0.3},
    {"exp", exp, [](double x) { return std::exp(x); }},
    {"expm1", expm1, [](double x) { return std::expm1(x); }},
    {"log", log, [](double x) { return std::log(x); }, 0.1},
    {"log1p", log1p, [](double x) { return std::log1p(x); }, -0.8},
    {"sin", sin, [](double x) { return std::sin(x); }, -9, 9},
    {"cos", cos, [](double x) { return std::cos(x); }, -9, 9},
    {"tanh", tanh, [](double x) { return std::tanh(x); }},
    {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, -9, 9},
    {"relu", relu, [](double x) { return std::max(x, 0.0); }},
    {"softplus", softplus, [](double x) { return std::log(1 + std::exp(x)); }, -9, 9},
    {"erf", erf, [](double x) { return std::erf(x); }},
    {"lgamma", lgamma, [](double x) { return std::log(std::tgamma(x)); }, 0.1, 14},
    {"lgamma_of_negatives", lgamma, [](double x) { return std::log(-std::tgamma(x)); }, -2.9, -2.1},
    {"clip", [](T x) { return clip(x, -1, 0.5); }, [](double x) { return std::clamp(x, -1.0, 0.5); }},
    {"floor", floor, [](double x) { return std::floor(x); }},
    {"ceil", ceil, [](double x) { return std::ceil(x); }},
    {"round", round, [](double x) { return std::nearbyint(x); }},
    {"clone", [](T x) { return x.clone(); }, [](double x) { return x; }},
    {"numbers_on_both_sides", [](T x) { return 2 - x * 0.5; }, [](double x) { return 2 - x * 0.5; }},
    {"number_over", [](T x) { return 3 / x; }, [](double x) { return 3 / x; }, 0.5},
    {"cube", [](T x) { return pow(x, 3); }, [](double x) { return x * x * x; }},
    {"power_of_two", [](T x) { return pow(2, x); }, [](double x) { return std::exp2(x); }},
    {"in_place", [](T x) { const Tensor y = x * 2; return (y *= x) += 1; }, [](double x) { return 2 * x * x + 1; }},
};

const std::vector<Binary> binaries = {
    {"add", [](T a, T b) { return a + b; }, [](double a, double b) { return a + b; }},
    {"subtract", [](T a, T b) { return a - b; }, [](double a, double b) { return a - b; }},
    {"multiply", [](T a, T b) { return a * b; }, [](double a, double b) { return a * b; }},
    {"divide", [](T a, T b) { return a / b; }, [](double a, double b) { return a / b; }, 0.7},
    {"pow", [](T a, T b) { return pow(a, b); }, [](double a, double b) { return std::pow(a, b); }, 0.3},
    {"maximum", [](T a, T b) { return maximum(a, b); }, [](double a, double b) { return std::max(a, b); }},
    {"minimum", [](T a, T b) { return minimum(a, b); }, [](double a, double b) { return std::min(a, b); }},
};

const std::vector<Binary> divisions = {
    {"floor_divide", [](T a, T b) { return floor_divide(a, b); }, [](double a, double b) { return std::floor(a / b); }},
    {"remainder", [](T a, T b) { return remainder(a, b); }, [](double a, double b) { return std::fma(-b, std::floor(a / b), a); }},
};

const std::vector<Binary> predicates = {
    {"equal", [](T a, T b) { return a == b; }, [](double a, double b) -> double { return a == b; }},
    {"not_equal", [](T a, T b) { return a != b; }, [](double a, double b) -> double { return a != b; }},
    {"less", [](T a, T b) { return a < b; }, [](double a, double b) -> double { return a < b; }},
    {"less_equal", [](T a, T b) { return a <= b; }, [](double a, double b) -> double { return a <= b; }},
    {"greater", [](T a, T b) { return a > b; }, [](double a, double b) -> double { return a > b; }},
    {"greater_equal", [](T a, T b) { return a >= b; }, [](double a, double b) -> double { return a >= b; }},
    {"logical_and", [](T a, T b) { return logical_and(a, b); }, [](double a, double b) -> double { return a != 0 && b != 0; }},
    {"logical_or", [](T a, T b) { return logical_or(a, b); }, [](double a, double b) -> double { return a != 0 || b != 0; }},
};
// clang-format on

Case unary_case(const Unary& u, const std::string& suffix, const Input& input) {
  return {.name = u.name + ("_" + suffix),
          .inputs = {input},
          .op = [u](const Tensors& x) { return u.op(x[0]); },
          .reference =
              [u](const Arrays& x) {
                return Array::of(x[0].shape, [&](const Index& i) { return u.reference(x[0][i]); });
              },
          .result = input.dtype};
}

Case binary_case(const Binary& b, const std::string& suffix, const std::vector<Input>& inputs,
                 const Shape& shape, std::optional<DType> result) {
  const std::int64_t fewest =
      std::max<std::int64_t>(std::min(inputs[0].shape.elements(), inputs[1].shape.elements()), 1);
  return {.name = b.name + ("_" + suffix),
          .inputs = inputs,
          .op = [b](const Tensors& x) { return b.op(x[0], x[1]); },
          .reference =
              [=](const Arrays& x) {
                return Array::of(shape, [&](const Index& i) { return b.reference(x[0][i], x[1][i]); });
              },
          .terms = 1 + shape.elements() / fewest,
          .result = result};
}

void add_unaries(const Family::Add& add) {
  for (const Unary& u : unaries) {
    for (const Shape& shape : {Shape{}, Shape{2, 0}, Shape{3, 7}, Shape{4, 8}})
      add(unary_case(u, label(shape), real(shape, u.low, u.high)));
  }
  for (int i = 0; i < 4; ++i) add(unary_case(unaries[i], "int32", integers({3, 7}, -9, 9, int32)));
  add(unary_case(unaries[3], "several_threads", real({257, 259})));
}

void add_binaries(const Family::Add& add) {
  const std::vector<std::array<Shape, 3>> shapes = {{{{3, 7}, {3, 7}, {3, 7}}},
                                                    {{{4, 8}, {4, 8}, {4, 8}}},
                                                    {{{2, 1, 5}, {3, 1}, {2, 3, 5}}},
                                                    {{{}, {5}, {5}}},
                                                    {{{0, 3}, {3}, {0, 3}}}};
  for (const Binary& b : binaries) {
    for (const auto& [left, right, result] : shapes) {
      add(binary_case(b, label(left) + "_" + label(right), {real(left, b.low, 2), real(right, b.low, 2)},
                      result, {}));
    }
  }
  add(binary_case(binaries[0], "rows_across_tiles", {real({3, 67, 11}), real({67, 1})}, {3, 67, 11}, {}));
  add(binary_case(binaries[2], "real_by_int32", {real({3, 7}), integers({7}, -3, 4, int32)}, {3, 7}, {}));
  for (const int i : {0, 1, 2, 5, 6}) {
    add(binary_case(binaries[i], "uint8_int32",
                    {integers({3, 7}, 0, 256, uint8), integers({7}, -9, 9, int32)}, {3, 7}, int32));
  }
  add(binary_case(binaries[3], "integers", {integers({3, 7}, -9, 9), integers({7}, 1, 9)}, {3, 7}, float32));
  for (const Binary& d : divisions) {
    add(binary_case(d, "by_positive", {real({3, 7}, -5, 5), real({7}, 1, 2)}, {3, 7}, {}));
    add(binary_case(d, "by_negative", {real({4, 8}, -5, 5), real({4, 8}, -2, -1)}, {4, 8}, {}));
    add(binary_case(d, "empty", {real({0, 3}), real({3}, 1, 2)}, {0, 3}, {}));
    add(binary_case(d, "int64", {integers({5, 7}, -20, 20), integers({7}, 1, 6)}, {5, 7}, int64));
    add(binary_case(d, "int32", {integers({5, 7}, -20, 20, int32), integers({7}, -6, 0, int32)}, {5, 7},
                    int32));
  }
  for (const Binary& p : predicates) {
    add(binary_case(p, "integers", {integers({5, 7}, -1, 2), integers({7}, -1, 2, int32)}, {5, 7}, boolean));
    add(binary_case(p, "reals", {real({5, 7}), real({5, 1})}, {5, 7}, boolean));
  }
}

void add_others(const Family::Add& add) {
  for (const std::int64_t rows : {0, 5}) {
    add({.name = "where_" + label({rows, 7}),
         .inputs = {booleans({rows, 7}), real({7}), real({rows, 1})},
         .op = [](const Tensors& x) { return where(x[0], x[1], x[2]); },
         .reference =
             [](const Arrays& x) {
               return Array::of(x[0].shape, [&](const Index& i) { return x[0][i] != 0 ? x[1][i] : x[2][i]; });
             },
         .terms = 7});
    add({.name = "clip_by_tensors_" + label({rows, 7}),  // Some bounds cross.
         .inputs = {real({rows, 7}), real({7}, -1, 0.5), real({rows, 1}, -0.5, 1)},
         .op = [](const Tensors& x) { return clip(x[0], x[1], x[2]); },
         .reference =
             [](const Arrays& x) {
               return Array::of(
                   x[0].shape, [&](const Index& i) { return std::min(std::max(x[0][i], x[1][i]), x[2][i]); });
             },
         .terms = 7});
  }
  for (const DType to : {int32, int64, uint8, boolean}) {
    add({.name = "cast_to_" + to_string(to),
         .inputs = {real({3, 7}, to == uint8 ? 0 : -100, 100)},
         .op = [to](const Tensors& x) { return x[0].to(to); },
         .reference =
             [to](const Arrays& x) {
               return Array::of(x[0].shape, [&](const Index& i) {
                 return to == boolean ? x[0][i] != 0 : std::trunc(x[0][i]);
               });
             },
         .result = to});
  }
  for (const DType from : {int32, int64, uint8, boolean}) {
    for (const DType to : {float32, float64, bfloat16, float16, int64}) {
      add({.name = "cast_" + to_string(from) + "_to_" + to_string(to),
           .inputs = {integers({3, 7}, 0, from == boolean ? 2 : 200, from)},
           .op = [to](const Tensors& x) { return x[0].to(to); },
           .reference = [](const Arrays& x) { return x[0]; },
           .result = to});
    }
  }
}

const Family elementwise_cases("Elementwise", [](const Family::Add& add) {
  add_unaries(add);
  add_binaries(add);
  add_others(add);
});

}  // namespace
}  // namespace tare::test
