#include <unistd.h>

#include <fstream>
#include <thread>

#include "support/expect.h"

namespace tare::test {
namespace {

Tensor block_of(Bytes size) { return zeros({static_cast<std::int64_t>(size.count() / 4)}); }

Bytes resident() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return Bytes(pages * sysconf(_SC_PAGESIZE));
}

TEST(Memory, CountsLivePeakAndCachedBytes) {
  memory::release_cache();
  memory::reset_peak();
  const memory::Stats start = memory::stats();
  const Tensor kept = block_of(2_MiB);
  block_of(4_MiB);
  const memory::Stats now = memory::stats();
  EXPECT_EQ(now.live - start.live, 2_MiB);
  EXPECT_EQ(now.peak - start.live, 6_MiB);
  EXPECT_EQ(now.cached, now.reserved - now.live);
  EXPECT_EQ(now.allocations, start.allocations + 2);
  block_of(4_MiB);
  EXPECT_EQ(memory::stats().reserved, now.reserved);
}

TEST(Memory, GoesBackToTheSystem) {
  set_default_device(Device::cpu());
  memory::release_cache();
  block_of(64_MiB);
  const Bytes before = resident();
  memory::release_cache();
  EXPECT_EQ(memory::stats().reserved, 0_B);
  EXPECT_GT(before - resident(), 56_MiB);
}

TEST(Memory, RunningOutIsAnExceptionThatSaysWhoHoldsIt) {
  memory::set_limit(8_MiB);
  const Tensor kept = block_of(6_MiB);
  EXPECT_ERROR(block_of(4_MiB), OutOfMemory, "requested 4.0 MiB", "cap is 8.0 MiB", "6.0 MiB live", "cached",
               "6.0 MiB  tensors");
  try {
    block_of(4_MiB);
  } catch (const OutOfMemory& error) {
    EXPECT_EQ(error.shortage().request, 4_MiB);
    EXPECT_EQ(error.shortage().stats.limit, 8_MiB);
    EXPECT_EQ(error.shortage().owners.at(0).bytes, 6_MiB);
  }
  memory::set_limit(10_MiB);
  EXPECT_NO_THROW(block_of(4_MiB));
}

TEST(Memory, WithoutACapTheDeviceIsTheLimit) { EXPECT_ERROR(empty({1LL << 50}), OutOfMemory, "4.0 PiB"); }

TEST(Memory, LoweringTheCapReleasesTheCacheButNotLiveData) {
  const Tensor kept = block_of(4_MiB);
  block_of(8_MiB);
  memory::set_limit(default_device(), 6_MiB);
  EXPECT_LE(memory::stats().reserved, 6_MiB);
  EXPECT_ERROR(memory::set_limit(2_MiB), ValueError, "2.0 MiB", "4.0 MiB");
  EXPECT_EQ(memory::stats().limit, 6_MiB);
}

TEST(Memory, ATensorCanBeReadAtTheCap) {
  memory::set_limit(2_MiB);
  const Tensor all = block_of(2_MiB);
  EXPECT_EQ(slice(all, 0, {.step = 1 << 18}).to_vector<int>(), (std::vector{0, 0}));
}

TEST(Memory, ReadsLimitsAsPeopleWriteThem) {
  const auto bytes = [](const char* text) { return std::get<Bytes>(memory::parse_limit(text)); };
  const auto share = [](const char* text) {
    return std::get<memory::Fraction>(memory::parse_limit(text)).value();
  };
  EXPECT_EQ(bytes("256MiB"), 256_MiB);
  EXPECT_EQ(bytes(" 1.5 gib\r\n"), 1536_MiB);
  EXPECT_EQ(bytes("2GB"), Bytes(2000000000));
  EXPECT_EQ(bytes("4G"), 4_GiB);
  EXPECT_EQ(bytes("1048576"), 1_MiB);
  EXPECT_EQ(share("0.25"), 0.25);
  EXPECT_EQ(share("50 %"), 0.5);
  EXPECT_EQ(share("1"), 1);
  EXPECT_TRUE(std::holds_alternative<memory::Unlimited>(memory::parse_limit("None")));
  for (const char* bad : {"", "lots", "-1GB", "0", "1,5GB", "12 XB", "inf", "1e30GB"}) {
    EXPECT_ERROR(memory::parse_limit(bad), ValueError, "expected a size");
  }
  EXPECT_ERROR(memory::parse_limit("150%"), ValueError, "at most 1");
}

TEST(Memory, ThreadsShareADevice) {
  const Bytes start = memory::stats().live;
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([id] {
      for (int size = 1; size < 3000; size += 37)
        EXPECT_EQ(sum(full({size}, id) * 2).item<int>(), 2 * id * size);
    });
  }
  threads.clear();
  EXPECT_EQ(memory::stats().live, start);
}

}  // namespace
}  // namespace tare::test
