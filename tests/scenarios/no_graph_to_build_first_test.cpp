#include <sstream>

#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Scenario, AnyTensorCanBePrintedAndBranchedOnInsideForward) {
  struct Talkative : nn::Module {
    explicit Talkative(std::ostream& out) : out(&out) {}
    Tensor forward(const Tensor& x) const override {
      const Tensor hidden = dense(x);
      *out << hidden << '\n';
      return sum(hidden).item<float>() > 0 ? hidden : -hidden;
    }
    std::ostream* out;
    nn::Dense dense = add("dense", nn::Dense(1, {.use_bias = false, .kernel_initializer = nn::constant(2)}));
  };

  std::ostringstream printed;
  const nn::Trainer trainer(Talkative(printed), nn::SGD({.learning_rate = 0.125}), nn::mse);
  trainer.fit(Tensor::from({-1.0F}, {1, 1}), Tensor::from({0.0F}, {1, 1}), {.epochs = 2});
  EXPECT_TRUE(contains(printed.str(), {"[[-2]] float32 [1, 1]", "[[-1.5]] float32 [1, 1]"}));
}

}  // namespace
}  // namespace tare::test
