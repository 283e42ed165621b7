// A CSV lists WAV files of any rate and length, and their labels.
#include <numbers>

#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(AudioFiles, AreDecodedInParallelAndFedToAConvolution) {
  const Folder folder;
  std::string list = "file,label\n";
  for (int i = 0; i < 12; ++i) {
    const std::int64_t rate = std::array{8000, 16'000, 44'100}[i % 3];
    const Tensor seconds = counting({rate * (8 + i / 2) / 10, 1}) / rate;
    const std::string name = std::to_string(i) + ".wav";
    data::write_wav(folder.path() + "/" + name,
                    {sin(seconds * 2 * std::numbers::pi * (i % 2 ? 200 : 2000)) / 2, rate});
    list += name + (i % 2 ? ",low\n" : ",high\n");
  }

  const auto load = [&](const data::Sample& row) {
    const std::string path = folder.path() + "/" + data::to_text(row.inputs);
    return data::Sample{data::read_audio(path, {.rate = 16'000, .channels = 1, .frames = 16'000}).samples,
                        row.targets};
  };
  const data::Dataset clips =
      data::csv(folder.write("list.csv", list), {.targets = {"label"}, .text = {"file"}})
          .shuffle()
          .map(load, {.workers = data::every_core});
  const nn::Trainer trainer(nn::Sequential{nn::Conv1D(4, 8, {.strides = 50, .activation = nn::relu}),
                                           nn::GlobalAveragePool(), nn::Dense(2)},
                            nn::Adam({.learning_rate = 0.1}), nn::cross_entropy, {.metrics = {nn::accuracy}});
  trainer.fit(clips.batch(4).prefetch(), {.epochs = 8});
  EXPECT_EQ(trainer.evaluate(clips)["accuracy"], 1);
}

}  // namespace
}  // namespace tare::test
