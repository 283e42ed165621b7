// Habits from other frameworks work, or fail loudly.
#include "support/models.h"

namespace tare::test {
namespace {

template <class Bound>
concept TakesAsAxis = requires(Tensor x, Bound bound) { max(x, bound); };
template <class Position>
concept TakesAsPosition = requires(Tensor x, Position position) { x[position]; };

static_assert(!std::is_assignable_v<Tensor, Tensor> && std::is_assignable_v<Tensor&, Tensor>, "x[0] = y");
static_assert(std::is_nothrow_move_constructible_v<Tensor>);
static_assert(TakesAsAxis<int> && TakesAsAxis<std::int64_t> && !TakesAsAxis<double> && !TakesAsAxis<bool>);
static_assert(TakesAsPosition<std::size_t> && !TakesAsPosition<double>);
static_assert(std::is_convertible_v<int, Padding> && !std::is_convertible_v<bool, Padding>);

TEST(Habits, AMaskIsNoIndex) {
  const Tensor scores = tensor({0.25, 0.75});
  EXPECT_ERROR(take(scores, scores > 0.5), TypeError, "boolean_mask(x, mask)");
}

TEST(Habits, AStateCarriedOverFromAnEarlierStepNeedsDetach) {
  const nn::Dense cell(2, {.activation = nn::tanh});
  Tensor state = ones({1, 2});
  const auto step = [&] {
    state = cell(state);
    sum(state).backward();
    nn::SGD().step(cell);
  };
  step();
  try {
    step();
    FAIL();
  } catch (const GradientError& error) {
    EXPECT_TRUE(contains(error.what(), {"detach()", "recurrent state"}));
    EXPECT_FALSE(contains(error.what(), {"retain_graph"}));
  }
}

TEST(Habits, PaddingOnTheLeftIsNamed) {
  EXPECT_ERROR(nn::Embedding(5, 2, {.mask_zero = true})(tensor({0, 3, 4}, {1, 3}, int64)), IndexError,
               "padding must come last", "pad on the right");
}

TEST(Habits, GradientsGoWhenClearedOrFrozenButNotWhenThawedAgain) {
  const nn::Dense layer(2);
  const auto has_gradient = [&] { return layer.weight().value().grad().defined(); };
  sum(layer(ones({1, 3}))).backward();
  layer.unfreeze();
  EXPECT_TRUE(has_gradient());
  layer.clear_grad();
  EXPECT_FALSE(has_gradient());
  sum(layer(ones({1, 3}))).backward();
  layer.freeze();
  EXPECT_FALSE(has_gradient());
}

TEST(Habits, WeightsAreCopiedOrAveraged) {
  const nn::Dense model(1, {.kernel_initializer = nn::constant(8)}), average(1);
  model(ones({1, 2}));
  nn::copy_weights(model, average, 0.75);
  EXPECT_EQ(all_weights(average), Values({8, 8, 0}));
  model.weight().value().detach().fill(4);
  nn::copy_weights(model, average, 0.75);
  EXPECT_EQ(all_weights(average), Values({7, 7, 0}));
  nn::copy_weights(average, model);
  EXPECT_EQ(all_weights(model), Values({7, 7, 0}));

  const nn::Dense wider(2);
  wider(ones({1, 2}));
  EXPECT_ERROR(nn::copy_weights(wider, model), ValueError, "'weight'", "[2, 2]");
  EXPECT_ERROR(nn::copy_weights(model, nn::PReLU()), ValueError, "2 parameters");
  EXPECT_ERROR(nn::copy_weights(model, average, 2), ValueError, "0 to 1");
}

TEST(Habits, ReshapeAndSummaryLeaveTheBatchOpen) {
  const nn::Reshape layer({-1, 2});
  EXPECT_EQ(layer(counting({3, 8})).shape(), Shape({3, 4, 2}));
  EXPECT_EQ(values(layer(counting({3, 8}))), values(counting({24})));
  EXPECT_EQ(layer(zeros({0, 8})).shape(), Shape({0, 4, 2}));
  EXPECT_EQ(layer.summary({-1, 6}).rows.at(0).output, Shape({1, 3, 2}));
  EXPECT_ERROR(layer(zeros({2, 3})), ShapeError, "Reshape");
}

TEST(Habits, RandomIntegersCoverTheirRangeEvenly) {
  const Tensor drawn = random_integers({4000}, -1, 3);
  EXPECT_TRUE(near(values(mean(one_hot(drawn + 1, 4), 0)), Values(4, 0.25), 0.03));  // More than 4 sigma.
  EXPECT_ERROR(random_integers({1}, 3, 3), ValueError, "3 to 3");
  EXPECT_ERROR(random_uniform({1}, {int64}), TypeError, "random_integers");
}

TEST(Habits, ASearchWithoutAnEndTokenRunsToItsLength) {
  const auto always_zero = [](const Tensor& tokens, Fields&) { return one_hot(tokens * 0, 3); };
  EXPECT_EQ(values(nn::beam_search(always_zero, zeros({1, 1}), {.max_length = 4}).tokens), Values(4, 0));
}

TEST(Habits, AFormatInAPathIsRefused) {
  EXPECT_ERROR(nn::ModelCheckpoint("m-{epoch:02d}.safetensors"), ValueError,
               "{epoch} is the only supported placeholder");
}

}  // namespace
}  // namespace tare::test
