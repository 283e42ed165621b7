// An attention seq2seq streams its text, and builds its vocabulary on the way in.
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

struct Copier : nn::Module {
  explicit Copier(std::int64_t words) : words(words) {}
  Fields forward(const Fields& in) const override {
    const Tensor read = decoder(embedding(in["so_far"]));
    return logits(concat({read, attention(read, encoder(embedding(in["source"])))}, -1));
  }

  std::int64_t words;
  nn::Embedding embedding = add("embedding", nn::Embedding(words, 8));
  nn::GRU encoder = add("encoder", nn::GRU(4, {.bidirectional = true, .return_sequences = true}));
  nn::GRU decoder = add("decoder", nn::GRU(8, {.return_sequences = true}));
  nn::Attention attention = add("attention", nn::Attention());
  nn::Dense logits = add("logits", nn::Dense(words));
};

TEST(StreamedText, TakesNoMoreMemoryThanItsBuffers) {
  const Folder folder;
  std::string text;
  for (int i = 0; i < 3000; ++i) text += i % 2 ? "the cat sat\n" : "a dog ran to the cat\n";
  const data::Dataset lines = data::text_lines(folder.write("text.gz", gzipped(text)));

  const data::Vocabulary words = data::build_vocabulary(lines);
  std::size_t most = 0;
  const auto pair_of = [&](const data::Sample& line) {
    most = std::max(most, memory::stats(Device::cpu()).data.count());
    const Tensor ids = data::encode(data::to_text(line.inputs), words, {.start = 0});
    const Tensor rest = slice(ids, 0, {.start = 1});
    return data::Sample{{{"source", rest}, {"so_far", slice(ids, 0, {.stop = -1})}}, rest};
  };
  const auto batches = lines.shuffle({.buffer = 64_KiB}).map(pair_of).bucket_by_length({4, 8}, 16);
  const nn::Trainer trainer(Copier(words.size()), nn::Adam({.learning_rate = 0.05}), nn::cross_entropy);
  const nn::History history = trainer.fit(batches.take(16), {.epochs = 2});

  EXPECT_EQ(words.size(), 9);
  EXPECT_LT(history["loss"].back(), history["loss"].front() / 2);
  EXPECT_LT(Bytes(most), 128_KiB);  // All lines would take 750 KiB.
}

}  // namespace
}  // namespace tare::test
