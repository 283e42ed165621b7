#include <dlpack/dlpack.h>
#include <tare/tare.h>

#include "support/expect.h"

namespace tare::test {
namespace {

/// Imitates another library's tensor. A Tare tensor provides the memory, so that it can be on any device.
struct Foreign {
  Foreign(const Tensor& memory, std::vector<std::int64_t> shape_given,
          std::vector<std::int64_t> strides_given, int first)
      : owner(to_dlpack(memory)), shape(std::move(shape_given)), strides(std::move(strides_given)) {
    managed.dl_tensor = owner->dl_tensor;
    managed.dl_tensor.ndim = static_cast<int>(shape.size());
    managed.dl_tensor.shape = shape.data();
    managed.dl_tensor.strides = strides.empty() ? nullptr : strides.data();
    managed.dl_tensor.byte_offset = first * size_of(memory.dtype());
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; };
  }
  ~Foreign() { owner->deleter(owner); }
  Foreign(const Foreign&) = delete;
  Foreign& operator=(const Foreign&) = delete;

  DLManagedTensor* owner;
  std::vector<std::int64_t> shape, strides;
  DLManagedTensor managed = {};
  int deletions = 0;
};

TEST(Dlpack, DescribesAViewAsTheStandardSays) {
  const Tensor base = counting({3, 4}, int32);
  DLManagedTensor *whole = to_dlpack(base), *part = to_dlpack(transpose(slice(base, 0, {.start = 1})));
  const DLTensor& t = part->dl_tensor;
  EXPECT_EQ(static_cast<char*>(t.data) + t.byte_offset, static_cast<char*>(whole->dl_tensor.data) + 16);
  EXPECT_EQ(t.device.device_type, default_device().is_cpu() ? kDLCPU : kDLCUDA);
  EXPECT_EQ(std::vector(t.shape, t.shape + t.ndim), std::vector<std::int64_t>({4, 2}));
  EXPECT_EQ(std::vector(t.strides, t.strides + t.ndim), std::vector<std::int64_t>({1, 4}));
  EXPECT_EQ(std::tuple(t.dtype.code, t.dtype.bits, t.dtype.lanes), std::tuple(kDLInt, 32, 1));
  for (DLManagedTensor* each : {whole, part}) each->deleter(each);
}

TEST(Dlpack, BothSidesSeeOneMemoryInEveryType) {
  for (const DType dtype : {float32, float64, bfloat16, float16, int32, int64, uint8, boolean}) {
    const Tensor x = zeros({2, 3}, {dtype});
    const Bytes before = memory::stats().live;
    const Tensor y = from_dlpack(to_dlpack(x));
    EXPECT_EQ(memory::stats().live, before);
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_EQ(y.device(), x.device());
    y[1].fill(1);
    EXPECT_EQ(values(x), Values({0, 0, 0, 1, 1, 1}));
  }
  EXPECT_EQ(from_dlpack(to_dlpack(zeros({0, 3}))).shape(), Shape({0, 3}));
  EXPECT_EQ(from_dlpack(to_dlpack(full({}, 7))).item<double>(), 7);
}

TEST(Dlpack, ATensorThatComesBackIsKnownToOverlapItsSource) {
  const Tensor x = counting({1000});
  x.copy_from(flip(from_dlpack(to_dlpack(x)), 0));
  EXPECT_EQ(values(x), values(999 - counting({1000})));
}

TEST(Dlpack, AWeightStaysAtItsAddressOnReplicas) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "only replicas on the CPU share memory";
  const nn::Dense layer(128);
  const nn::Strategy strategy = distributed::MirroredStrategy({.replicas = 2});
  const nn::Trainer trainer(layer, nn::Adam(), nn::mse, {.strategy = strategy});
  const auto train = [&] {
    for (int step = 0; step < 2; ++step) trainer.train_on_batch({ones({4, 512}), ones({4, 128})});
  };
  train();
  const Foreign lent(layer.weight().value(), {128, 512}, {}, 0);
  for (int round = 0; round < 2; ++round) {
    strategy.run([&](const nn::Replica& replica) {
      const NoGrad no_grad;
      if (replica.index() > 0) replica.barrier();
      layer.weight().value().fill(round);
      if (replica.index() == 0) replica.barrier();
    });
    EXPECT_EQ(*static_cast<const float*>(lent.managed.dl_tensor.data), round);
    train();
  }
}

TEST(Dlpack, MemoryLastsUntilTheReceiverLetsGoEvenAfterARelease) {
  const Bytes before = memory::stats().live;
  const Tensor x = counting({1000});
  DLManagedTensor* lent = to_dlpack(x);
  x.release();
  ones({1000});
  EXPECT_EQ(sum(from_dlpack(lent)).item<double>(), 499500);
  EXPECT_EQ(memory::stats().live, before);
}

TEST(Dlpack, TakesAnyOffsetAndStridesAndDeletesOnce) {
  const Tensor memory = counting({100});
  Foreign dense(memory, {2, 2}, {}, 67), backwards(memory, {2, 2}, {-70, 3}, 71);
  {
    const Tensor row = from_dlpack(&dense.managed)[1], square = from_dlpack(&backwards.managed);
    EXPECT_EQ(values(row), Values({69, 70}));
    EXPECT_EQ(values(square), Values({71, 74, 1, 4}));
    EXPECT_EQ(values(compile([](const Tensor& a, const Tensor& b) { return matmul(a, b) + 1; })(square, row)),
              Values({10080, 350}));
    EXPECT_EQ(dense.deletions, 0);
  }
  EXPECT_EQ(dense.deletions, 1);
  EXPECT_EQ(backwards.deletions, 1);
}

TEST(Dlpack, AGradientThatIsBorrowedIsNeverAddedTo) {
  const Tensor given = ones({4}), w = zeros({4}, {.requires_grad = true});
  Foreign foreign(given, {4}, {}, 0);
  for (int pass = 0; pass < 2; ++pass) (w + 1).backward(from_dlpack(&foreign.managed));
  EXPECT_EQ(values(w.grad()), Values(4, 2));
  EXPECT_EQ(values(given), Values(4, 1));
}

TEST(Dlpack, RefusesWhatTareCannotShowAndLeavesItToTheCaller) {
  Foreign foreign(counting({8}), {2}, {}, 0);
  DLTensor& t = foreign.managed.dl_tensor;
  const DLTensor usual = t;
  const auto refused = [&] {
    const DLTensor changed = std::exchange(t, usual);
    DLManagedTensor copy{changed, &foreign, foreign.managed.deleter};
    from_dlpack(&copy);
  };
  t.dtype = {kDLInt, 16, 1};
  EXPECT_ERROR(refused(), TypeError, "16 bits");
  t.device.device_type = kDLMetal;
  EXPECT_ERROR(refused(), DeviceError, "device type 8");
  t.byte_offset = 2;
  EXPECT_ERROR(refused(), ValueError, "not a multiple");
  t.ndim = 9;
  EXPECT_ERROR(refused(), ShapeError, "9 axes");
  EXPECT_ERROR(from_dlpack(nullptr), ValueError, "null");
  EXPECT_ERROR((void)to_dlpack(placeholder({2})), ValueError, "no values");
  EXPECT_EQ(foreign.deletions, 0);
}

}  // namespace
}  // namespace tare::test
