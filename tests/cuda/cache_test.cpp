// Checks that compiled kernels are cached on disk, and that an unusable cache does no harm.
#include <filesystem>
#include <fstream>

#include "base/scoped.h"
#include "dispatch/registry.h"
#include "simulator/control.h"
#include "support/environment.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

struct KernelCache : testing::Test {
  /// Runs a generated kernel and cuDNN's BatchNorm as a new process would. Returns whether each was compiled.
  static Values compilations_in_a_start(double factor = 3) {
    forget_kernels(default_device());
    const std::int64_t by_nvrtc = simulator::calls("nvrtcCompileProgram");
    const std::int64_t by_cudnn = simulator::calls("cudnn compilation");
    const auto chain = compile([=](const Tensor& x) { return relu(x) * factor + 0.375; });
    EXPECT_EQ(values(chain(tensor({-1, 2}))), (Values{0.375, 2 * factor + 0.375}));
    const nn::Training training;
    const Tensor y = nn::BatchNorm({.epsilon = 3})(tensor({1, 1, 1, 1, 3, 3, 3, 3}, {2, 4}));
    EXPECT_TRUE(near(values(y), {-0.5, -0.5, -0.5, -0.5, 0.5, 0.5, 0.5, 0.5}, tolerance_for({}, float32, 2)));
    return {simulator::calls("nvrtcCompileProgram") > by_nvrtc ? 1.0 : 0.0,
            simulator::calls("cudnn compilation") > by_cudnn ? 1.0 : 0.0};
  }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(path), {}}; }

  const Values both{1, 1}, neither{0, 0};
  Folder folder;
  std::string path = folder.path() + "/kernels";
  Variable setting{"TARE_KERNEL_CACHE", path.c_str()};
};

TEST_F(KernelCache, ASecondStartCompilesNothing) {
  EXPECT_EQ(compilations_in_a_start(), both);
  EXPECT_EQ(compilations_in_a_start(), neither);
  EXPECT_EQ(compilations_in_a_start(5), (Values{1, 0})) << "another source is another entry";
}

TEST_F(KernelCache, EveryEntryIsFoundAgain) {
  const auto compilations = [] {
    forget_kernels(default_device());
    const std::int64_t before = simulator::calls("cudnn compilation");
    const nn::Training training;
    for (std::int64_t batch = 2; batch < 34; ++batch) nn::BatchNorm()(ones({batch, 4}));
    return simulator::calls("cudnn compilation") - before;
  };
  EXPECT_GE(compilations(), 32);
  EXPECT_EQ(compilations(), 0);
}

TEST_F(KernelCache, AnotherCardHasItsOwnEntries) {
  EXPECT_EQ(compilations_in_a_start(), both);
  shutdown(default_device());
  {
    const Scoped capability(simulator::settings().capability, 80);
    EXPECT_EQ(compilations_in_a_start(), both);
    shutdown(default_device());
  }
  EXPECT_EQ(compilations_in_a_start(), neither);
}

TEST_F(KernelCache, DamagedEntriesAreCompiledAgainAndReplaced) {
  compilations_in_a_start();
  const std::function<void(const fs::path&)> damages[] = {
      [](const fs::path& entry) { fs::resize_file(entry, 0); },
      [](const fs::path& entry) { fs::resize_file(entry, fs::file_size(entry) - 1); },
      [](const fs::path& entry) {
        std::fstream(entry, std::ios::in | std::ios::out).seekp(-5, std::ios::end) << '\1';
      }};
  for (const auto& damage : damages) {
    std::ranges::for_each(entries(), damage);
    EXPECT_EQ(compilations_in_a_start(), both);
    EXPECT_EQ(compilations_in_a_start(), neither);
  }
}

TEST_F(KernelCache, AnEntryThatTheDriverRefusesIsCompiledAgain) {
  compilations_in_a_start();
  simulator::inject("cudaLibraryLoadData", {.code = 200});
  EXPECT_EQ(compilations_in_a_start(), (Values{1, 0}));
}

TEST_F(KernelCache, AFolderThatCannotBeMadeIsHarmless) {
  std::ofstream(path) << "a file";
  for (int start = 0; start < 2; ++start) EXPECT_EQ(compilations_in_a_start(), both);
}

TEST_F(KernelCache, AnEntryThatCannotBeWrittenLeavesNothingBehind) {
  compilations_in_a_start();
  const std::vector<fs::path> before = entries();
  for (const fs::path& entry : before) {
    fs::remove(entry);
    fs::create_directories(entry / "in the way");
  }
  EXPECT_EQ(compilations_in_a_start(), both);
  EXPECT_EQ(entries().size(), before.size());
}

TEST_F(KernelCache, OnlyItsOwnOldestEntriesMakeWayForNewOnes) {
  const fs::path old = path + "/0123456789abcdef.tare-kernel", other = path + "/weights.bin";
  fs::create_directories(path);
  for (const fs::path& large : {old, other}) {
    std::ofstream(large) << 0;
    fs::resize_file(large, 300 << 20);
    fs::last_write_time(large, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  EXPECT_EQ(compilations_in_a_start(), both);
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(other));
  EXPECT_EQ(compilations_in_a_start(), neither);
}

}  // namespace
}  // namespace tare::test
