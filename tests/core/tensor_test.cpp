#include <array>
#include <list>

#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Tensor, ComesFromContainersAndLivesOnTheHost) {
  const Tensor x = Tensor::from(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(x.shape(), (Shape{2, 3}));
  EXPECT_EQ(x.strides(), (Shape{3, 1}));
  EXPECT_EQ(x.dtype(), float32);
  EXPECT_EQ(x.device(), Device::cpu());
  EXPECT_EQ(Tensor::from(std::array{1.0, 2.0}).dtype(), float64);
  EXPECT_EQ(Tensor::from(std::list{1, 2, 3}).to_vector<int>(), (std::vector{1, 2, 3}));
  EXPECT_EQ(Tensor::from(std::vector{true, false}).to_vector<bool>(), (std::vector{true, false}));
  EXPECT_EQ(Tensor::from({1LL, 2LL}).dtype(), int64);
  EXPECT_EQ(Tensor::from({7}, {}).rank(), 0);
  EXPECT_EQ(Tensor::from(std::vector{7}, {}).rank(), 0);
  EXPECT_EQ(Tensor::from(std::vector<float>(), {0, 3}).elements(), 0);
  EXPECT_ERROR(Tensor::from({1, 2, 3}, {2, 2}), ShapeError, "3 values", "[2, 2]");
}

TEST(Tensor, CopiesFromAndToRawMemory) {
  std::array<std::uint16_t, 4> bits = {0x3C00, 0xC000, 0x3800, 0x7BFF};  // IEEE half precision.
  const Tensor x = Tensor::from_memory(bits.data(), {2, 2}, float16).to(default_device());
  EXPECT_EQ(values(x), (Values{1, -2, 0.5, 65504}));
  transpose(x).copy_to_memory(bits.data(), sizeof(bits));
  EXPECT_EQ(bits, (std::array<std::uint16_t, 4>{0x3C00, 0x3800, 0xC000, 0x7BFF}));
  EXPECT_ERROR(x.copy_to_memory(bits.data(), 6), ShapeError, "6 bytes", "takes 8");

  std::vector<float> three(3);
  EXPECT_ERROR(x.copy_to(std::span(three)), ShapeError, "holds 3");
  const std::array<std::uint8_t, 2> flags = {0, 200};
  EXPECT_EQ(sum(Tensor::from_memory(flags.data(), {2}, boolean)).item<int>(), 1);
  EXPECT_ERROR(Tensor::from_memory(nullptr, {1}, int32), ValueError, "null");
}

TEST(Tensor, Bfloat16RoundsToNearestEven) {
  EXPECT_EQ(values(tensor({257, 259, 258.5}).to(bfloat16)), (Values{256, 260, 258}));
}

TEST(Tensor, ItemNeedsOneElement) {
  EXPECT_EQ(full({1, 1}, 2.5).item<double>(), 2.5);
  EXPECT_EQ(full({}, 2.5).item<int>(), 2);
  EXPECT_ERROR(ones({2}).item<float>(), ShapeError, "[2]", "one element");
}

TEST(Tensor, CopiesAreHandlesAndViewsShareMemory) {
  const Tensor x = counting({2, 3});
  const Tensor separate = x.clone();
  const Tensors handles{x};
  handles[0][1].fill(9);
  select(transpose(x), 0, 0) += 10;
  EXPECT_TRUE(handles[0].is(x));
  EXPECT_EQ(values(x), (Values{10, 1, 2, 19, 9, 9}));
  EXPECT_EQ(values(separate), (Values{0, 1, 2, 3, 4, 5}));
}

TEST(Tensor, ViewsTakeNoMemory) {
  const Tensor x = counting({4, 6, 2});
  const std::size_t before = memory::stats().allocations;
  const Tensor view = reshape(transpose(slice(x, 1, {.step = 2}), {2, 0, 1}), {2, 12});
  EXPECT_EQ(memory::stats().allocations, before);
  EXPECT_EQ(view.strides(), (Shape{1, 4}));
  EXPECT_FALSE(view.is_contiguous());
}

TEST(Tensor, OverlappingWritesReadTheOldValues) {
  const Tensor x = counting({2000});
  slice(x, 0, {.start = 1}) += slice(x, 0, {.stop = -1});
  EXPECT_EQ(x[1999].item<int>(), 1999 + 1998);
  EXPECT_EQ(x[513].item<int>(), 513 + 512);
  const Tensor square = counting({40, 40});
  square.copy_from(transpose(square));
  EXPECT_EQ(values(square), values(transpose(counting({40, 40}))));
}

TEST(Tensor, RefusesWhatMakesNoSense) {
  EXPECT_ERROR(broadcast_to(ones({1}), {3}).fill(0), ValueError, "broadcast view");
  EXPECT_ERROR(ones({2}).copy_from(ones({2}, {float64})), TypeError, "to(float32)");
  EXPECT_ERROR(ones({2}).copy_from(ones({3})), ShapeError, "[3]");
  EXPECT_ERROR(zeros({2, -3}), ShapeError, "negative");
  EXPECT_ERROR(zeros({1LL << 40, 1LL << 40}), ShapeError, "too large");
  EXPECT_ERROR(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), ShapeError, "at most 8");
  EXPECT_ERROR(full({1}, 0.5, {int32}), TypeError, "0.5");
  EXPECT_ERROR(Tensor().shape(), ValueError, "undefined");
}

TEST(Tensor, Prints) {
  EXPECT_EQ(to_string(Tensor::from({1.5, -2.0, 30.0, 4.0}, {2, 2})),
            "[[1.5,  -2],\n [ 30,   4]] float64 [2, 2] on cpu");
  EXPECT_EQ(to_string(Tensor::from({1, 2}, {2, 1, 1})), "[[[1]],\n\n [[2]]] int32 [2, 1, 1] on cpu");
  EXPECT_EQ(to_string(Tensor::from({true}, {})), "true bool [] on cpu");
  EXPECT_EQ(to_string(Tensor()), "(undefined)");
  EXPECT_TRUE(to_string(zeros({0, 2})).starts_with("[] float32 [0, 2]"));
  EXPECT_TRUE(to_string(counting({2000}, int64))
                  .starts_with("[   0,    1,    2, ..., 1997, 1998, 1999] int64 [2000]"));
}

}  // namespace
}  // namespace tare::test
