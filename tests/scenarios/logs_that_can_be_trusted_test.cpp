// An epoch is one step on one image, and the profiler is on. tests/tensorboard reads logs with TensorBoard
// itself.
#include <filesystem>

#include "support/files.h"
#include "support/models.h"

namespace tare::test {
namespace {

class LogsThatCanBeTrusted : public testing::Test {
 protected:
  /// Returns the event file.
  std::string log_of(nn::TensorBoardOptions options) const {
    options.name = "run";
    const nn::Trainer trainer(nn::Sequential{nn::Conv2D(16, 3), nn::GlobalAveragePool(), nn::Dense(2)},
                              nn::Adam(), nn::cross_entropy, {.metrics = {nn::accuracy}});
    const data::Dataset image = data::from_tensors(host_normal({1, 16, 16, 3}, float32), host_labels({1}, 2));
    trainer.fit(
        image,
        {.epochs = 6, .validation_data = image, .callbacks = {nn::TensorBoard(folder.path(), options)}});
    for (const auto& entry : std::filesystem::directory_iterator(folder.path() + "/run")) {
      const std::string name = entry.path().filename();
      if (name.starts_with("events.out.tfevents.")) return folder.read("run/" + name);
    }
    return "";
  }

  /// A tag is stored as field 1, with its length.
  static int points(const std::string& log, const std::string& tag) {
    const std::string field = std::string{'\n', static_cast<char>(tag.size())} + tag;
    int count = 0;
    for (std::size_t at = log.find(field); at != std::string::npos; at = log.find(field, at + 1)) ++count;
    return count;
  }

  Folder folder;
};

TEST_F(LogsThatCanBeTrusted, EveryMetricIsThereWhileProfiling) {
  const std::string log = log_of({.profile_steps = {{1, 100}}});
  for (const char* tag : {"loss", "accuracy", "val_loss", "val_accuracy"})
    EXPECT_EQ(points(log, tag), 6) << tag;
  EXPECT_TRUE(contains(folder.read("run/profile.txt"), {"0 (Conv2D)"}));
  EXPECT_EQ(points(log, "step/loss") + points(log, "0.weight"), 0);
  EXPECT_LT(log.size(), 5000);
}

TEST_F(LogsThatCanBeTrusted, IntervalsAreObeyed) {
  const std::string log = log_of({.update_freq = 2, .histogram_freq = 3});
  EXPECT_EQ(points(log, "step/loss"), 3);
  EXPECT_EQ(points(log, "0.weight"), 2);
}

}  // namespace
}  // namespace tare::test
