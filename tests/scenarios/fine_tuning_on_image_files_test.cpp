// A folder of images, a split, and a frozen body whose outputs are cached on disk.
#include <filesystem>

#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(FineTuningOnImageFiles, TheFrozenBodyRunsOnce) {
  const Folder folder;
  for (int i = 0; i < 20; ++i) {
    const std::string name = folder.path() + (i % 2 ? "/images/red" : "/images/blue");
    std::filesystem::create_directories(name);
    const Tensor image =
        random_uniform({30 + i, 40, 3}) * tensor({i % 2 ? 255.0 : 60, 60, i % 2 ? 60 : 255.0});
    data::write_image(name + "/" + std::to_string(i) + (i % 3 ? ".jpg" : ".PNG"),
                      image.to(uint8).to(Device::cpu()));
  }
  const nn::Sequential body{nn::Conv2D(8, 3, {.strides = 56, .activation = nn::relu}),
                            nn::GlobalAveragePool()};
  std::atomic<int> decoded = 0;
  const auto load = [&](const data::Sample& file) {
    ++decoded;
    return data::Sample{data::normalize(data::read_image(data::to_text(file.inputs), {.size = 224})),
                        file.targets};
  };

  const auto [train, test] =
      data::class_folders(folder.path() + "/images").files.split(0.2, {.stratify = true});
  const auto cached = [&](const data::Dataset& files, const std::string& name) {
    const data::Dataset images = files.map(load, {.workers = 2, .buffer = 4_MiB});
    return nn::features(body, images, {.batch_size = 2})
        .cache({.path = folder.path() + "/" + name, .key = "v1"});
  };
  const nn::Trainer trainer(nn::Dense(2), nn::Adam({.learning_rate = 0.3}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}});
  trainer.fit(cached(train, "train").shuffle(), {.epochs = 30});
  EXPECT_EQ(trainer.evaluate(cached(test, "test"))["accuracy"], 1);

  decoded = 0;
  EXPECT_EQ(cached(train, "train").size(), 16);
  EXPECT_LE(decoded, 4);  // To see that the shapes and the weights are as they were.
}

}  // namespace
}  // namespace tare::test
