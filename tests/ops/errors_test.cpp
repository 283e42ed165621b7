#include "support/expect.h"

namespace tare::test {
namespace {

TEST(TypeRules, NumbersNeverWidenATensor) {
  EXPECT_EQ((ones({1}, {float16}) * 2.5).dtype(), float16);
  EXPECT_EQ((ones({1}) + 1e-3).dtype(), float32);
  EXPECT_EQ((ones({1}, {uint8}) + 1).dtype(), uint8);
  EXPECT_EQ((ones({1}, {int32}) * 0.5).dtype(), float32);
  EXPECT_EQ((ones({1}, {boolean}) + 1).dtype(), int64);
  EXPECT_EQ(sqrt(ones({1}, {int64})).dtype(), float32);
  EXPECT_EQ(values(tensor({200}, uint8) < 1000), Values{1});
}

TEST(OpErrors, WrongTypesSayWhichCastMendsThem) {
  const Tensor single = ones({2, 2});
  const Tensor wide = ones({2, 2}, {float64});
  const Tensor whole = ones({2, 2}, {int32});
  EXPECT_ERROR(wide + single, TypeError, "add", "float64 and float32", "to(float32)");
  EXPECT_ERROR(matmul(wide, single), TypeError, "matmul", "to(float32)");
  EXPECT_ERROR(matmul(whole, whole), TypeError, "int32", "floating-point");
  EXPECT_ERROR(concat({single, wide}), TypeError, "concat");
  EXPECT_ERROR(ones({1}, {uint8}) + 300, TypeError, "uint8 cannot hold the value 300");
  EXPECT_ERROR(whole += 0.5, TypeError, "float32 result", "int32");
  EXPECT_ERROR(where(single, 1, 0), TypeError, "expected bool");
  EXPECT_ERROR(take(single, single), TypeError, "float32 indices");
  EXPECT_ERROR(cross_entropy(single, ones({2})), TypeError, "float32 labels", "to(int64)");
  EXPECT_ERROR(softmax(whole), TypeError, "softmax");
  EXPECT_ERROR(random_normal({1}, {int32}), TypeError, "random_normal");
}

TEST(OpErrors, WrongShapesShowWhatCameAndWhatWasExpected) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(x * ones({2}), ShapeError, "multiply", "[2, 3] and [2]");
  EXPECT_ERROR(ones({3}) += x, ShapeError, "[2, 3] result", "[3]");
  EXPECT_ERROR(matmul(x, x), ShapeError, "[2, 3] and [2, 3]", "same k");
  EXPECT_ERROR(reshape(x, {4, -1}), ShapeError, "6 elements", "[4, -1]");
  EXPECT_ERROR(reshape(x, {-1, -1}), ShapeError, "only one");
  EXPECT_ERROR(transpose(x, {0, 0}), ShapeError, "each axis");
  EXPECT_ERROR(squeeze(x, 0), ShapeError, "extent of 2");
  EXPECT_ERROR(broadcast_to(x, {3}), ShapeError, "does not broadcast");
  EXPECT_ERROR(sum(x, 2), ShapeError, "sum", "axis 2", "[2, 3]");
  EXPECT_ERROR(sum(x, {1, -1}), ShapeError, "twice");
  EXPECT_ERROR(max(ones({2, 0}), 1), ShapeError, "empty axis");
  EXPECT_ERROR(concat({x, ones({3, 2})}), ShapeError, "part 1", "[3, 2]");
  EXPECT_ERROR(stack({x, ones({3, 3})}), ShapeError, "stack", "part 1");
  EXPECT_ERROR(pad(x, {{1, 1}}), ShapeError, "one for each axis");
  EXPECT_ERROR(take_along_axis(x, zeros({3, 1}, {int64}), 1), ShapeError, "take_along_axis", "[3, 1]");
  EXPECT_ERROR(cross_entropy(x, zeros({3}, {int64})), ShapeError, "labels of [3]", "[2]");
  EXPECT_ERROR(cross_entropy(x, x), ShapeError, "one-hot");
}

TEST(OpErrors, WindowsAreChecked) {
  const Tensor images = ones({1, 5, 5, 3});
  const Tensor filters = ones({4, 3, 3, 3});
  EXPECT_ERROR(conv2d(images[0], filters), ShapeError, "[batch, height, width, channels]");
  EXPECT_ERROR(conv2d(ones({1, 3, 5, 5}), filters), ShapeError, "5 channels", "expect 3");
  EXPECT_ERROR(conv2d(images, filters, {.dilation_rate = 3}), ShapeError, "does not fit");
  EXPECT_ERROR(conv2d(images, filters, {.strides = 0}), ValueError, "strides");
  EXPECT_ERROR(conv2d(images, filters, {.padding = -1}), ValueError, "negative");
  EXPECT_ERROR(conv2d(images, filters, {.groups = 3}), ValueError, "3 groups");
  EXPECT_ERROR(conv2d(images, filters, {.bias = ones({3})}), ShapeError, "bias", "[4]");
  EXPECT_ERROR(max_pool2d(images, 2, {.padding = 2}), ValueError, "smaller than the window");
}

TEST(OpErrors, BadValuesAreNamed) {
  EXPECT_ERROR(dropout(ones({2}), 1), ValueError, "rate of 1");
  EXPECT_ERROR(slice(ones({2}), 0, {.step = 0}), ValueError, "step");
  EXPECT_ERROR(concat({}), ValueError, "no tensors");
  EXPECT_ERROR(Tensor() + 1, ValueError, "add", "undefined");
}

TEST(OpErrors, IndicesOutOfRangeLeaveTheDeviceUsable) {
  const Tensor x = counting({2, 3});
  EXPECT_ERROR(cross_entropy(x, tensor({1, 3}, int64)), IndexError, "cross_entropy: label 3 is out of range",
               "0 to 2");
  EXPECT_ERROR(cross_entropy(x, tensor({-1, 0}, int32)), IndexError, "label -1");
  EXPECT_ERROR(take(x, tensor({0, 2}, int64)), IndexError, "take: index 2", "0 to 1");
  EXPECT_ERROR(take_along_axis(x, tensor({0, -4}, {2, 1}, int64), 1), IndexError,
               "take_along_axis: index -4");
  EXPECT_ERROR(scatter(x, tensor({1e12, 0}, {2, 1}, int64), ones({}), 1), IndexError,
               "scatter: index 1000000000000");
  EXPECT_ERROR(take(ones({0, 3}), tensor({0}, int64)), IndexError, "empty");
  EXPECT_ERROR(x[2], IndexError, "position 2", "[2, 3]");
  EXPECT_EQ(sum(x).item<int>(), 15);
}

TEST(OpErrors, CrossEntropyRefusesProbabilities) {
  const Tensor labels = zeros({2}, {int64});
  EXPECT_ERROR(cross_entropy(softmax(ones({2, 3})), labels), ValueError, "expected logits",
               "remove the softmax");
  EXPECT_ERROR(cross_entropy(reshape(sigmoid(ones({6})), {2, 3}), labels), ValueError, "remove the sigmoid");
  EXPECT_NO_THROW(cross_entropy(log(softmax(ones({2, 3}))), labels));
}

TEST(OpErrors, CountsAndPositionsAreChecked) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(split(x, 2, 1), ShapeError, "split", "[2, 3]", "2 equal parts");
  EXPECT_ERROR(split(x, 0), ValueError, "0 parts");
  EXPECT_ERROR(split(x, {2, 1}, 1), ValueError, "position 1 after 2");
  EXPECT_ERROR(tile(x, {-1}), ValueError, "tile", "count of -1");
  EXPECT_ERROR(repeat(x, 2, 2), ShapeError, "repeat", "axis 2");
  EXPECT_ERROR(tril(x[0]), ShapeError, "tril", "[3]");
  EXPECT_ERROR(var(x, 2), ShapeError, "var", "axis 2");
  EXPECT_ERROR(stddev(x, 0, {.ddof = -1}), ValueError, "ddof of -1");
  EXPECT_ERROR(arange(0, 1, 0), ValueError, "step");
  EXPECT_ERROR(arange(1e300), ValueError, "cannot count");
  EXPECT_ERROR(arange(257, {uint8}), TypeError, "uint8 cannot hold the value 256");
  EXPECT_ERROR(one_hot(x, 3), TypeError, "one_hot", "float32 labels");
  EXPECT_ERROR(one_hot(tensor({-1}, int64), 3), IndexError, "one_hot: index -1", "0 to 2");
  EXPECT_ERROR(random_categorical(ones({2, 0})), ShapeError, "at least one class");
}

}  // namespace
}  // namespace tare::test
