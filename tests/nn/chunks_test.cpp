// A recorded step over a large vocabulary never holds all logits.
#include "support/models.h"
#include "support/simulated.h"

namespace tare::test {
namespace {

struct Chunks : testing::Test {
  /// Enough steps for several chunks, with a remainder. A GPU's chunks have more rows.
  std::int64_t steps = default_device().is_cpu() ? 173 : 2053;
  std::int64_t classes = default_device().is_cpu() ? 8192 : 1024;
  std::size_t all_logits = 3 * steps * classes * sizeof(double);
  Tensor ids =
      with_lengths(host_labels({3, steps}, classes), Tensor::from<std::int64_t>({steps, 5, steps - 1}));
  Tensor labels = host_labels({3, steps}, classes);

  struct Outcome {
    Values values;
    std::size_t arena;
  };

  Outcome train(const nn::Loss& loss, Execution execution) const {
    set_seed(1);
    const nn::Embedding words(classes, 2, {.embeddings_initializer = nn::normal(0, 1), .dtype = float64});
    const nn::Sequential model{words, nn::Dense(classes, {.tied_weight = words.weight()})};
    const nn::Trainer trainer(
        model, nn::SGD({.learning_rate = 1}), loss,
        {.metrics = {nn::accuracy, nn::top_k_accuracy(classes / 2)}, .compile = {execution}});
    const nn::Scores scores = trainer.train_on_batch({ids, labels, Tensor::from({1.0, 2.0, 0.5})});
    Outcome outcome{all_weights(model),
                    execution == Execution::eager ? 0 : trainer.recordings().at(0).arena_bytes.count()};
    for (const auto& entry : scores.entries) outcome.values.push_back(entry.second);
    return outcome;
  }
};

TEST_F(Chunks, GiveWhatEagerOpsDo) {
  if (is_simulated()) GTEST_SKIP() << "The next test covers this one, and a simulated GPU is slow.";
  const Outcome recorded = train(nn::cross_entropy, Execution::recorded);
  EXPECT_LT(recorded.arena, all_logits * 3 / 4);
  EXPECT_TRUE(near(recorded.values, train(nn::cross_entropy, Execution::eager).values, 16 * rounding));
}

TEST_F(Chunks, ServeEveryOptionOfTheLoss) {
  const nn::CrossEntropy loss({.label_smoothing = 0.1,
                               .ignore_class = labels[0][0].item<int>(),
                               .class_weight = values(host_normal({classes}) + 5)});
  const Outcome recorded = train(loss, Execution::recorded);
  EXPECT_LT(recorded.arena, all_logits * 3 / 4);
  EXPECT_TRUE(near(recorded.values, train(loss, Execution::eager).values, 16 * rounding));
}

TEST_F(Chunks, ReportABadLabel) {
  labels[2][7].copy_from(Tensor::from<std::int64_t>({classes})[0]);
  EXPECT_ERROR(train(nn::cross_entropy, Execution::recorded), IndexError, "label " + std::to_string(classes),
               "cross_entropy");
}

TEST_F(Chunks, AreNotUsedIfTheGradientNeedsTheWholeLoss) {
  if (is_simulated())
    GTEST_SKIP() << "The decision is the same on every device, and a simulated GPU is slow.";
  const nn::Loss relative = [](const Tensor& logits, const Tensor& target) {
    const Tensor each = cross_entropy(logits, target);
    return each / mean(each).detach();
  };
  const Outcome recorded = train(relative, Execution::recorded);
  EXPECT_GE(recorded.arena, all_logits);
  EXPECT_TRUE(near(recorded.values, train(relative, Execution::eager).values, 16 * rounding));
}

}  // namespace
}  // namespace tare::test
