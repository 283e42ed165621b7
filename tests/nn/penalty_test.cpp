// Second derivatives through the layers that the op harness does not cover, and in each way of running a
// step.
#include "support/expect.h"
#include "support/models.h"

namespace tare::test {
namespace {

Tensor penalty_of(const std::function<Tensor(const Tensor&)>& function, const Tensor& given) {
  const Tensor x = given.detach().set_requires_grad();
  return sum(square(grad(sum(square(function(x).to(x.dtype()))), {x}, {.create_graph = true})[0]));
}

TEST(Penalty, OfARotationIsThatOfTheIdentity) {
  const nn::RotaryEmbedding rotary(arange(3), nn::rotary_frequencies(4, 100), {.dtype = float64});
  const Tensor x = random_normal({2, 3, 1, 4}, {.dtype = float64, .requires_grad = true});
  const Tensor slope = grad(sum(square(rotary(x))), {x}, {.create_graph = true})[0];
  EXPECT_TRUE(near(values(grad(sum(square(slope)), {x})[0]), values(8 * x), rounding));
}

// On a GPU, 16-bit types use cuDNN's attention, and eager ops use cuDNN's BatchNorm.
TEST(Penalty, InBfloat16IsNearThatInFloat32) {
  const nn::Sequential model{nn::Conv1D(16, 1), nn::BatchNorm(), nn::MultiHeadAttention(2, 16),
                             nn::GroupNorm(2), nn::LSTM(8)};
  const Tensor x = random_normal({3, 5, 8});
  const auto gradient_in = [&](PrecisionPolicy policy) {
    const nn::Training training;
    const PrecisionScope precision(policy);
    const Tensor penalty = penalty_of([&](const Tensor& each) { return model(each); }, x);
    return grad(penalty, {model.parameters()[0].parameter.value()})[0].detach();
  };
  const Tensor exact = gradient_in(PrecisionPolicy::full),
               narrow = gradient_in(PrecisionPolicy::mixed_bfloat16);
  // Each of five layers rounds a few times in each of three passes.
  EXPECT_LT((norm(narrow - exact) / norm(exact)).item<double>(), 15 * machine_epsilon(bfloat16));
}

TEST(Penalty, IsTheSameInAStepThatIsFittedIntoLessMemory) {
  const data::Batch batch{host_normal({32, 32, 32, 2})};
  const auto trained = [&](double share) {
    set_seed(5);
    nn::Sequential model;
    for (int i = 0; i < 4; ++i)
      model.add(nn::Conv2D(4, 3, {.padding = Padding::same, .dtype = float64}))
          .add(nn::GroupNorm(2, {.dtype = float64}))
          .add(nn::gelu);
    const nn::SGD optimizer({.learning_rate = 1e-8});
    const nn::CustomSteps steps{[&](const data::Batch& each) {
      const Tensor loss = penalty_of([&](const Tensor& x) { return model(x); }, each.inputs);
      loss.backward();
      optimizer.step(model);
      return loss;
    }};
    const Bytes whole = nn::Trainer(model, steps).plan(batch).predicted_bytes;
    nn::Trainer(
        model, steps,
        {.memory = {.budget = Bytes(static_cast<std::size_t>(share * static_cast<double>(whole.count())))}})
        .train_on_batch(batch);
    return all_weights(model);
  };
  if (!default_device().is_cpu()) GTEST_SKIP() << "a GPU's workspaces are most of so small a step";
  EXPECT_TRUE(near(trained(0.8), trained(2), rounding));
}

}  // namespace
}  // namespace tare::test
