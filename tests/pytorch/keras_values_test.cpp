// Schedules, metrics and initial values against those of Keras, and the arithmetic in which we differ.
#include <cmath>
#include <limits>

#include "pytorch/subjects.h"
#include "support/expect.h"

namespace tare::test {
namespace {

/// Keras computes in float32, in a few operations on values of order 1.
constexpr double keras_tolerance = 16 * std::numeric_limits<float>::epsilon();

Fixture recorded(std::string_view name) { return read_fixture("keras_values", name); }

Tensor input(const Fixture& keras, std::string_view name) {
  return keras.get("input", name).tensor(float32).to(default_device());
}

testing::AssertionResult matches(const Values& ours, const Fixture& keras, std::string_view name) {
  return near(ours, keras.get("output", name).values, keras_tolerance) << " (" << name << ")";
}

nn::Schedule make_schedule(const Entry& e) {
  if (e.name == "PiecewiseConstantDecay")
    return nn::piecewise_constant_decay(e.integers("boundaries"), e.numbers("values"));
  const double initial = e.number("initial_learning_rate");
  const std::int64_t steps = e.integer("decay_steps");
  if (e.name == "ExponentialDecay")
    return nn::exponential_decay(initial, steps, e.number("decay_rate"), {e.flag("staircase")});
  if (e.name == "CosineDecay") {
    return nn::cosine_decay(
        initial, steps, {e.number("alpha"), e.optional_number("warmup_target"), e.integer("warmup_steps")});
  }
  return nn::polynomial_decay(initial, steps,
                              {e.number("end_learning_rate"), e.number("power"), e.flag("cycle")});
}

TEST(KerasValues, Schedules) {
  const Fixture keras = recorded("schedules");
  const std::vector<Entry> schedules = keras.all("schedule"), rates = keras.all("output");
  for (std::size_t i = 0; i < schedules.size(); ++i) {
    const nn::Schedule schedule = make_schedule(schedules[i]);
    Values ours;
    for (std::int64_t step = 0; step < rates.at(i).shape()[0]; ++step)
      ours.push_back(schedule(full({}, step, {float64})).item<double>());
    EXPECT_TRUE(near(ours, rates[i].values, keras_tolerance))
        << "schedule " << i << ", " << schedules[i].name;
  }
}

/// The definition of AUC, which Keras only approximates.
double share_of_pairs_in_order(const Values& scores, const Values& labels) {
  double in_order = 0, pairs = 0;
  for (std::size_t positive = 0; positive < scores.size(); ++positive) {
    for (std::size_t negative = 0; negative < scores.size(); ++negative) {
      if (labels[positive] <= labels[negative]) continue;
      ++pairs;
      in_order += scores[positive] == scores[negative] ? 0.5 : scores[positive] > scores[negative] ? 1 : 0;
    }
  }
  return in_order / pairs;
}

TEST(KerasValues, Metrics) {
  const Fixture keras = recorded("metrics");
  const Tensor scores = input(keras, "scores"), labels = input(keras, "labels");
  const Tensor classes = one_hot(labels, scores.shape()[1]);
  EXPECT_TRUE(matches({nn::accuracy(scores, labels)}, keras, "accuracy"));
  EXPECT_TRUE(matches({nn::accuracy(scores, classes)}, keras, "one_hot_accuracy"));
  EXPECT_TRUE(matches({nn::top_k_accuracy()(scores, labels)}, keras, "top_k"));
  EXPECT_TRUE(matches({nn::top_k_accuracy(2)(scores, labels)}, keras, "top_2"));
  EXPECT_TRUE(matches({nn::top_k_accuracy(2)(scores, classes)}, keras, "one_hot_top_2"));

  const Tensor logits = input(keras, "logits"), bits = input(keras, "bits");
  const auto expect = [&](const Tensor& x, const std::map<std::string, nn::Metric>& metrics) {
    for (const auto& [name, metric] : metrics) EXPECT_TRUE(matches({metric(x, bits)}, keras, name));
  };
  for (const Tensor& x : {logits, sigmoid(logits)}) {
    expect(x,
           {{"binary_accuracy", nn::binary_accuracy}, {"precision", nn::precision}, {"recall", nn::recall}});
    EXPECT_DOUBLE_EQ(nn::auc(x, bits), share_of_pairs_in_order(values(logits), values(bits)));
    expect(x, {{"binary_accuracy", nn::accuracy}});
  }
  for (const bool from_logits : {true, false}) {
    expect(from_logits ? logits : 1 / (1 + exp(-logits)),
           {{"binary_accuracy_0.8", nn::BinaryAccuracy({0.8, from_logits})},
            {"precision_0.8", nn::Precision({0.8, from_logits})},
            {"recall_0.8", nn::Recall({0.8, from_logits})}});
  }
}

TEST(KerasValues, Activations) {
  const Fixture keras = recorded("activations");
  for (const Entry& output : keras.all("output"))
    EXPECT_TRUE(matches(values(nn::Activation(output.name)(input(keras, "x"))), keras, output.name));
}

TEST(KerasValues, Initializers) {
  const Fixture keras = recorded("initializers");
  const Shape shape{200, 3, 3, 50};
  // Six standard errors of the difference between two estimates of a standard deviation. The estimates of the
  // bounds are more accurate still.
  const double sampling = 6 / std::sqrt(static_cast<double>(shape.elements()));
  for (const auto& [name, initializer] :
       std::map<std::string, nn::Initializer>{{"glorot_uniform", nn::glorot_uniform},
                                              {"glorot_normal", nn::glorot_normal},
                                              {"he_uniform", nn::he_uniform},
                                              {"he_normal", nn::he_normal},
                                              {"lecun_uniform", nn::lecun_uniform},
                                              {"lecun_normal", nn::lecun_normal},
                                              {"orthogonal", nn::orthogonal},
                                              {"random_uniform", nn::uniform()},
                                              {"random_normal", nn::normal()}}) {
    const Tensor x = initializer(shape, {.device = Device::cpu()});
    const Values& expected = keras.get("output", name).values;
    EXPECT_NEAR(stddev(x).item<double>() / expected.at(0), 1, sampling) << name;
    if (name == "orthogonal" || name == "random_normal") continue;  // They have no bound.
    EXPECT_NEAR(max(abs(x)).item<double>() / expected.at(1), 1, sampling) << name;
  }
}

TEST(KerasValues, FirstValuesOfWeights) {
  const Fixture keras = recorded("first_values");
  const nn::Sequential model{nn::BatchNorm(), nn::LayerNorm(), nn::Attention({.use_scale = true}),
                             nn::LSTM(2)};
  model(ones({1, 3, 2}));
  const auto value = [&](const std::string& name) { return find_parameter(model, name).value(); };
  for (const auto& [ours, theirs] :
       std::map<std::string, std::string>{{"0.weight", "batch_gamma"},
                                          {"0.bias", "batch_beta"},
                                          {"0.running_mean", "batch_moving_mean"},
                                          {"0.running_var", "batch_moving_variance"},
                                          {"1.weight", "layer_gamma"},
                                          {"1.bias", "layer_beta"},
                                          {"2.scale", "attention_scale"}})
    EXPECT_TRUE(matches(values(value(ours)), keras, theirs));
  EXPECT_TRUE(matches(values(value("3.bias_ih_l0") + value("3.bias_hh_l0")), keras, "lstm_bias"));
}

TEST(KerasValues, ExtentsOfTransposedConvolutions) {
  for (const Entry& e : recorded("transposed_extents").all("layer")) {
    SCOPED_TRACE(testing::PrintToString(e.options));
    const bool same = e.text("padding") == "same";
    const nn::Conv1DTranspose layer(1, e.integer("kernel_size"),
                                    {.strides = e.integer("strides"),
                                     .padding = same ? Padding::same : Padding::valid,
                                     .output_padding = e.optional_integer("output_padding")});
    const Tensor x = ones({1, 4, 1});
    if (same && !e.is_none("output_padding")) {
      EXPECT_ERROR(layer(x), ValueError, "output_padding with Padding::same");  // Keras accepts this.
    } else {
      EXPECT_EQ(layer(x).shape()[1], e.integer("extent"));
    }
  }
  EXPECT_ERROR(nn::Conv1DTranspose(1, 3, {.padding = Padding::causal})(ones({1, 4, 1})), ValueError,
               "causal");
}

TEST(KerasDifferences, WarmUpStepsWithoutATargetAreRefusedNotIgnored) {
  EXPECT_ERROR(nn::cosine_decay(0.5, 5, {.warmup_steps = 3}), ValueError, "warmup_target");
}

TEST(KerasDifferences, PReLUHasOneSlopeForEachChannel) {
  const nn::PReLU layer;
  layer(ones({1, 3, 2}));
  EXPECT_EQ(find_parameter(layer, "weight").shape(), Shape{2});
  EXPECT_EQ(recorded("first_values").get("output", "prelu_alpha").shape(), (Shape{3, 2}));
}

TEST(KerasDifferences, TheMovingVarianceIsUnbiased) {
  const Fixture keras = recorded("moving_statistics");
  const Tensor x = input(keras, "x");
  const nn::BatchNorm layer({.momentum = 0});
  const nn::Training training;
  EXPECT_TRUE(matches(values(layer(x)), keras, "y"));
  EXPECT_TRUE(matches(values(find_parameter(layer, "running_mean").value()), keras, "mean"));
  const std::int64_t n = x.shape()[0];
  EXPECT_TRUE(matches(values(find_parameter(layer, "running_var").value() * (n - 1) / n), keras, "variance"));
}

TEST(KerasDifferences, OptimizersDifferInEpsilonAndVelocityAlone) {
  const Fixture keras = recorded("optimizers");
  const auto follows = [&](std::string_view name, const nn::Optimizer& optimizer) {
    const Tensor weight = input(keras, "start").set_requires_grad();
    for (int step = 0; step < 5; ++step) {
      (sum(square(weight)) / 2).backward();
      optimizer.step({weight});
    }
    return matches(values(weight), keras, name);
  };
  const nn::Schedule falling = nn::exponential_decay(0.1, 1, 0.5);
  EXPECT_TRUE(follows("sgd", nn::SGD({.learning_rate = 0.1, .momentum = 0.9})));
  EXPECT_FALSE(follows("sgd_falling_rate", nn::SGD({.learning_rate = falling, .momentum = 0.9})));
  EXPECT_TRUE(follows(
      "adam", nn::Adam({.learning_rate = 0.05, .beta_2 = 0.75, .epsilon = 1e-12, .weight_decay = 0.5})));
  EXPECT_FALSE(follows("adam_epsilon", nn::Adam({.learning_rate = 0.05, .beta_2 = 0.75, .epsilon = 0.1})));
  EXPECT_TRUE(follows(
      "rmsprop", nn::RMSprop({.learning_rate = 0.01, .momentum = 0.5, .epsilon = 1e-12, .centered = true})));
  EXPECT_FALSE(follows("rmsprop_epsilon", nn::RMSprop({.learning_rate = 0.01, .epsilon = 0.1})));
  EXPECT_FALSE(follows("rmsprop_falling_rate",
                       nn::RMSprop({.learning_rate = falling, .momentum = 0.5, .epsilon = 1e-12})));
  EXPECT_TRUE(follows("adagrad", nn::Adagrad({.learning_rate = 0.1, .epsilon = 1e-12})));
  EXPECT_FALSE(follows("adagrad_epsilon", nn::Adagrad({.learning_rate = 0.1, .epsilon = 0.1})));
}

}  // namespace
}  // namespace tare::test
