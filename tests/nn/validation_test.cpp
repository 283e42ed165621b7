// Validation data that would give a meaningless score is refused.
#include "support/files.h"
#include "support/models.h"

namespace tare::test {
namespace {

nn::Trainer classifier(std::int64_t classes) {
  return {
      nn::Dense(classes), nn::Adam({.learning_rate = 0.1}), nn::cross_entropy, {.metrics = {nn::accuracy}}};
}

TEST(Validation, ATailOfOtherClassesNeedsASeededSplit) {
  const Tensor labels = floor(arange(500) / 100).to(int64), x = one_hot(labels, 5);
  for (const Tensor& targets : {labels, x}) {
    EXPECT_ERROR(classifier(5).fit(x, targets, {.validation_split = 0.2}), ValueError, "sorted by class",
                 "validation_seed");
    const nn::FitOptions seeded{.epochs = 5, .validation_split = 0.2, .validation_seed = 1};
    EXPECT_EQ(classifier(5).fit(x, targets, seeded)["val_accuracy"].back(), 1);
  }
  EXPECT_ERROR(classifier(5).fit(x, labels, {.validation_seed = 1}), ValueError, "no validation_split");
}

TEST(Validation, TheTailIsCheckedWhateverTheLossIsCalled) {
  const Tensor labels = floor(arange(500) / 100).to(int64), x = one_hot(labels, 5);
  const nn::Loss mine("mine", [](const Tensor& logits, const Tensor& y) { return cross_entropy(logits, y); });
  EXPECT_ERROR(nn::Trainer(nn::Dense(5), nn::SGD(), mine).fit(x, labels, {.validation_split = 0.2}),
               ValueError, "sorted by class");
}

TEST(Validation, TheTailStaysTheDefault) {
  const Tensor time = reshape(arange(10).to(float32), {10, 1});
  const nn::Trainer trainer(nn::Dense(1, {.kernel_initializer = nn::constant(0)}),
                            nn::SGD({.learning_rate = 0}), nn::mae);
  EXPECT_EQ(trainer.fit(time, time, {.validation_split = 0.2})["val_loss"], Values{8.5});

  Tensor labels = remainder(arange(100), 2);
  slice(labels, 0, {10, 70}).fill(0);
  slice(labels, 0, {20, 30}).fill(2);  // A rare class may well miss the tail.
  EXPECT_EQ(classifier(3).fit(one_hot(labels, 3), labels, {.validation_split = 0.2}).epochs.size(), 1);
}

TEST(Validation, TablesMustNumberTheirLabelsAlike) {
  const Folder folder;
  const std::string first = folder.write("a.csv", "x,pet\n1,bird\n2,cat\n3,dog\n"),
                    second = folder.write("b.csv", "x,pet\n1,bird\n3,dog\n");
  data::CsvOptions options{.targets = {"pet"}, .packed = true};
  const data::Dataset train = data::csv(first, options), other = data::csv(second, options);
  const nn::Trainer trainer = classifier(3);
  EXPECT_ERROR(trainer.fit(train, {.validation_data = other.cache()}), ValueError, "'dog' is 2", "but 1",
               "`like`");
  EXPECT_ERROR(data::concatenate({train, other}), ValueError, "`like`");
  options.like = data::describe_csv(first);
  EXPECT_EQ(trainer.fit(train, {.validation_data = data::csv(second, options)})["val_loss"].size(), 1);
  EXPECT_ERROR(trainer.evaluate(other), ValueError, "`like`");
}

TEST(Validation, FoldersMustNumberTheirClassesAlike) {
  const Folder folder;
  for (const char* name : {"a/cat/1.png", "a/dog/1.png", "b/dog/1.png"}) folder.write(name, "");
  const auto [train, classes] = data::class_folders(folder.path() + "/a");
  EXPECT_ERROR(data::concatenate({train, data::class_folders(folder.path() + "/b").files}), ValueError,
               "`like`");
  const data::Dataset test = data::class_folders(folder.path() + "/b", {.like = classes}).files;
  EXPECT_EQ(values(Tensor(test.begin()->targets)), Values{1});
}

}  // namespace
}  // namespace tare::test
