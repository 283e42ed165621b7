#include "nn/weights_support.h"

namespace tare::test {
namespace {

using Lora = WithFile;

nn::Sequential two_layers() {
  set_seed(7);
  const nn::Sequential model{nn::Dense(6, {.activation = nn::tanh}), nn::LayerNorm(),
                             nn::Dense(2, {.under_lora = nn::UnderLora::trained})};
  model(ones({1, 4}));
  return model;
}

Tensor lora_inputs() { return sin(counting({8, 4})); }

void fit_adapters(const nn::Layer& model) {
  nn::Trainer(model, nn::Adam({.learning_rate = 0.05}), nn::mse)
      .fit(lora_inputs(), cos(counting({8, 2})), {.epochs = 3});
}

TEST_F(Lora, AddsTheScaledProductBeforeTheActivation) {
  const nn::Dense layer(1, {.activation = nn::relu, .kernel_initializer = nn::constant(1)});
  const Tensor x = tensor({1, 2}, {1, 2});
  nn::add_lora(layer, {.rank = 2, .alpha = 6});
  EXPECT_EQ(values(layer(x)), Values{3});
  const NoGrad no_grad;
  const std::vector<nn::NamedParameter> all = layer.parameters();
  ASSERT_EQ(all[2].name, "lora_A.weight");
  all[2].parameter.value().copy_from(tensor({1, 0, 0, 1}, {2, 2}));
  all[3].parameter.value().copy_from(tensor({5, -2}, {1, 2}));
  EXPECT_EQ(values(layer(x)), Values{3 + 3 * (5 * 1 - 2 * 2)});
  nn::merge_lora(layer);
  EXPECT_EQ(values(layer.weight().value()), (Values{16, -5}));
  EXPECT_EQ(layer.parameters().size(), 2);
}

TEST_F(Lora, TrainsAndSavesOnlyTheAdaptersAndTheHead) {
  const nn::Sequential model = two_layers();
  const auto before = state_of(model);
  nn::add_lora(model, {.rank = 3});
  fit_adapters(model);
  for (const auto& [name, old] : before)
    EXPECT_EQ(state_of(model)[name] == old, !name.starts_with('2')) << name;
  model.freeze();
  nn::save_lora(model, path);
  EXPECT_EQ(
      shapes_in(path),
      (std::map<std::string, Shape>{
          {"0.lora_A.weight", {3, 4}}, {"0.lora_B.weight", {6, 3}}, {"2.weight", {2, 6}}, {"2.bias", {2}}}));

  const nn::Sequential fresh = two_layers();
  nn::load_lora(fresh, path);
  EXPECT_EQ(values(fresh(lora_inputs())), values(model(lora_inputs())));
  const nn::Sequential other_alpha = two_layers();
  nn::add_lora(other_alpha, {.rank = 3, .alpha = 1});
  EXPECT_ERROR(nn::load_lora(other_alpha, path), ValueError, "alpha 8");
}

TEST_F(Lora, AFileThatDoesNotFitLeavesTheModelAsItWas) {
  const nn::Sequential model = two_layers(), wider{nn::Dense(7)};
  nn::add_lora(model);
  nn::save_lora(model, path);
  wider(ones({1, 4}));
  EXPECT_ERROR(nn::load_lora(wider, path), ValueError, "does not fit");
  EXPECT_FALSE(nn::lora_of(wider));
  EXPECT_TRUE(wider.parameters()[0].parameter.value().requires_grad());
}

TEST_F(Lora, ATrainerSeesAdaptersComeAndGo) {
  const nn::Sequential model = two_layers();
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.5}), nn::mse);
  const auto step_and_compare = [&] {
    for (int i = 0; i < 3; ++i) trainer.train_on_batch({lora_inputs(), ones({8, 2})});
    EXPECT_TRUE(near(values(trainer.predict(lora_inputs())), values(model(lora_inputs())), 1e-5));
  };
  step_and_compare();
  nn::add_lora(model);
  step_and_compare();
  EXPECT_NE(state_of(model)["0.lora_B.weight"], Values(48));
  nn::merge_lora(model);
  step_and_compare();
}

TEST_F(Lora, TargetsAreNamesOrTheirEndsAndTiedWeightsAreNeverMerged) {
  const nn::Embedding words(5, 4);
  const Holder model{{"words", words},
                     {"attention", nn::MultiHeadAttention(2, 2)},
                     {"head", nn::Dense(5, {.tied_weight = words.weight()})}};
  EXPECT_ERROR(nn::add_lora(model, {.targets = {"query", "q_proj"}}), ValueError, "'q_proj'");
  EXPECT_FALSE(model.is_frozen());
  nn::add_lora(model, {.targets = {"query", "attention.v*", "head"}});
  EXPECT_EQ(nn::lora_of(model).value().targets,
            (std::vector<std::string>{"attention.query", "attention.value", "head"}));
  EXPECT_ERROR(nn::add_lora(model), ValueError, "already");
  EXPECT_ERROR(nn::merge_lora(model), ValueError, "'head' is tied");
}

TEST(Freeze, TakesShellPatterns) {
  const nn::Sequential model = two_layers();
  model.freeze("*.bias");
  model.freeze("[01]");
  model.unfreeze("1.w*");
  std::vector<std::string> trained;
  for (const auto& [name, parameter] : model.parameters()) {
    if (parameter.value().requires_grad()) trained.push_back(name);
  }
  EXPECT_EQ(trained, (std::vector<std::string>{"1.weight", "2.weight"}));
  EXPECT_ERROR(model.freeze("*.gain"), ValueError, "*.gain");
}

}  // namespace
}  // namespace tare::test
