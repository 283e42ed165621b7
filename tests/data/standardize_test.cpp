#include <cmath>

#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Standardizer, LeavesOutNaNAndSparesConstants) {
  // The first feature is the textbook 2 4 4 4 5 5 7 9, offset so far that a naive sum of squares fails.
  Values table;
  for (const double x : {2, 4, 4, 4, 5, 5, 7, 9})
    table.insert(table.end(), {1e9 + x, 0.1, x == 5 ? 3 : x == 2 || x == 9 ? 1 : NAN, NAN});
  const data::Dataset rows = data::from_tensors(Tensor::from(table, {8, 4}));
  for (const data::Dataset& set : {rows, rows.batch(3)}) {
    const data::Standardizer scale(set);
    EXPECT_TRUE(near(values(scale.mean() - Tensor::from({1e9, 0., 0., 0.})), {5, 0.1, 2, 0}, 1e-6));
    EXPECT_TRUE(near(values(scale.deviation()), {2, 0, 1, 0}, 1e-6));
  }
  const Tensor x = Tensor::from<double>({1e9 + 9, 1.1, NAN, 7});
  EXPECT_TRUE(near(values(data::Standardizer(rows, {.fill_nan = true})(x)), {2, 1, 0, 7}, 1e-6));
  EXPECT_TRUE(std::isnan(values(data::Standardizer(rows)(x))[2]));
}

TEST(Standardizer, FindsItsFieldAndRestores) {
  const Tensor pixels = Tensor::from<std::uint8_t>({0, 0, 4, 4}, {2, 2});
  const data::Dataset rows =
      data::from_tensors({{"pixels", pixels}, {"age", Tensor::from({1, 2})}}, Tensor::from({10.0F, 30.0F}));
  const data::Standardizer all(rows, {.field = "pixels", .per_feature = false}),
      target(rows, {.field = "targets"});
  EXPECT_EQ(all.mean().shape(), Shape{});
  EXPECT_EQ(all(pixels).dtype(), float32);
  EXPECT_EQ(values(all(pixels)), (Values{-1, -1, 1, 1}));
  EXPECT_EQ(values(data::Standardizer(target.mean(), target.deviation()).restore(tensor({-1, 0.5}))),
            (Values{10, 25}));
  EXPECT_ERROR(data::Standardizer{rows}, ValueError, "`field`", "pixels");
}

TEST(Standardizer, LeavesOutPadding) {
  const Tensor padded = pad_sequences({{1, 1, 3}, {3}});
  const data::Standardizer scale(data::from_tensors(padded).batch(2), {.per_feature = false});
  EXPECT_EQ(values(scale(padded)), (Values{-1, -1, 1, 1, 0, 0}));
  EXPECT_EQ(values(scale(padded).lengths()), (Values{3, 1}));
}

TEST(Standardizer, RefusesWhatHasNoFigures) {
  const data::Dataset rows = data::from_tensors(Tensor::from<float>({1, 2, 3, INFINITY}, {2, 2}));
  EXPECT_ERROR(data::Standardizer{rows}, ValueError, "feature 1 of sample 1");
  EXPECT_ERROR(data::Standardizer{rows.take(0)}, ValueError, "empty");
  EXPECT_ERROR(data::Standardizer{rows.take(1)}(zeros({5, 1})), ShapeError, "2 features");
  EXPECT_ERROR((data::Standardizer{zeros({2}), ones({3})}), ShapeError, "[2]", "[3]");
  EXPECT_ERROR((data::Standardizer{zeros({2}), -ones({2})}), ValueError, "-1");
}

}  // namespace
}  // namespace tare::test
