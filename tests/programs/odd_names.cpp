// odd_names FOLDER NAME...: writes every kind of log, with each name as that of a layer, a score, a
// hyperparameter, its value and a stretch of the trace. test_logs.py and tests/tensorboard read them.
#include <tare/tare.h>

#include <cmath>
#include <fstream>

using namespace tare;

namespace {

struct Chain : nn::Module {
  explicit Chain(const std::string& name) : dense(add(name, nn::Dense(300))) {}
  Tensor forward(const Tensor& x) const override { return mean(dense(x), 1); }
  nn::Dense dense;
};

void run(const std::string& folder, int number, const std::string& name) {
  const std::string stem = folder + "/" + std::to_string(number);
  const Tensor x = random_normal({64, 3}, {.device = Device::cpu()});
  const nn::Metric constant(name,
                            [](const Tensor& y, const Tensor&) { return full(y.shape(), -2, like(y)); });
  const nn::Trainer trainer(Chain(name), nn::SGD({.learning_rate = 0.5 * number}), nn::mse,
                            {.metrics = {constant}});
  const auto extras = [&](nn::Fit& fit, const nn::SummaryWriter& writer) {
    const ProfileScope scope(name);
    writer.histogram("known", Tensor::from({0.F, 1.F, 1.F, 30.F, NAN}), fit.steps());
    writer.image("ramp", reshape(arange(6).to(float32) / 5, {2, 3}), fit.steps());
  };
  const nn::TensorBoard board(folder + "/runs",
                              {.name = std::to_string(number),
                               .hyperparameters = {{"note " + name, name}, {"depth", number}},
                               .update_freq = 3,
                               .histogram_freq = 1,
                               .profile_steps = {{1, 5}},
                               .on_epoch_end = extras});
  trainer.fit(x, sum(x, 1),
              {.epochs = 3,
               .batch_size = 12,
               .validation_split = 0.25,
               .callbacks = {board, nn::CSVLogger(stem + ".csv")}});
  std::ofstream(stem + ".svg") << trainer.plan(data::from_tensors(x, sum(x, 1))).svg();
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 2; i < argc; ++i) run(argv[1], i - 1, argv[i]);
  const nn::SummaryWriter killed(std::string(argv[1]) + "/resumed");
  for (int step = 1; step <= 3; ++step) killed.scalar("loss", 1, step);
  const nn::SummaryWriter resumed(killed.folder());
  resumed.forget_after(1);
  resumed.scalar("loss", 2, 2);
}
