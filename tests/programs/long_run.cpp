// long_run FOLDER REPLICAS: a run with every kind of state, for test_long_run.py to kill. It takes a step for
// each byte on standard input, and once that has ended it runs freely. It prints each step's number.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

int main(int /*argc*/, char** argv) {
  const std::string folder = argv[1];
  set_seed(7);
  const TensorOptions host{float64, Device::cpu()};
  const Tensor x = random_normal({230, 12}, host);
  const Tensor y = argmax(matmul(x, random_normal({12, 4}, host)) + random_normal({230, 4}, host), 1);
  const auto jitter = [](const data::Sample& sample, data::Random& random) {
    return data::Sample{Tensor(sample.inputs) * random.uniform(0.9, 1.1), sample.targets};
  };
  const data::Splits data = data::from_tensors(x, y).split(0.2);

  const nn::Sequential model{nn::Dense(32, {.use_bias = false, .dtype = float64}),
                             nn::BatchNorm({.dtype = float64}), nn::relu, nn::Dropout(0.3),
                             nn::Dense(4, {.dtype = float64})};
  const nn::Trainer trainer(model, nn::AdamW({.learning_rate = 0.03}), nn::cross_entropy,
                            {.metrics = {nn::accuracy},
                             .strategy = distributed::MirroredStrategy({.replicas = std::stoi(argv[2])})});
  const auto pace = [](nn::Fit& fit) {
    std::cin.get();
    std::cout << fit.steps() << '\n' << std::flush;
  };
  const nn::History history =
      trainer.fit(data.train.shuffle().map(jitter, {.workers = 2}).batch(16),
                  {.epochs = 30,
                   .validation_data = data.test.batch(20),
                   .callbacks =
                       {
                           nn::ReduceLROnPlateau({.factor = 0.7, .patience = 2}),
                           nn::EarlyStopping({.patience = 100, .restore_best_weights = true}),
                           nn::CSVLogger(folder + "/log.csv"),
                           nn::TensorBoard(folder + "/runs"),
                           {.on_step_end = pace},
                       },
                   .checkpoints = {.folder = folder + "/checkpoints", .every_steps = 1, .on_signal = true}});
  if (history.ending == nn::Ending::interrupted) return 130;
  nn::save(model, folder + "/best.safetensors");
}
