// Models with activations chosen by name, of which one diverges.
#include "support/files.h"
#include "support/models.h"

namespace tare::test {
namespace {

TEST(ASearchLoop, GoesOnPastARunThatDivergesAndComparesThemAll) {
  const Folder folder;
  const Tensor x = host_normal({64, 12, 1}, float32), y = (sum(reshape(x, {64, 12}), 1) > 0).to(int64);
  std::vector<std::string> errors;
  std::map<std::string, double> best;
  for (const auto& [activation, rate] : {std::pair{"relu", 0.1}, {"linear", 1e30}, {"softmax", 0.01}}) {
    const nn::Sequential model{nn::Conv1D(4, 3, {.activation = activation}), nn::MaxPool1D(),  nn::Flatten(),
                               nn::Dense(8, {.activation = activation}),     nn::Dropout(0.1), nn::Dense(2)};
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = rate}), nn::cross_entropy);
    try {
      const nn::FitOptions options{
          .epochs = 3, .validation_split = 0.5, .callbacks = {nn::TensorBoard(folder.path(), {activation})}};
      best[activation] = std::ranges::min(trainer.fit(x, y, options)["val_loss"]);
    } catch (const NonFiniteError& error) {
      errors.emplace_back(error.what());
    }
  }
  // After one step the weights are about 1e29, so the second layer with weights overflows.
  ASSERT_EQ(errors.size(), 1);
  EXPECT_TRUE(contains(errors[0], {"step 2", "3 (Dense)"}));

  const nn::Runs runs = nn::read_runs(folder.path());
  ASSERT_EQ(runs.records.size(), 3);
  EXPECT_EQ(runs.best(runs.records[0]), std::min(best["relu"], best["softmax"]));
  const nn::RunRecord& failed = runs.records[2];
  EXPECT_EQ(failed.status, "failed");
  EXPECT_EQ(failed.hyperparameters.at("model"),
            "Sequential(Conv1D(4, [3], linear), MaxPool1D(2), Flatten, Dense(8, linear), Dropout(0.1), "
            "Dense(2, linear))");
  const nn::Hyperparameters expected = {
      {"optimizer", "SGD"}, {"learning_rate", 1e30},       {"batch_size", 32},
      {"seed", 0},          {"parameters", 16 + 168 + 18}, {"devices", to_string(default_device())}};
  for (const auto& [name, value] : expected) EXPECT_EQ(failed.hyperparameters.at(name), value) << name;
  EXPECT_TRUE(
      failed.hyperparameters.contains(default_device().is_cpu() ? "version/oneDNN" : "version/cuDNN"));
  EXPECT_TRUE(contains(to_string(runs), {"learning_rate", "Dense(8, softmax)", errors[0]}));
}

}  // namespace
}  // namespace tare::test
