// Models beyond a chain of layers with one loss.
#include <cmath>

#include "support/models.h"

namespace tare::test {
namespace {

nn::Dense line(double slope, const std::optional<nn::Regularizer>& regularizer = {}) {
  return nn::Dense(1, {.use_bias = false,
                       .kernel_initializer = nn::constant(slope),
                       .kernel_regularizer = regularizer,
                       .dtype = float64});
}

Tensor column(const Values& all) { return Tensor::from(all, {std::ssize(all), 1}); }

struct TwoHeads : nn::Module {
  nn::Dense left = add("left", line(1)), right = add("right", line(2));
  Fields forward(const Fields& in) const override {
    return {{"sum", left(in["a"]) + right(in["b"])}, {"b", right(in["b"])}};
  }
};

struct NamedFields : testing::Test {
  Fields inputs{{"a", column({1, 2})}, {"b", column({1, 0})}};
  Fields targets{{"b", column({0, 1})}, {"sum", column({1, 1})}};
  TwoHeads model;
  nn::Trainer trainer{model,
                      nn::SGD({.learning_rate = 0.125}),
                      {{"sum", nn::mse, 0.5}, {"b", nn::mae}},
                      {.metrics = {{"sum", nn::mae}}}};
};

TEST_F(NamedFields, LossesAreWeightedAndReportedByOutput) {
  // The errors are {2, 1} and {2, -1}. Only "b" has sample weights.
  const nn::Scores scores = trainer.train_on_batch({inputs, targets, {{"b", Tensor::from({1, 3})}}});
  EXPECT_EQ(to_string(scores), "loss 3.750  sum_loss 2.500  b_loss 2.500  sum_mae 1.500");
  EXPECT_EQ(all_weights(model), (Values{1 - 2 * 0.125, 2 - 1.5 * 0.125}));
}

TEST_F(NamedFields, AreFoundByNameAndNotByPosition) {
  EXPECT_EQ(values(trainer.predict(inputs)["sum"]), (Values{3, 2}));
  EXPECT_EQ(values(trainer.predict(Fields{{"b", inputs["a"]}, {"a", inputs["b"]}})["sum"]), (Values{3, 4}));
  EXPECT_EQ(values(nn::predict(model, inputs, {.batch_size = 1})["b"]), (Values{2, 0}));
  EXPECT_EQ(model.summary(inputs).parameters, 2);
}

TEST_F(NamedFields, ExplainMisuse) {
  EXPECT_ERROR(trainer.evaluate(inputs["a"], targets), ValueError, "no field named", "TwoHeads");
  EXPECT_ERROR(trainer.evaluate(inputs, {{"sum", column({1, 1})}}), ValueError, "'b'",
               "the targets are {sum: float64 [2, 1]}");
  EXPECT_ERROR(trainer.train_on_batch({inputs, targets, {{"c", column({1, 1})}}}), ValueError,
               "weights for 'c'");
  EXPECT_ERROR(trainer.evaluate({{"a", column({1})}, {"b", column({1, 2})}}, targets), ShapeError,
               "same number of samples");
  EXPECT_ERROR(nn::Trainer(model, nn::SGD(), nn::mse).evaluate(inputs, targets), ValueError,
               "say which one each loss");
  EXPECT_ERROR(model(ones({1, 1})), TypeError, "Fields(x)");
  EXPECT_ERROR(line(1)(inputs), TypeError, "one tensor is expected");
}

TEST(Models, PenaltiesAndAddedLossesCountOnceWhateverTheBatchSize) {
  const nn::Dense shared = line(2, nn::l1_l2(0.5, 0.25));
  const nn::Lambda costly([](const Tensor& x) {
    nn::add_loss(x);
    return x;
  });
  const nn::Sequential model{shared, costly, shared};
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.125}), nn::mae);
  const Tensor x = column({1, 2, 6});
  // w^2 * 3 + w * 3 + (0.5 w + 0.25 w^2), with a slope of 12 + 3 + 1.5.
  for (const int size : {1, 2, 3})
    EXPECT_NEAR(trainer.evaluate(x, 0 * x, {size})["loss"], 12 + 6 + 2, rounding);
  trainer.train_on_batch({x, 0 * x});
  EXPECT_TRUE(near(all_weights(model), {2 - 16.5 * 0.125}, rounding));
}

TEST(Models, WhatIsFrozenStaysAsItIsAndTakesNoOptimizerState) {
  const nn::Sequential body{nn::Dense(4), nn::BatchNorm()};
  const nn::Dense head(1);
  const nn::Sequential model{body, head};
  const nn::Trainer trainer(model, nn::AdamW(), nn::mse);
  const data::Batch batch{host_normal({8, 3}, float32), host_normal({8, 1}, float32)};
  const auto changed = [&] {
    trainer.predict(batch.inputs);
    const std::array before{all_weights(body), all_weights(head)};
    trainer.train_on_batch(batch);
    return std::pair(all_weights(body) != before[0], all_weights(head) != before[1]);
  };
  model.freeze("0");
  EXPECT_EQ(changed(), std::pair(false, true));
  for (const memory::Owner& owner : memory::owners())
    EXPECT_FALSE(owner.layer.starts_with("0") && owner.kind == memory::Kind::optimizer_state);
  model.unfreeze();
  EXPECT_EQ(changed(), std::pair(true, true));
  model.freeze("1.weight");
  model.freeze("1.bias");
  EXPECT_EQ(changed(), std::pair(true, false));
  EXPECT_ERROR(model.freeze("0.7"), ValueError, "'0.7'");
  body.freeze();
  EXPECT_ERROR(trainer.train_on_batch(batch), GradientError, "frozen");
}

TEST(Models, AFailedStepLeavesTheMovingStatistics) {
  for (const Execution execution : {Execution::eager, Execution::recorded}) {
    const nn::BatchNorm model;
    const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy, {.compile = {execution}});
    const Tensor x = host_normal({2, 4}, float32);
    trainer.train_on_batch({x, Tensor::from({0, 1})});
    const Values before = all_weights(model);
    EXPECT_ERROR(trainer.train_on_batch({x, Tensor::from({0, 9})}), IndexError, "label 9");
    EXPECT_EQ(all_weights(model), before);
  }
}

TEST(Models, AStepOfOnesOwnIsRecordedAndEqualsTheStandardOne) {
  const Tensor x = host_normal({10, 3});
  const Tensor y = host_labels({10}, 2);
  const auto make = [] {
    set_seed(1);
    return nn::Sequential{nn::BatchNorm({.dtype = float64}), nn::Dropout(0.3),
                          nn::Dense(2, {.dtype = float64})};
  };
  const nn::FitOptions options{.epochs = 2, .batch_size = 4, .validation_split = 0.2, .shuffle = false};
  const nn::Sequential standard = make();
  const nn::History expected =
      nn::Trainer(standard, nn::Adam(), nn::cross_entropy, {.seed = 7}).fit(x, y, options);

  const nn::Sequential model = make();
  const nn::Adam adam;
  const auto train = [&](const data::Batch& batch) {
    const Tensor loss = nn::cross_entropy.mean(model(batch.inputs), batch.targets);
    loss.backward();
    adam.step(model);
    return loss;
  };
  const auto test = [&](const data::Batch& batch) {
    return Fields{{"loss", nn::cross_entropy(model(batch.inputs), batch.targets)}};
  };
  const nn::Trainer trainer(model, {train, test}, {.seed = 7});
  const nn::History history = trainer.fit(x, y, options);
  EXPECT_EQ(trainer.recordings().size(), 2);
  EXPECT_TRUE(near(all_weights(model), all_weights(standard), rounding));
  for (const char* name : {"loss", "val_loss"}) EXPECT_TRUE(near(history[name], expected[name], rounding));
  EXPECT_ERROR(nn::Trainer(model, {.train = train}).evaluate(x, y), ValueError, "no test step");
}

TEST(Models, TheValidationSplitIsTheEndOfTheData) {
  const nn::Trainer trainer(line(1), nn::SGD({.learning_rate = 0}), nn::mae);
  const Tensor x = column({1, 2, 3, 10});
  EXPECT_EQ(
      to_string(trainer.fit(x, 0 * x, {.validation_split = 0.25, .sample_weight = Tensor::from({1, 1, 2, 3})})
                    .epochs[0]),
      "loss 3.000  val_loss 30.00");
  for (const double split : {-0.5, 0.01, 1.0})
    EXPECT_ERROR(trainer.fit(x, x, {.validation_split = split}), ValueError, "validation_split");
  EXPECT_ERROR(trainer.fit(data::from_tensors(x, x), {.validation_split = 0.5}), ValueError, "for tensors");
}

TEST(Models, ASparseEmbeddingTouchesOnlyTheRowsUsed) {
  for (const Execution execution : {Execution::eager, Execution::recorded}) {
    const nn::Embedding table(100'000, 2, {.embeddings_initializer = nn::constant(1), .sparse = true});
    const nn::Sequential model{table, nn::GlobalAveragePool()};
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1, .momentum = 0.5}), nn::mae,
                              {.compile = {execution}});
    trainer.train_on_batch({pad_sequences({{3, 3}, {1}}), zeros({2, 2})});
    memory::reset_peak();
    trainer.train_on_batch({pad_sequences({{2, 2}, {1}}), zeros({2, 2})});
    EXPECT_LT(memory::stats().peak.count() - memory::stats().live.count(), 100'000);
    EXPECT_EQ(values(select(slice(table.weight().value(), 0, {.stop = 5}), 1, 0)),
              (Values{1, 0.375, 0.75, 0.75, 1}));
  }
}

TEST(Models, SparseGradientsAddUpAcrossUsesAndCalls) {
  const nn::Embedding table(4, 1, {.sparse = true});
  const auto accumulate = compile([&](const Tensor& ids) { sum(table(ids) + 2 * table(ids)).backward(); });
  accumulate(tensor({2}, int64));
  accumulate(tensor({0}, int64));
  const Tensor weight = table.weight().value();
  EXPECT_EQ(values(gradient_rows(weight.grad())), (Values{2, 2, 0, 0}));
  sum(weight).backward();
  EXPECT_EQ(values(weight.grad()), (Values{4, 1, 4, 1}));
  EXPECT_EQ(values(grad(sum(table(tensor({1, 1}, int64))), {weight})[0]), (Values{0, 2, 0, 0}));
  EXPECT_ERROR(values(table(tensor({-1}, int64))), IndexError, "id -1", "Embedding");
}

TEST(Models, PredictedProbabilitiesAreNotTakenForLogits) {
  const Tensor probabilities =
      nn::predict(nn::Sequential{nn::sigmoid}, Tensor::from({-1.0F, 1.0F}), {.batch_size = 1});
  const Tensor labels = Tensor::from({0, 1});
  EXPECT_EQ(nn::binary_accuracy(probabilities, labels), 1);
  EXPECT_ERROR(nn::binary_cross_entropy(probabilities, labels), ValueError, "sigmoid");
}

TEST(Models, LayersExplainMisuse) {
  EXPECT_ERROR(nn::Dense(1, {.activation = "rleu"}), ValueError, "'rleu'", "relu, ");
  EXPECT_ERROR((nn::Sequential{nn::GRU(2), nn::GRU(2)})(ones({1, 3, 2})), ShapeError, "return_sequences",
               "1 (GRU)");
  EXPECT_ERROR(nn::LSTM(2).run(ones({1, 3, 2}), ones({1, 1, 2})), ShapeError, "[1, 1, 4]");
  EXPECT_ERROR(nn::GRU(2, {.dropout = 0.1}), ValueError, "between stacked layers");
  EXPECT_ERROR(nn::Embedding(3, 2)(ones({1})), TypeError, "ids", "to(int64)");
  EXPECT_ERROR(nn::Attention()(ones({1, 2, 3}), ones({1, 2, 4})), ShapeError, "as many features");
  EXPECT_ERROR(nn::Attention()(ones({2, 2, 3}), ones({2, 2, 3}), {.mask = ones({2, 2}, {boolean})}),
               ShapeError, "[2, 2, 2]");
  for (const nn::Loss& loss : {nn::mse, nn::mae, nn::huber, nn::binary_cross_entropy})
    EXPECT_ERROR(loss(ones({3, 1}), ones({3})), ShapeError, "[3, 1]", "[3]");
  EXPECT_ERROR(nn::accuracy(ones({3, 1}), ones({3})), ShapeError, "[3, 1]", "[3]");
}

TEST(Models, AnOrthogonalMatrixIsOrthogonal) {
  const Tensor tall = nn::orthogonal({90, 30}, {float64});
  const Tensor wide = flatten(nn::orthogonal({30, 3, 10}, {float64}), 1);
  const Values identity = values(one_hot(arange(30), 30));
  EXPECT_TRUE(near(values(matmul(transpose(tall), tall)), identity, rounding));
  EXPECT_TRUE(near(values(matmul(wide, transpose(wide))), identity, rounding));
}

}  // namespace
}  // namespace tare::test
