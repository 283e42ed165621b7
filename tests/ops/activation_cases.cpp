#include <cmath>

#include "ops/harness.h"
#include "support/expect.h"

namespace tare::test {
namespace {

const Family activation_cases("Activations", [](const Family::Add& add) {
  for (const Shape& shape : {Shape{67, 5}, Shape{0, 5}}) {
    add({"prelu_" + label(shape),
         {real(shape), real({5})},
         [](const Tensors& x) { return prelu(x[0], x[1]); },
         [](const Arrays& x) {
           return Array::of(x[0].shape, [&](const Index& i) {
             return x[0][i] > 0 ? x[0][i] : x[0][i] * x[1].values[i[1]];
           });
         },
         67});
    const auto activation = [&](const nn::Activation& function, double (*reference)(double)) {
      add({function.name() + "_" + label(shape),
           {real(shape, -8, 8)},
           [=](const Tensors& x) { return function(x[0]); },
           [=](const Arrays& x) {
             return Array::of(x[0].shape, [&](const Index& i) { return reference(x[0][i]); });
           },
           3});
    };
    activation(nn::relu6, [](double x) { return std::clamp(x, 0.0, 6.0); });
    activation(nn::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; });
    activation(nn::gelu_tanh, [](double x) {
      return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    });
    activation(nn::silu, [](double x) { return x / (1 + std::exp(-x)); });
    add({"swiglu_" + label(shape),
         {real({shape[0], 6}, -4, 4)},
         [](const Tensors& x) { return nn::swiglu(x[0]); },
         [=](const Arrays& x) {
           return Array::of({shape[0], 3}, [&](const Index& i) {
             const double gate = x[0][Index{i[0], i[1] + 3}];
             return x[0][i] * gate / (1 + std::exp(-gate));
           });
         },
         3});
    add({"binary_cross_entropy_" + label(shape),
         {real(shape, -4, 4), real(shape, 0, 1)},
         [](const Tensors& x) { return binary_cross_entropy(x[0], x[1]); },
         [](const Arrays& x) {
           return Array::of(x[0].shape, [&](const Index& i) {
             const long double p =
                 1 / (1 + std::exp(-1.0L * x[0][i]));  // In a double, 1 - p would lose digits.
             return static_cast<double>(-x[1][i] * std::log(p) - (1 - x[1][i]) * std::log(1 - p));
           });
         },
         3});
  }
});

TEST(BinaryCrossEntropy, TakesHugeLogitsAndIntegerTargetsButNoProbabilities) {
  EXPECT_EQ(values(binary_cross_entropy(tensor({-1e4, -1e4, 1e4}), tensor({0, 1, 0}, int64))),
            (Values{0, 1e4, 1e4}));
  EXPECT_ERROR(binary_cross_entropy(sigmoid(ones({2})), ones({2})), ValueError, "remove that sigmoid");
  EXPECT_ERROR(binary_cross_entropy(ones({2, 1}), ones({2})), ShapeError, "[2, 1]", "[2]");
}

}  // namespace
}  // namespace tare::test
