// A program of its own, so that the `threads` preset has little to build under ThreadSanitizer.
#include <future>
#include <latch>

#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

struct Captioned : nn::Module {
  nn::Sequential eye = add("eye", nn::Sequential{nn::Conv2D(4, 3), nn::BatchNorm(), nn::relu});
  nn::Sequential reader =
      add("reader", nn::Sequential{nn::Embedding(9, 4, {.mask_zero = true}), nn::Dropout(0.5),
                                   nn::GRU(4, {.bidirectional = true, .return_sequences = true})});
  nn::MultiHeadAttention attention = add("attention", nn::MultiHeadAttention(2, 3));

  Fields forward(const Fields& inputs) const override {
    const Tensor words = reader(inputs["words"]);
    return sum(attention(reshape(eye(inputs["image"]), {-1, 9, 4}), words), 1);
  }
};

/// Rows have 1 to 5 words.
Fields samples(std::int64_t count) {
  std::vector<std::int64_t> words;
  for (std::int64_t i = 0; i < count * 5; ++i) words.push_back(i % 5 <= i / 5 % 5 ? 1 + i % 8 : 0);
  return {{"image", random_normal({count, 5, 5, 2}, {.device = Device::cpu()})},
          {"words", Tensor::from(words, {count, 5})}};
}

constexpr std::array<std::int64_t, 8> batch_sizes = {1, 2, 3, 4, 4, 6, 12, 12};

struct Threads : testing::Test {
  Threads() {
    const Folder folder;
    const Captioned trained;
    const nn::Training training;
    trained(samples(8).to(default_device()));
    nn::save(trained, folder.path() + "/model");
    nn::load(model, folder.path() + "/model");
  }

  Values predict(const Fields& inputs, std::int64_t batch_size) const {
    return values(nn::predict(model, inputs, {.batch_size = batch_size}));
  }

  /// Runs one thread for each batch size, all started at once.
  std::vector<Values> predict_together(const Fields& inputs) const {
    std::latch start(batch_sizes.size());
    std::vector<std::future<Values>> threads;
    for (const std::int64_t size : batch_sizes) {
      threads.push_back(std::async(std::launch::async, [&, size] {
        start.arrive_and_wait();
        return predict(inputs, size);
      }));
    }
    std::vector<Values> results;
    for (auto& thread : threads) results.push_back(thread.get());
    return results;
  }

  Captioned model;
};

TEST_F(Threads, GetTheResultsOfOneThread) {
  const Fields inputs = samples(25);
  // Run the threads concurrently first, so that they also race to prepare the kernels.
  const std::vector<Values> results = predict_together(inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i], predict(inputs, batch_sizes[i])) << "batches of " << batch_sizes[i];
    EXPECT_TRUE(near(results[i], results[0], 1e-4)) << "batches of " << batch_sizes[i];
  }
}

TEST_F(Threads, NeedMemoryForOneBatchEachHoweverManySamplesThereAre) {
  const Fields few = samples(12);
  const Fields many = samples(120);
  const Bytes idle = memory::stats().live;
  const auto growth_in = [&](const auto& work) {
    memory::reset_peak();
    work();
    return memory::stats().peak - idle;
  };
  Bytes all_at_their_peaks;
  for (const std::int64_t size : batch_sizes)
    all_at_their_peaks = all_at_their_peaks + growth_in([&] { predict(few, size); });
  EXPECT_EQ(growth_in([&] { predict(many, 12); }), growth_in([&] { predict(few, 12); }));
  EXPECT_LE(growth_in([&] { predict_together(many); }), all_at_their_peaks);
  EXPECT_EQ(memory::stats().live, idle);
}

}  // namespace
}  // namespace tare::test
