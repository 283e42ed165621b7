// Checks the layout conversion against element orders that are computed here. tests/pytorch checks it against
// PyTorch itself.
#include "nn/weights_support.h"

namespace tare::test {
namespace {

using PytorchLayout = WithFile;
using Shapes = std::map<std::string, Shape>;
constexpr nn::Layout pytorch = nn::Layout::pytorch;

nn::Conv2D filters(std::int64_t count, std::int64_t size) { return {count, size, {.use_bias = false}}; }
nn::Dense one_unit() { return nn::Dense(1, {.use_bias = false}); }

TEST_F(PytorchLayout, FiltersHaveTheirChannelsSecond) {
  write(counting_file({{"weight", {1, 2, 1, 3}}}));
  const nn::Conv2D layer(1, {1, 3}, {.use_bias = false});
  EXPECT_ERROR(nn::load(nn::Conv2D(1, {1, 3}, {.use_bias = false}), path), ValueError, "nn::Layout::pytorch");
  nn::load(layer, path, {.layout = pytorch});
  EXPECT_EQ(layer.parameters()[0].parameter.shape(), Shape({1, 1, 3, 2}));
  EXPECT_EQ(state_of(layer)["weight"], (Values{0, 3, 1, 4, 2, 5}));
}

TEST_F(PytorchLayout, IsNeverGuessedWhereShapesCannotTell) {
  write(counting_file({{"weight", {1, 3, 3, 3}}}));
  EXPECT_ERROR(nn::load(filters(1, 3), path), ValueError, "does not state its layout", "nn::Layout::pytorch");
  const nn::Conv2D layer = filters(1, 3);
  nn::load(layer, path, {.layout = nn::Layout::tare});
  EXPECT_EQ(state_of(layer)["weight"][1], 1);

  write(counting_file({{"weight", {1, 3, 3, 3}}}, R"({"format":"pt"})"));
  nn::load(layer, path);
  EXPECT_EQ(state_of(layer)["weight"][1], 9);
  EXPECT_ERROR(nn::load(layer, path, {.layout = nn::Layout::tare}), ValueError, "has Layout::pytorch");

  write(counting_file({{"weight", {1, 3, 3, 5}}}));
  EXPECT_ERROR(nn::load(filters(1, 3), path, {.layout = pytorch}), ValueError, "nn::Layout::tare");
}

TEST_F(PytorchLayout, ColumnsAfterAFlattenGoChannelByChannel) {
  struct Features : nn::Sequential {
    Features() : Sequential{filters(2, 1), nn::relu, nn::MaxPool2D(2)} {}
  };
  const auto network = [] {
    return nn::Sequential{Features(),
                          nn::Sequential{nn::Flatten(), nn::Dropout(0.5), nn::PReLU(), one_unit()}};
  };
  write(counting_file({{"0.0.weight", {2, 1, 1, 1}}, {"1.2.weight", {6}}, {"1.3.weight", {1, 6}}}));
  const nn::Sequential model = network();
  nn::load(model, path, {.layout = pytorch});
  EXPECT_EQ(state_of(model)["1.2.weight"], (Values{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(state_of(model)["1.3.weight"], (Values{0, 3, 1, 4, 2, 5}));

  write(counting_file({{"0.0.weight", {2, 1, 1, 1}}, {"1.2.weight", {6}}, {"1.3.weight", {1, 5}}}));
  EXPECT_ERROR(nn::load(network(), path, {.layout = pytorch}), ValueError, "'1.3.weight'", "2 channels");
}

TEST_F(PytorchLayout, OtherColumnsStay) {
  write(counting_file({{"0.weight", {2, 1, 1, 1}}, {"3.weight", {1, 2}}, {"5.weight", {1, 6}}}));
  const nn::Sequential model{filters(2, 1), nn::GlobalAveragePool(), nn::Flatten(),
                             one_unit(),    nn::Flatten(),           one_unit()};
  nn::load(model, path, {.layout = pytorch});
  EXPECT_EQ(state_of(model)["5.weight"], values(counting({6})));
}

TEST_F(PytorchLayout, AFlattenThatCannotBeFollowedIsRefused) {
  write(counting_file({{"a.weight", {2, 1, 1, 1}}, {"c.weight", {1, 6}}}));
  const Holder model{{"a", filters(2, 1)}, {"b", nn::Flatten()}, {"c", one_unit()}};
  EXPECT_ERROR(nn::load(model, path, {.layout = pytorch}), ValueError, "'c.weight'", "channels first");
  nn::load(model, path, {.skip = {"c.*"}, .layout = pytorch});

  const nn::Sequential head{nn::Flatten(), one_unit()};
  head(counting({1, 6}));
  const nn::Conv2D body = filters(2, 1);
  body(counting({1, 1, 1, 1}));
  EXPECT_ERROR(nn::save(Holder{{"body", body}, {"head", head}}, path, {.layout = pytorch}), ValueError,
               "'head.1.weight'", "channels first");
}

TEST_F(PytorchLayout, AttentionIsPackedOnlyIfItsProjectionsAreAlike) {
  const nn::MultiHeadAttention self(2, 1);
  const nn::MultiHeadAttention cross(2, 1, {.use_bias = false});
  self(counting({1, 3, 2}));
  cross(counting({1, 3, 2}), counting({1, 3, 5}));
  const Holder saved{{"a", self}, {"b", cross}};
  nn::save(saved, path, {.layout = pytorch});
  EXPECT_EQ(shapes_in(path), (Shapes{{"a.in_proj_weight", {6, 2}},
                                     {"a.in_proj_bias", {6}},
                                     {"a.out_proj.weight", {2, 2}},
                                     {"a.out_proj.bias", {2}},
                                     {"b.q_proj_weight", {2, 2}},
                                     {"b.k_proj_weight", {2, 5}},
                                     {"b.v_proj_weight", {2, 5}},
                                     {"b.out_proj.weight", {2, 2}}}));
  const Holder model{{"a", nn::MultiHeadAttention(2, 1)},
                     {"b", nn::MultiHeadAttention(2, 1, {.use_bias = false})}};
  nn::load(model, path);
  EXPECT_EQ(state_of(model), state_of(saved));

  write(counting_file({{"in_proj_weight", {6, 2}},
                       {"in_proj_bias", {6}},
                       {"out_proj.weight", {2, 2}},
                       {"out_proj.bias", {2}}}));
  EXPECT_ERROR(nn::load(self, path), ValueError, "nn::Layout::pytorch");
  nn::load(self, path, {.layout = pytorch});
  EXPECT_EQ(state_of(self)["key.weight"], (Values{4, 5, 6, 7}));
  EXPECT_EQ(state_of(self)["value.bias"], (Values{4, 5}));
  EXPECT_ERROR(nn::load(cross, path, {.layout = pytorch}), ValueError, "'key.weight', expected [2, 5]");
}

TEST_F(PytorchLayout, AFileRemembersIt) {
  const auto network = [] {
    return nn::Sequential{nn::Conv2D(3, 3), nn::BatchNorm(), nn::Conv2DTranspose(6, 2, {.groups = 3}),
                          nn::Flatten(), nn::Dense(2)};
  };
  const nn::Sequential saved = network();
  saved.summary({1, 4, 5, 3});
  nn::save(saved, path, {.layout = pytorch});
  EXPECT_EQ(shapes_in(path).at("1.num_batches_tracked"), Shape());
  EXPECT_EQ(shapes_in(path).at("2.weight"), Shape({3, 2, 2, 2}));
  const nn::Sequential model = network();
  nn::load(model, path);
  EXPECT_EQ(state_of(model), state_of(saved));
}

}  // namespace
}  // namespace tare::test
