// TFRecord files, a shuffle buffer, padded batches, GloVe vectors, an LSTM and a masked loss.
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(ALanguageModel, LearnsFromRecordsAndIgnoresItsPadding) {
  const Folder folder;
  const data::Vocabulary words({"<pad>", "one", "two", "three", "four"});
  for (const char* name : {"/0.tfrecord", "/1.tfrecord"}) {
    data::TfRecordWriter file(folder.path() + name);
    for (int i = 0; i < 24; ++i) file.write({{"tokens", arange(1, 3 + i % 3)}});
    file.close();
  }
  const std::string glove = folder.write("glove.txt", "one 1 0 0\nfive 1 1 1\ntwo 0 1 0\nthree 0 0 1\n");

  const data::Dataset pairs =
      data::tfrecords(folder.path() + "/*.tfrecord").map([](const data::Sample& record) {
        const Tensor tokens = record.inputs["tokens"];
        return data::Sample{slice(tokens, 0, {.stop = -1}), slice(tokens, 0, {.start = 1})};
      });
  const nn::Sequential model{
      nn::Embedding(words.size(), 3, {.weights = data::read_embeddings(glove, words).vectors}),
      nn::LSTM(8, {.return_sequences = true}), nn::Dense(words.size())};
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 0.1}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}});
  trainer.fit(pairs.shuffle().padded_batch(8), {.epochs = 3});

  const nn::Scores tight = trainer.evaluate(pairs.padded_batch(48));
  EXPECT_EQ(tight["accuracy"], 1);
  EXPECT_NEAR(trainer.evaluate(pairs.padded_batch(48, {.length = 10}))["loss"], tight["loss"], 1e-6);
}

}  // namespace
}  // namespace tare::test
