// Each test runs under many schedules.
#include <thread>

#include "device/backend.h"
#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "memory/allocator.h"
#include "simulator/control.h"
#include "support/expect.h"
#include "tensor/impl.h"

namespace tare::test {
namespace {

constexpr int schedules = 40;

/// Returns a tensor into which `side` will copy `from`.
Tensor copy_on(Stream& side, const Tensor& from) {
  Tensor to = zeros(from.shape());
  void* const pointers[] = {TensorImpl::of(from).data(), TensorImpl::of(to).data()};
  for (void* block : pointers)
    backend(from.device()).allocator().use_on(static_cast<std::byte*>(block), side);
  prepare(Elementwise("copy", "Identity", float32, from.shape(), float32),
          {from.device(), {spec_of(from)}, {spec_of(to)}})
      ->run({.inputs = {pointers, 1}, .outputs = {pointers + 1, 1}, .stream = side.handle()});
  return to;
}

class Streams : public testing::Test {
 protected:
  void TearDown() override { memory::release_cache(); }  // Nothing may still refer to the stream.

  std::unique_ptr<Stream> side = backend(default_device()).new_stream();
};

TEST_F(Streams, ASideStreamSeesWhatTheMainOneQueuedBefore) {
  for (int seed = 0; seed < schedules; ++seed) {
    simulator::set_seed(seed);
    const Tensor source = full({8}, seed) + 1;
    const Tensor copy = copy_on(*side, source);
    side->synchronize();
    ASSERT_TRUE(near(values(copy), Values(8, seed + 1), 0));
  }
}

TEST_F(Streams, ABlockIsNotReusedWhileASideStreamReadsIt) {
  for (int seed = 0; seed < schedules; ++seed) {
    simulator::set_seed(seed);
    const Tensor copy = copy_on(*side, full({8}, seed));
    const Tensors overwriters = {full({8}, -1), full({8}, -1), full({8}, -1)};
    synchronize();
    side->synchronize();
    ASSERT_TRUE(near(values(copy), Values(8, seed), 0));
  }
}

TEST_F(Streams, OnlyReadingMakesTheHostWait) {
  const Tensor host = Tensor::from({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  const auto compute = [&] { return sum(matmul(host.to(default_device()), ones({2, 2}))); };
  values(compute());
  const std::int64_t before = simulator::calls("cudaStreamSynchronize");
  const Tensor total = compute();
  EXPECT_EQ(simulator::calls("cudaStreamSynchronize"), before);
  EXPECT_EQ(total.item<float>(), 20);
  EXPECT_GT(simulator::calls("cudaStreamSynchronize"), before);
}

TEST_F(Streams, AnUploadLargerThanTheStagingRingMayLoseItsSourceAtOnce) {
  const Tensor source = counting({3'000'000}).to(Device::cpu());
  const Values expected = values(source);
  const Tensor uploaded = source.to(default_device());
  source.fill(0);
  EXPECT_TRUE(values(uploaded) == expected);
}

TEST_F(Streams, ABadIndexFailsOnlyTheThreadThatUsedIt) {
  const Tensor table = counting({4});
  take(table, tensor({7}, int64));
  std::thread([&] { EXPECT_EQ(values(take(table, tensor({2}, int64))), Values{2}); }).join();
  EXPECT_ERROR(synchronize(), IndexError, "7");
}

TEST_F(Streams, AGpuCanWaitForTheCpu) { EXPECT_NO_THROW(side->wait(*cpu_backend().stream().record())); }

}  // namespace
}  // namespace tare::test
