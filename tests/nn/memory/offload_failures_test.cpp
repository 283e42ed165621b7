// A failure while the optimizer state is offloaded loses at most the steps since the last checkpoint.
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "nn/memory/heavy_model.h"
#include "support/simulated.h"

namespace {

/// The write numbered `failing_write` fails. With `is_silent`, it reports success but loses its bytes.
std::atomic<std::int64_t> writes_so_far = 0, failing_write = -1;
std::atomic<bool> is_silent = false;

}  // namespace

// The test contains the library, which therefore calls this.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  if (writes_so_far++ != failing_write) return syscall(SYS_pwrite64, file, bytes, count, offset);
  errno = ENOSPC;
  return is_silent ? static_cast<ssize_t>(count) : -1;
}

namespace tare::test {
namespace {

nn::FitOptions saving_to(const std::string& folder) {
  return {.checkpoints = {.folder = folder, .every_steps = 1}};
}

TEST(OffloadFailures, EveryWriteFailsInTurnAndTheSameCallGoesOnFromTheLastCheckpoint) {
  const Values expected = Heavy().trained();
  const Log quiet;
  std::int64_t failures = 0;
  for (std::int64_t write = 0;; write += is_simulated() ? 13 : 1, ++failures) {
    SCOPED_TRACE(write);
    const Folder folder;
    const Heavy heavy(offloading_to(folder.path() + "/state"));
    const nn::FitOptions saving = saving_to(folder.path() + "/saved");
    writes_so_far = 0;
    failing_write = write;
    is_silent = write % 3 == 2;
    try {
      ASSERT_EQ(heavy.trained(saving), expected);
      if (writes_so_far <= write) break;
      continue;
    } catch (const FileError&) {
      failing_write = -1;
    }
    const auto is_checkpoint = [](const auto& file) { return file.path().extension() == ".safetensors"; };
    const bool has_checkpoint =
        std::ranges::any_of(std::filesystem::directory_iterator(saving.checkpoints.folder), is_checkpoint);
    ASSERT_EQ(has_checkpoint && write % 2 == 0 ? heavy.trained(saving) : Heavy().trained(saving), expected);
  }
  failing_write = -1;
  EXPECT_GT(failures, is_simulated() ? 5 : 3 * 2 * 2 * heavy_layers - 1);
}

TEST(OffloadFailures, StateThatIsIncompleteIsNeitherUsedNorSaved) {
  const Folder folder;
  const Heavy heavy(offloading_to(folder.path()));
  heavy.trained();
  is_silent = false;
  failing_write = writes_so_far + 5;
  EXPECT_ERROR(heavy.trained(), FileError, "No space left", "last checkpoint", folder.path());
  const Values after = all_weights(heavy.model);
  EXPECT_ERROR(heavy.trained(), FileError, "is lost");
  EXPECT_ERROR(heavy.trainer.save_checkpoint(folder.path() + "/checkpoint"), FileError, "is lost");
  EXPECT_EQ(all_weights(heavy.model), after);
  heavy.optimizer.release();
  EXPECT_NE(heavy.trained(), after);
}

TEST(OffloadFailures, AFullDiskShowsBeforeTheFirstStep) {
  const Folder folder;
  const Heavy heavy(offloading_to(folder.path()));
  {
    const FullDisk full(5 * heavy_layer_bytes.count());
    EXPECT_ERROR(heavy.trained(), FileError, "cannot be offloaded to", folder.path());
  }
  EXPECT_EQ(heavy.trained(), Heavy().trained());
}

TEST(OffloadFailures, EveryAllocationFailsInTurnWithNoLeakAndNoTrace) {
  const Folder folder;
  const Values expected = Heavy().trained();
  const Log quiet;
  Allocator& allocator = backend(default_device()).allocator();
  const std::size_t live = live_bytes();
  std::size_t served = 0;
  for (;; served += is_simulated() ? 3 : 1) {
    SCOPED_TRACE(served);
    {
      const Heavy heavy(offloading_to(default_device().is_cpu() ? folder.path() : ""));
      const std::size_t before = allocator.stats().allocations;
      allocator.refuse_after(served);
      try {
        heavy.trainer.fit(heavy.batches);
        allocator.refuse_after({});
        if (allocator.stats().allocations - before <= served) break;
      } catch (const OutOfMemory&) {
        allocator.refuse_after({});
        heavy.trainer.fit(heavy.batches);
      }
      ASSERT_EQ(all_weights(heavy.model), expected);
    }
    ASSERT_EQ(live_bytes(), live);
  }
  EXPECT_GT(served, 4 * heavy_layers);
}

}  // namespace
}  // namespace tare::test
