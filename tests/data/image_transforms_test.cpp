#include <cmath>
#include <set>

#include "data/media_support.h"

namespace tare::test {
namespace {

using data::Resampling;

/// Entry i is 7 i^2 modulo 256, which is far from smooth.
Tensor scattered(const Shape& shape) {
  std::vector<std::uint8_t> levels(shape.elements());
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = i * i * 7;
  return Tensor::from(levels, shape);
}

Tensor numbered(const Shape& shape) { return counting(shape, int64).to(Device::cpu()); }

/// Returns the [outputs, inputs] filter weights straight from the definition: a triangle over all inputs.
Tensor triangles(std::int64_t inputs, std::int64_t outputs) {
  const double step = static_cast<double>(inputs) / static_cast<double>(outputs);
  Values heights;
  for (std::int64_t i = 0; i < outputs; ++i) {
    for (std::int64_t j = 0; j < inputs; ++j)
      heights.push_back(std::max(0.0, 1 - std::abs(j + 0.5 - (i + 0.5) * step) / std::max(step, 1.0)));
  }
  const Tensor weights = Tensor::from(heights, {outputs, inputs});
  return weights / reshape(sum(weights, {1}), {outputs, 1});
}

TEST(Resize, GivesPillowsValues) {
  const Tensor image = scattered({7, 9});
  EXPECT_TRUE(near(values(data::resize(image, {3, 4})),
                   {102, 118, 125, 117, 173, 140, 114, 140, 156, 144, 125, 155}, 1));
  EXPECT_TRUE(near(values(data::resize(image, {2, 11})),
                   {120, 135, 141, 136, 123, 112, 112, 136, 109, 92,  179,
                    151, 163, 164, 142, 121, 168, 120, 99,  131, 171, 159},
                   1));
  EXPECT_EQ(values(data::resize(image, {3, 4}, Resampling::nearest)),
            (Values{188, 240, 92, 0, 112, 156, 0, 156, 220, 0, 92, 240}));
  EXPECT_EQ(values(data::resize(image, {2, 11}, Resampling::nearest)),
            (Values{55, 188, 79,  79,  240, 159, 92, 39, 39, 0,   231,
                    95, 220, 103, 103, 0,   167, 92, 31, 31, 240, 207}));
}

TEST(Resize, FollowsTheDefinitionForEveryTypeAndChannelCount) {
  for (const std::int64_t channels : {1, 2, 3, 4, 7}) {
    const Tensor image = scattered({23, 41, channels});
    for (const Size2D size : {Size2D(1, 1), Size2D(10, 17), Size2D(23, 90), Size2D(60, 5)}) {
      const Tensor planes = transpose(image.to(float64), {2, 0, 1});
      const Tensor blended =
          matmul(matmul(triangles(23, size.height), planes), transpose(triangles(41, size.width), {1, 0}));
      const Values exact = values(transpose(blended, {1, 2, 0}));
      EXPECT_TRUE(near(values(data::resize(image.to(float32), size)), exact, 1e-3));
      EXPECT_TRUE(near(values(data::resize(image, size)), exact, 0.501));
      EXPECT_TRUE(near(values(data::resize(image.to(int32), size)), exact, 0.501));
    }
  }
}

TEST(Resize, KeepsProportionsTypesAndRank) {
  EXPECT_EQ(data::resize_shorter_side(scattered({375, 500, 3}), 256).shape(), (Shape{256, 341, 3}));
  EXPECT_EQ(data::resize_shorter_side(scattered({9, 4}), 2).shape(), (Shape{4, 2}));
  EXPECT_EQ(values(data::resize(numbered({1, 2}), {1, 4}, Resampling::nearest)), (Values{0, 0, 1, 1}));
  EXPECT_ERROR(data::resize(numbered({2, 2}), 3), TypeError, "int64", "nearest");
  EXPECT_ERROR(data::resize(scattered({2, 2}), {-1, 3}), ValueError, "-1 x 3");
  EXPECT_ERROR(data::resize(scattered({2, 2}), INT64_MAX), ValueError, "pixels");
  EXPECT_ERROR(data::resize(scattered({1, 2, 2, 3}), 3), ShapeError, "[1, 2, 2, 3]", "one image");
}

TEST(Crop, TakesTheWindow) {
  const Tensor image = numbered({4, 5});
  EXPECT_EQ(values(data::crop(image, 1, 2, {2, 3})), (Values{7, 8, 9, 12, 13, 14}));
  EXPECT_EQ(values(data::crop(transpose(image, {1, 0}), 0, 0, {1, 2})), (Values{0, 5}));
  EXPECT_EQ(values(data::center_crop(image, {2, 1})), (Values{7, 12}));
  EXPECT_EQ(values(data::center_crop(image, {3, 2})),
            (Values{2, 3, 7, 8, 12, 13}));  // As torchvision rounds.
  EXPECT_ERROR(data::crop(image, 3, 0, 2), ShapeError, "row 3", "4 x 5");
  EXPECT_ERROR(data::crop(image, 0, -1, 2), ShapeError, "column -1");
  EXPECT_ERROR(data::center_crop(image, 5), ShapeError, "too small");
}

TEST(Crop, AtRandomReachesEveryPlaceAndPadsWithZeros) {
  const Tensor image = Tensor::from({1, 2}, {1, 2, 1});
  data::Random random(1);
  std::set<Values> seen;
  for (int i = 0; i < 200; ++i) seen.insert(values(data::random_crop(image, {1, 2}, random, {.padding = 3})));
  EXPECT_EQ(seen, (std::set<Values>{{0, 0}, {0, 1}, {1, 2}, {2, 0}}));
  EXPECT_ERROR(data::random_crop(image, 1, random, {.padding = -1}), ValueError, "padding");

  const Tensor large = numbered({30, 30});
  data::Random copy = random;
  EXPECT_EQ(values(data::random_crop(large, 4, copy)), values(data::random_crop(large, 4, random)));
}

TEST(Flip, AgreesWithTheOp) {
  for (const Tensor& image :
       {scattered({3, 5}), scattered({3, 5, 3}), scattered({3, 5, 4}), numbered({3, 5, 2})}) {
    EXPECT_EQ(values(data::flip_left_right(image)), values(flip(image, 1)));
    EXPECT_EQ(values(data::flip_up_down(image)), values(flip(image, 0)));
  }
}

TEST(Flip, AtRandomKeepsToItsChances) {
  const Tensor image = numbered({2, 2});
  data::Random random(1);
  Values corners(4);
  for (int i = 0; i < 1000; ++i) ++corners[data::random_flip(image, random).to_vector<int>()[0]];
  EXPECT_TRUE(near({corners[0], corners[1]}, {500, 500}, 64));  // Four deviations.
  EXPECT_EQ(corners[2] + corners[3], 0);
  EXPECT_EQ(values(data::random_flip(image, random, {.left_right = 0, .up_down = 1})), (Values{2, 3, 0, 1}));
  EXPECT_ERROR(data::random_flip(image, random, {.left_right = 50}), ValueError, "probability");
}

TEST(NormalizeImage, ScalesEachChannel) {
  const Tensor image = scattered({9, 11, 3}), unit = image.to(float64) / 255;
  const Values expected =
      values((unit - Tensor::from({0.485, 0.456, 0.406})) / Tensor::from({0.229, 0.224, 0.225}));
  EXPECT_TRUE(near(values(data::normalize(image, data::imagenet)), expected, 1e-6));
  EXPECT_TRUE(near(values(data::normalize(unit, data::imagenet)), expected, 1e-6));
  EXPECT_TRUE(near(values(data::normalize(image)), values(unit), 1e-7));
  EXPECT_EQ(data::normalize(image).dtype(), float32);
  EXPECT_ERROR(data::normalize(scattered({2, 2, 1}), data::imagenet), ShapeError, "3 channels", "has 1");
  EXPECT_ERROR(data::normalize(image, {.deviation = {0}}), ValueError, "deviation");
  EXPECT_ERROR(data::normalize(image.to(int32)), TypeError, "int32");
}

}  // namespace
}  // namespace tare::test
