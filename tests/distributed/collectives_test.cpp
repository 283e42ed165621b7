#include "replica/collectives.h"

#include "support/replicas.h"
#include "team.h"

namespace tare::test {
namespace {

/// A team has a communicator even for one replica, so this calls NCCL on a machine with one GPU too.
void on_teams(const std::function<void(int replica, int replicas)>& check) {
  for (const int count : replica_counts()) {
    distributed::Team({.devices = mirrored(count).devices()})
        .run([&] { check(nn::current_replica().index(), count); }, nn::Strategy::Runner::Wait::for_devices);
  }
}

/// Element i of replica r is 100 r + i.
Tensor numbered(int replica, const Shape& shape, DType dtype) {
  return counting(shape, dtype) + 100 * replica;
}

Values each_of(std::int64_t count, const std::function<std::int64_t(std::int64_t)>& value) {
  Values all;
  for (std::int64_t i = 0; i < count; ++i) all.push_back(static_cast<double>(value(i)));
  return all;
}

TEST(Collectives, AllReduce) {
  on_teams([](int r, int n) {
    for (const DType dtype : {float32, float64, int64}) {
      for (const std::int64_t count : {0, 1, 5, 9001}) {
        const Tensor x = numbered(r, {count}, dtype);
        all_reduce(x);
        EXPECT_EQ(values(x), each_of(count, [&](auto i) { return n * i + 50 * n * (n - 1); }));
      }
    }
  });
}

TEST(Collectives, Broadcast) {
  on_teams([](int r, int n) {
    const Tensor x = numbered(r, {3}, int32);
    broadcast_from(n - 1, x);
    EXPECT_EQ(values(x), each_of(3, [&](auto i) { return 100 * (n - 1) + i; }));
  });
}

TEST(Collectives, AllGather) {
  on_teams([](int r, int n) {
    EXPECT_EQ(values(all_gather(numbered(r, {3}, float16))),
              each_of(3L * n, [](auto i) { return i / 3 * 100 + i % 3; }));
  });
}

TEST(Collectives, ReduceScatter) {
  on_teams([](int r, int n) {
    EXPECT_EQ(values(reduce_scatter(numbered(r, {n, 3}, float32))),
              each_of(3, [&](auto i) { return n * (3 * r + i) + 50 * n * (n - 1); }));
  });
}

TEST(Collectives, AllToAll) {
  on_teams([](int r, int n) {
    EXPECT_EQ(values(all_to_all(numbered(r, {n, 3}, int64))),
              each_of(3L * n, [&](auto i) { return i / 3 * 100 + 3 * r + i % 3; }));
  });
}

TEST(Collectives, NoneLeavesABarrierBeforeAllHaveCome) {
  std::atomic<int> arrived = 0;
  int before = 0;
  on_teams([&](int r, int n) {
    ++arrived;
    barrier();
    EXPECT_EQ(arrived, before + n);
    barrier();
    if (r == 0) before += n;
  });
}

}  // namespace
}  // namespace tare::test
