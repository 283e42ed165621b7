#include "nn/runs/support.h"
#include "support/files.h"

namespace tare::test {
namespace {

Profile::Row total_of(const Profile& profile, std::string_view op, bool is_backward) {
  Profile::Row total;
  for (const Profile::Row& row : profile.rows) {
    if (row.op != op || row.is_backward != is_backward) continue;
    total = {row.op,
             row.layer,
             row.device,
             is_backward,
             total.calls + row.calls,
             total.seconds + row.seconds,
             total.flops + row.flops,
             total.bytes + row.bytes};
  }
  return total;
}

TEST(Profiler, CountsCallsArithmeticAndBytes) {
  const Tensor a = ones({8, 16}), b = ones({16, 4});
  const auto replayed = compile([&] { return matmul(a, b); });
  replayed();
  replayed();
  Profiler profiler({.max_events = 2});
  EXPECT_ERROR(Profiler(), ValueError, "another is running");
  matmul(a, b);
  replayed();
  replayed();
  const Profile profile = profiler.stop();
  const Profile::Row row = total_of(profile, "matmul", false);
  EXPECT_EQ(row.calls, 3);
  EXPECT_EQ(row.device, default_device());
  EXPECT_EQ(row.flops, 3 * 2 * 8 * 16 * 4);
  EXPECT_EQ(row.bytes, Bytes(3 * 4 * (8 * 16 + 16 * 4 + 8 * 4)));
  EXPECT_GT(row.seconds, 0);
  EXPECT_LT(row.seconds, profile.seconds);
  EXPECT_TRUE(contains(to_string(profile), {"matmul on", "GFLOP/s", "(no layer)", "lacks its last"}));
  EXPECT_FALSE(Profiler::active());
  EXPECT_ERROR(profiler.stop(), ValueError, "stopped already");
  EXPECT_ERROR(profile.write_trace("/no such folder/t.json"), FileError, "t.json");
}

TEST(Profiler, SeesEveryReplicaAndChangesNoResult) {
  for (const int replicas : replica_counts({1, 2})) {
    const Task watched(0, replicas), plain(0, replicas);
    for (const Task* task : {&watched, &plain}) task->trainer.fit(task->batches());
    Profiler profiler;
    watched.trainer.fit(watched.batches());
    const Profile profile = profiler.stop();
    plain.trainer.fit(plain.batches());
    EXPECT_EQ(watched.weights(), plain.weights());
    // Two layers make a product each. The first needs no gradient for its input.
    EXPECT_EQ(total_of(profile, "matmul", false).flops, 2 * 18 * (3 * 5 + 5 * 1));
    EXPECT_EQ(total_of(profile, "matmul", true).flops, 2 * 18 * (3 * 5 + 2 * 5 * 1));
    EXPECT_TRUE(contains(to_string(profile), {"0 (Dense), backward"}));
  }
}

TEST(Profiler, AFullDiskLeavesTheOldTrace) {
  const Folder folder;
  const std::string path = folder.write("trace.json", "old");
  Profiler profiler;
  exp(ones({2}));
  const Profile profile = profiler.stop();
  EXPECT_ERROR(const FullDisk full(10); profile.write_trace(path), FileError, "cannot write");
  EXPECT_EQ(folder.read("trace.json"), "old");
  EXPECT_EQ(files_in(folder.path()).size(), 1);
}

}  // namespace
}  // namespace tare::test
