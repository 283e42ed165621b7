// Several NumPy files are one data set, of which only a batch is ever in the heap.
#include <set>

#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(LargerThanMemory, EveryEpochIsOneShuffleAcrossAllFiles) {
  const Folder folder;
  for (int file = 0; file < 4; ++file) {
    const Tensor ids = arange(file * 500, (file + 1) * 500);
    const std::string stem = folder.path() + "/" + std::to_string(file);
    const Tensor x = broadcast_to(expand_dims(ids, 1), {500, 64}).to(float32);
    data::write_npz(stem + ".npz", {{"x", x}, {"id", ids}});
    data::write_npy(stem + "-x.npy", x);
    data::write_npy(stem + "-id.npy", ids);
  }

  for (const data::Dataset& all : {data::from_npz(folder.path() + "/*.npz", {.targets = {"id"}}),
                                   data::from_npy(folder.path() + "/*-x.npy", folder.path() + "/*-id.npy")}) {
    std::set<int> seen;
    for (const data::Batch& batch : all.shuffle().batch(100)) {
      std::set<int> files;
      for (const int id : Tensor(batch.targets).to_vector<int>()) {
        seen.insert(id);
        files.insert(id / 500);
      }
      EXPECT_EQ(files.size(), 4);
      EXPECT_EQ(values(mean(batch.inputs, 1)), values(batch.targets));
      EXPECT_LT(memory::stats(Device::cpu()).data, 32_KiB);
    }
    EXPECT_EQ(seen.size(), 2000);
  }
}

}  // namespace
}  // namespace tare::test
