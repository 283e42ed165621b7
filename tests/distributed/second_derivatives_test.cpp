// Tests gradient penalties and inner optimisation steps in whole models. Compiled steps and replicas must
// match eager ops.
#include "support/replicas.h"

namespace tare::test {
namespace {

using MakeModel = std::function<nn::Sequential()>;
using PenalizedLoss = std::function<Tensor(const nn::Module& model, const Tensor& x)>;

Tensor slope_penalty(const nn::Module& model, const Tensor& given) {
  const Tensor x = given.detach().set_requires_grad(), y = model(x);
  return mean(y) + mean(square(norm(flatten(grad(sum(y), {x}, {.create_graph = true})[0], 1), 1) - 1));
}

Tensor weight_gradient_penalty(const nn::Module& model, const Tensor& x) {
  const Tensor loss = mean(square(model(x)));
  Tensors weights;
  for (const nn::NamedParameter& named : model.parameters()) weights.push_back(named.parameter.value());
  Tensor total = loss;
  for (const Tensor& each : grad(loss, weights, {.create_graph = true})) total = total + sum(square(each));
  return total;
}

/// Batches of 5 and of 2, so three replicas have uneven shards and then an empty one.
Values trained_with(const MakeModel& make, const Tensor& x, const PenalizedLoss& loss_of,
                    const nn::TrainerOptions& options) {
  set_seed(2);
  const nn::Sequential model = make();
  const nn::SGD optimizer({.learning_rate = 1e-3});
  const auto step = [&](const data::Batch& batch) {
    const Tensor loss = loss_of(model, batch.inputs);
    loss.backward();
    optimizer.step(model);
    return loss;
  };
  nn::Trainer(model, {.train = step, .optimizers = {optimizer}}, options)
      .fit(data::from_tensors(x).batch(5), {.epochs = 2});
  return all_weights(model);
}

void expect_same_everywhere(const MakeModel& make, const Tensor& x,
                            const PenalizedLoss& loss_of = slope_penalty) {
  const Values eager = trained_with(make, x, loss_of, {.compile = {.execution = Execution::eager}});
  EXPECT_TRUE(near(trained_with(make, x, loss_of, {}), eager, rounding));
  if (can_have(3)) {
    EXPECT_TRUE(near(trained_with(make, x, loss_of, {.strategy = mirrored(3)}), eager, rounding));
  }
}

nn::Dense wide_dense(std::int64_t units) { return nn::Dense(units, {.dtype = float64}); }

nn::Sequential image_critic() {
  return {nn::Conv2D(4, 3, {.padding = Padding::same, .dtype = float64}),
          nn::BatchNorm({.dtype = float64}),
          nn::relu,
          nn::MaxPool2D(2),
          nn::Resizing({3, 4}),
          nn::GroupNorm(2, {.dtype = float64}),
          nn::silu,
          nn::Dropout(0.2),
          nn::Flatten(),
          wide_dense(1)};
}

TEST(SecondDerivatives, OfAnImageCritic) {
  expect_same_everywhere(image_critic, host_normal({7, 4, 4, 2}));
  expect_same_everywhere(image_critic, host_normal({7, 4, 4, 2}), weight_gradient_penalty);
}

TEST(SecondDerivatives, OfPaddedSequencesAndTheirEmbeddings) {
  const Tensor lengths = Tensor::from({3, 1, 2, 3, 2, 1, 3});
  const auto critic = [] {
    return nn::Sequential{nn::LayerNorm({.dtype = float64}),
                          nn::MultiHeadAttention(2, 2, {.dropout = 0.25, .dtype = float64}),
                          nn::GRU(2, {.bidirectional = true, .dtype = float64}), wide_dense(1)};
  };
  expect_same_everywhere(critic, with_lengths(host_normal({7, 3, 4}), lengths));
  expect_same_everywhere(
      [&] {
        return nn::Sequential{nn::Embedding(5, 4, {.dtype = float64}), nn::LSTM(2, {.dtype = float64})};
      },
      with_lengths(host_labels({7, 3}, 5), lengths), weight_gradient_penalty);
}

TEST(SecondDerivatives, OfTwoInnerStepsOnTheWeights) {
  expect_same_everywhere([] { return nn::Sequential{wide_dense(2)}; }, host_normal({7, 3}),
                         [](const nn::Module& model, const Tensor& x) {
                           const Tensor start = model(x);
                           Tensor weight = model.parameters()[0].parameter.value();
                           const auto loss = [&] {
                             return mean(square(tanh(matmul(x, transpose(weight))) - start));
                           };
                           for (int inner = 0; inner < 2; ++inner)
                             weight = weight - 0.5 * grad(loss(), {weight}, {.create_graph = true})[0];
                           return loss();
                         });
}

TEST(SecondDerivatives, APerturbationOfEachSampleKeepsItsOwnGradient) {
  const auto attacked = [](const nn::Module& model, const Tensor& x) {
    const Tensor change = zeros(x.shape(), {.dtype = float64, .requires_grad = true}), doubled = 2 * change;
    const Tensors slopes = grad(sum(tanh(model(x + doubled))), {change, doubled});
    return mean(square(model(x + slopes[0].detach() + slopes[1].detach())));
  };
  expect_same_everywhere([] { return nn::Sequential{wide_dense(2)}; }, host_normal({6, 3}), attacked);
  NEEDS_REPLICAS(2);
  const nn::Dense model = wide_dense(2);
  const Tensor x = host_normal({6, 3});
  const Values alone = values(attacked(model, x.to(default_device())));
  for (const Values& each :
       mirrored(2).run([&](const nn::Replica& replica) { return values(attacked(model, replica.shard(x))); }))
    EXPECT_TRUE(near(each, alone, rounding));
}

TEST(SecondDerivatives, AModelThatDifferentiatesItselfTakesMicroBatches) {
  const auto trained = [](std::int64_t micro_batches) {
    set_seed(3);
    const nn::Sequential field{wide_dense(4), nn::tanh, wide_dense(1)};
    struct Slope : nn::Module {
      explicit Slope(const nn::Sequential& given) : field(add("field", given)) {}
      Tensor forward(const Tensor& given) const override {
        const EnableGrad enable_grad;
        const Tensor x = given.detach().set_requires_grad(), u = field(x);
        return grad(u, {x}, {.output_gradient = ones(u.shape(), like(u)), .create_graph = true})[0];
      }
      nn::Sequential field;
    };
    const nn::Trainer trainer(Slope(field), nn::SGD(), nn::mse, {.memory = {.micro_batches = micro_batches}});
    const Tensor x = host_normal({6, 1});
    trainer.fit(x, cos(x), {.epochs = 2});
    return values(trainer.predict(x));
  };
  EXPECT_TRUE(near(trained(3), trained(1), rounding));
}

TEST(SecondDerivatives, GoThroughAGatheringOfAllSamples) {
  expect_same_everywhere([] { return nn::Sequential{wide_dense(2)}; }, host_normal({7, 3}),
                         [](const nn::Module& model, const Tensor& given) {
                           const Tensor x = given.detach().set_requires_grad(),
                                        all = nn::current_replica().gather(model(x));
                           const Tensor similarity = mean(logsumexp(matmul(all, transpose(all)), 1));
                           return similarity + mean(square(grad(similarity, {x}, {.create_graph = true})[0]));
                         });
}

TEST(SecondDerivatives, EinsumTakesOneOrderForEveryShard) {
  expect_same_everywhere([] { return nn::Sequential{wide_dense(6)}; }, host_normal({7, 3}),
                         [](const nn::Module& model, const Tensor& x) {
                           return mean(square(einsum("bi,ij,jk->bk", {model(x), ones({6, 4}, {float64}),
                                                                      ones({4, 3}, {float64})}))) /
                                  100;
                         });
}

TEST(SecondDerivatives, OfSpeechAndDetectionLosses) {
  expect_same_everywhere(
      [] { return nn::Sequential{wide_dense(3)}; }, host_normal({7, 12}),
      [](const nn::Module& model, const Tensor& given) {
        const Tensor x = given.detach().set_requires_grad();
        const Tensor logits =
            model(mel_spectrogram(x, 8000, {.n_fft = 8, .hop_length = 4}, {.n_mels = 2, .normalize = false}));
        const Tensor heard = ctc_loss(logits, (slice(x, 1, {0, 2}) > 0) + 1);
        const Tensor regions =
            roi_align(expand_dims(logits, 3), expand_dims(cumsum(abs(slice(x, 1, {0, 4})), 1), 1), 2);
        const Tensor loss =
            mean(heard) + mean(square(regions)) + sum(square(boolean_mask(logits, select(logits, 2, 0) > 0)));
        return loss + mean(square(grad(loss, {x}, {.create_graph = true})[0])) / 100;
      });
}

}  // namespace
}  // namespace tare::test
