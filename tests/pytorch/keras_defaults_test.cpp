// Our defaults against those in Keras' signatures.
#include "pytorch/fixture.h"
#include "support/expect.h"

namespace tare::test {
namespace {

Entry defaults(std::string_view of) { return read_fixture("keras_defaults", of).heading; }

// Whether an option of ours is what Keras has under `key`.
bool is(double ours, const Entry& keras, const std::string& key) { return ours == keras.number(key); }
bool is(const nn::LearningRate& ours, const Entry& keras, const std::string& key) {
  return ours.number == keras.number(key);
}
bool is(const Padding& ours, const Entry& keras, const std::string& key) {
  const std::int64_t margins = ours.rows.before | ours.rows.after | ours.columns.before | ours.columns.after;
  return keras.text(key) == "valid" && ours.rule == Padding::valid && margins == 0;
}
bool is(const nn::Activation& ours, const Entry& keras, const std::string& key) {
  return ours.name() == (keras.is_none(key) ? "linear" : keras.text(key));
}
bool is(const nn::Initializer& ours, const Entry& keras, const std::string& key) {
  const std::map<std::string, nn::Initializer> named{{"zeros", nn::constant(0)},
                                                     {"Zeros", nn::constant(0)},
                                                     {"uniform", nn::uniform()},
                                                     {"glorot_uniform", nn::glorot_uniform},
                                                     {"orthogonal", nn::orthogonal}};
  set_seed(1);
  const Values drawn = values(ours({3, 4}, {}));
  set_seed(1);
  return drawn == values(named.at(keras.text(key))({3, 4}, {}));
}
template <class T>
bool is(const T& ours, const Entry& keras, const std::string& key)
  requires std::is_arithmetic_v<T>
{
  return is(static_cast<double>(ours), keras, key);
}
template <std::same_as<Size2D> T>
bool is(const T& ours, const Entry& keras, const std::string& key) {
  return keras.integers(key) == std::vector{ours.height, ours.width};
}
template <class T>
bool is(const std::optional<T>& ours, const Entry& keras, const std::string& key) {
  return !ours && keras.is_none(key);
}

/// Checks that this option is the same in `ours` and in `keras`.
#define SAME(option) expect_same(is(ours.option, keras, #option), keras, #option)

void expect_same(bool same, const Entry& keras, const std::string& key) {
  EXPECT_TRUE(same) << keras.name << ": Keras has " << key << " = " << keras.text(key);
}

template <class Options>
void expect_affine(const Options& ours, const Entry& keras) {
  SAME(activation), SAME(use_bias), SAME(kernel_initializer), SAME(bias_initializer);
  SAME(kernel_regularizer), SAME(bias_regularizer);
}

template <class Size>
void expect_convolution(const std::string& name) {
  const nn::ConvLayerOptions<Size> ours;
  for (const Entry& keras : {defaults(name), defaults(name + "Transpose")}) {
    expect_affine(ours, keras);
    SAME(strides), SAME(padding), SAME(dilation_rate);
    keras.name == name ? SAME(groups) : SAME(output_padding);
  }
}

/// Runs the checks with `ours` and `keras` as they are by default.
#define COMPARE(Options, name, ...)     \
  do {                                  \
    const Options ours;                 \
    const Entry keras = defaults(name); \
    __VA_ARGS__;                        \
  } while (false)

TEST(KerasDefaults, Layers) {
  expect_affine(nn::DenseOptions(), defaults("Dense"));
  expect_convolution<std::int64_t>("Conv1D");
  expect_convolution<Size2D>("Conv2D");
  COMPARE(nn::PReLUOptions, "PReLU", SAME(alpha_initializer));
  for (const char* name : {"MaxPool1D", "AveragePooling1D"})
    COMPARE(Pool1DOptions, name, SAME(strides), SAME(padding));
  for (const char* name : {"MaxPool2D", "AveragePooling2D"})
    COMPARE(Pool2DOptions, name, SAME(strides), SAME(padding));
  COMPARE(nn::BatchNormOptions, "BatchNormalization", SAME(momentum), SAME(center), SAME(scale));
  COMPARE(nn::LayerNormOptions, "LayerNormalization", SAME(center), SAME(scale));
  const Tensor x = tensor({-0.01, 0.01}, {1, 2});
  const auto keras_epsilon = [](const std::string& layer) {
    return std::stod(defaults(layer).text("epsilon"));
  };
  EXPECT_EQ(values(nn::BatchNorm()(x)),
            values(nn::BatchNorm({.epsilon = keras_epsilon("BatchNormalization")})(x)));
  EXPECT_EQ(values(nn::LayerNorm()(x)),
            values(nn::LayerNorm({.epsilon = keras_epsilon("LayerNormalization")})(x)));
  COMPARE(nn::EmbeddingOptions, "Embedding", SAME(embeddings_initializer), SAME(embeddings_regularizer),
          SAME(mask_zero));
  for (const char* name : {"GRU", "LSTM"}) {
    COMPARE(nn::RecurrentOptions, name, SAME(dropout), SAME(return_sequences), SAME(use_bias),
            SAME(kernel_initializer), SAME(recurrent_initializer), SAME(bias_initializer),
            SAME(kernel_regularizer), SAME(recurrent_regularizer));
  }
  COMPARE(nn::RecurrentOptions, "LSTM", SAME(unit_forget_bias));
  COMPARE(nn::AttentionOptions, "Attention", SAME(use_scale), SAME(dropout));
  COMPARE(nn::AdditiveAttentionOptions, "AdditiveAttention", SAME(use_scale), SAME(dropout));
  COMPARE(nn::MultiHeadAttentionOptions, "MultiHeadAttention", SAME(value_dim), SAME(dropout), SAME(use_bias),
          SAME(kernel_initializer));
}

TEST(KerasDefaults, Arguments) {
  const Tensor sequence = counting({1, 6, 1}), image = counting({1, 6, 6, 1});
  const auto pair = [](const Entry& keras, const std::string& key) {
    return Size2D(keras.integers(key).at(0), keras.integers(key).at(1));
  };
  const std::int64_t pool = defaults("MaxPool1D").integer("pool_size");
  const Size2D pool_2d = pair(defaults("MaxPool2D"), "pool_size");
  EXPECT_EQ(values(nn::MaxPool1D()(sequence)), values(nn::MaxPool1D(pool)(sequence)));
  EXPECT_EQ(values(nn::MaxPool2D()(image)), values(nn::MaxPool2D(pool_2d)(image)));
  EXPECT_EQ(nn::UpSampling1D()(sequence).shape()[1], 6 * defaults("UpSampling1D").integer("size"));
  const Entry upsampling = defaults("UpSampling2D");
  EXPECT_EQ(upsampling.text("interpolation"), "nearest");
  EXPECT_EQ(values(nn::UpSampling2D()(image)),
            values(nn::UpSampling2D(pair(upsampling, "size"), {nn::Interpolation::nearest})(image)));

  const Tensor one = ones({1}, {float64});
  EXPECT_EQ(nn::l1()(one).item<double>(), defaults("L1").number("l1"));
  EXPECT_EQ(nn::l2()(one).item<double>(), defaults("L2").number("l2"));

  const auto drawn = [](const nn::Initializer& initializer) {
    set_seed(1);
    return values(initializer({4}, {}));
  };
  const Entry uniform = defaults("RandomUniform"), normal = defaults("RandomNormal");
  EXPECT_EQ(drawn(nn::uniform()), drawn(nn::uniform(uniform.number("minval"), uniform.number("maxval"))));
  EXPECT_EQ(drawn(nn::normal()), drawn(nn::normal(normal.number("mean"), normal.number("stddev"))));
  EXPECT_EQ(nn::top_k_accuracy().name(),
            "top_" + defaults("SparseTopKCategoricalAccuracy").text("k") + "_accuracy");
}

TEST(KerasDefaults, LossesAndMetrics) {
  COMPARE(nn::CrossEntropyOptions, "SparseCategoricalCrossentropy", SAME(ignore_class));
  COMPARE(nn::CrossEntropyOptions, "CategoricalCrossentropy", SAME(label_smoothing));
  COMPARE(nn::BinaryCrossEntropyOptions, "BinaryCrossentropy", SAME(label_smoothing));
  COMPARE(nn::HuberOptions, "Huber", SAME(delta));
  COMPARE(nn::BinaryMetricOptions, "BinaryAccuracy", SAME(threshold));
}

template <class Options>
void expect_optimizer(const Options& ours, const Entry& keras) {
  SAME(learning_rate), SAME(clipnorm), SAME(global_clipnorm), SAME(clipvalue);
  EXPECT_EQ(ours.weight_decay, keras.optional_number("weight_decay").value_or(0)) << keras.name;
}

TEST(KerasDefaults, OptimizersAndSchedules) {
  COMPARE(nn::SGDOptions, "SGD", expect_optimizer(ours, keras), SAME(momentum), SAME(nesterov));
  COMPARE(nn::AdamOptions, "Adam", expect_optimizer(ours, keras), SAME(beta_1), SAME(beta_2), SAME(epsilon));
  COMPARE(nn::AdamWOptions, "AdamW", expect_optimizer(ours, keras), SAME(beta_1), SAME(beta_2),
          SAME(epsilon));
  COMPARE(nn::RMSpropOptions, "RMSprop", expect_optimizer(ours, keras), SAME(rho), SAME(momentum),
          SAME(epsilon), SAME(centered));
  COMPARE(nn::AdagradOptions, "Adagrad", expect_optimizer(ours, keras), SAME(initial_accumulator_value),
          SAME(epsilon));
  COMPARE(nn::ExponentialDecayOptions, "ExponentialDecay", SAME(staircase));
  COMPARE(nn::CosineDecayOptions, "CosineDecay", SAME(alpha), SAME(warmup_target), SAME(warmup_steps));
  COMPARE(nn::PolynomialDecayOptions, "PolynomialDecay", SAME(end_learning_rate), SAME(power), SAME(cycle));
}

TEST(KerasDifferences, LossesAndMetricsTakeLogits) {
  EXPECT_TRUE(nn::CrossEntropyOptions().from_logits);
  EXPECT_TRUE(nn::BinaryCrossEntropyOptions().from_logits);
  EXPECT_TRUE(nn::AUCOptions().from_logits);
  for (const char* name :
       {"SparseCategoricalCrossentropy", "CategoricalCrossentropy", "BinaryCrossentropy", "AUC"})
    EXPECT_FALSE(defaults(name).flag("from_logits")) << name;
}

}  // namespace
}  // namespace tare::test
