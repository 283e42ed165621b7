// The attention layers, with and without their weights.
#include <cmath>

#include "support/models.h"
#include "support/simulated.h"

namespace tare::test {
namespace {

TEST(AttentionLayers, GiveTheSameWhetherOrNotTheWeightsAreAskedFor) {
  const nn::Training training;
  const nn::MultiHeadAttention layer(4, 3, {.dropout = 0.3, .dtype = float64, .num_key_value_heads = 2});
  const auto normal = [](const Shape& shape) {
    return host_normal(shape).to(default_device()).set_requires_grad();
  };
  const Tensor query = normal({3, 5, 6}), value = normal({3, 7, 4}), bias = normal({4, 5, 7});
  const Tensor mask = normal({3, 5, 7}) > -0.5;
  const auto results = [&](bool wants_weights) {
    set_seed(3);
    const Tensor padded = with_lengths(value, Tensor::from<std::int64_t>({7, 0, 2}));
    const nn::AttendOptions options{.mask = mask, .use_causal_mask = true, .bias = bias};
    const Tensor y =
        wants_weights ? layer.attend(query, padded, options).output : layer(query, padded, options);
    Values all = values(y);
    for (const Tensor& gradient : grad(sum(square(y)), {query, value, bias}))
      std::ranges::copy(values(gradient), std::back_inserter(all));
    return all;
  };
  (void)results(true);  // Creates the parameters.
  EXPECT_TRUE(near(results(false), results(true), rounding));
  EXPECT_EQ(layer.parameters()[4].parameter.value().shape(), (Shape{2 * 3, 4}));
  EXPECT_ERROR(nn::MultiHeadAttention(4, 3, {.num_key_value_heads = 3}), ValueError,
               "divisor of the 4 heads");
}

TEST(AttentionLayers, ASequenceOf8192TokensTrainsUnder256MiB) {
  const memory::Budget budget(256_MiB);
  const nn::Sequential model{nn::Embedding(100, 64), nn::MultiHeadAttention(4, 16, {.dropout = 0.1}),
                             nn::Dense(100)};
  const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.memory = {.budget = budget}});
  const Tensor ids = host_labels({1, 8192}, 100);
  EXPECT_LT(trainer.plan({ids, ids}).predicted_bytes, 64_MiB);
  if (is_simulated()) return;  // This would take minutes on a simulated GPU.
  EXPECT_NEAR(trainer.train_on_batch({ids, ids})["loss"], std::log(100), 0.01);
}

}  // namespace
}  // namespace tare::test
