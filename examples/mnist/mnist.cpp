// Trains a small convolutional network on MNIST, and reports its accuracy on the test set.
#include <fmt/core.h>
#include <tare/tare.h>

#include <chrono>
#include <iostream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "find_data.h"

using namespace tare;

namespace {

struct Options {
  std::string data, checkpoint, log, onnx_file;
  bool download = false;
  std::optional<std::int64_t> epochs, steps, batch, seed, replicas, every;
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  bool json = false;
};

/// Returns the strategy that the options ask for. Under mpirun, each process is one replica.
nn::Strategy strategy_for(const Options& options) {
  nn::Strategy processes = distributed::MultiWorkerMirroredStrategy();
  if (!options.replicas || options.replicas == processes.replicas()) return processes;
  if (processes.replicas() > 1)
    throw ValueError("each process of a job is one replica, so leave out --replicas");
  return distributed::MirroredStrategy({.replicas = cli::as_int(*options.replicas)});
}

int train(const Options& options) {
  cli::require_folder_for(options.onnx_file);
  const nn::Strategy strategy = strategy_for(options);
  std::ostream nowhere(nullptr);
  std::ostream& report = !strategy.is_chief() ? nowhere : options.json ? std::cerr : std::cout;
  if (options.download) {
    if (strategy.is_chief()) download_digits(options.data);
    strategy.run([](const nn::Replica& replica) { replica.barrier(); });
  }
  const DataFolder folder = find_data(options.data);
  const data::Splits mnist = data::mnist(folder.path);
  report << folder.description << '\n'
         << fmt::format(
                "{} training and {} test images, on {} ({}){}\n", mnist.train.samples(), mnist.test.samples(),
                to_string(default_device()), device_info(default_device()).name,
                strategy.replicas() > 1 ? fmt::format(", with {} replicas", strategy.replicas()) : "");

  set_seed(options.seed.value_or(0));
  const std::int64_t batch = options.batch.value_or(128);
  const data::Dataset batches = mnist.train.shuffle().batch(batch);
  const nn::Sequential model{
      nn::Conv2D(32, 3, {.activation = nn::relu}),
      nn::MaxPool2D(2),
      nn::Conv2D(64, 3, {.activation = nn::relu}),
      nn::MaxPool2D(2),
      nn::Flatten(),
      nn::Dropout(0.5),
      nn::Dense(10),
  };
  report << model.summary(join({batch}, Tensor(mnist.train.begin()->inputs).shape())) << std::flush;

  const nn::Trainer trainer(
      model, nn::Adam({.learning_rate = 1e-3}), nn::cross_entropy,
      {.metrics = {nn::accuracy}, .strategy = strategy, .precision = options.precision});
  const nn::Plan plan = trainer.plan(batches, {.validation_data = mnist.test.batch(batch)});
  report << plan << std::flush;
  // The test runs after all training here, so its scores take no memory during training.
  const Bytes predicted =
      std::max(trainer.plan(batches).predicted_bytes, plan.devices[0].validation.value().peak_bytes);
  const std::int64_t epochs_for_steps =
      options.steps ? (*options.steps - 1) / std::max<std::int64_t>(batches.size(), 1) + 1 : 5;
  const auto start = std::chrono::steady_clock::now();
  nn::FitOptions how{.epochs = options.epochs.value_or(epochs_for_steps), .max_steps = options.steps};
  if (!options.checkpoint.empty())
    how.checkpoints = {
        .folder = options.checkpoint, .every_steps = options.every.value_or(100), .on_signal = true};
  if (!options.log.empty()) {
    how.callbacks = {
        nn::TensorBoard(options.log, {.update_freq = 50, .histogram_freq = 1, .profile_steps = {{11, 15}}})};
  }
  const nn::History history = trainer.fit(batches, how);
  if (history.ending == nn::Ending::interrupted) return 130;  // As a shell reports Ctrl-C.
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  double waited = 0, trained = 0;
  for (const nn::Timing& epoch : history.timings) {
    waited += epoch.input_seconds;
    trained += epoch.seconds;
  }
  const double accuracy = trainer.evaluate(mnist.test, {.batch_size = batch})["accuracy"];

  const Bytes peak = memory::stats().peak;
  report << fmt::format("Test accuracy {:.2f}%, after {:.1f} s of training in at most {}\n", 100 * accuracy,
                        seconds.count(), to_string(peak));
  if (!options.onnx_file.empty() && strategy.is_chief()) {
#ifdef TARE_SLIM
    throw ValueError("mnist_slim is built without ONNX; use ./run mnist --export");
#else
    onnx::save(model, batches.begin()->inputs, options.onnx_file);
    report << "Saved the model in " << options.onnx_file << '\n';
#endif
  }
  if (options.json && strategy.is_chief()) {
    cli::print_json({{"test_accuracy", accuracy},
                     {"predicted_bytes", static_cast<std::int64_t>(predicted.count())},
                     {"train_loss", history["loss"].back()},
                     {"replicas", strategy.replicas()},
                     {"seconds", seconds.count()},
                     {"input_wait", waited / trained},
                     {"peak_bytes", static_cast<std::int64_t>(peak.count())},
                     {"device", to_string(default_device())},
                     {"data", folder.path}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("mnist", "Trains a convolutional network on MNIST, and tests it.");
  line.option("--data", options.data, "DIR",
              "The folder with the four files (default: downloaded digits, else Fashion-MNIST)");
  line.flag("--download", options.download, "Fetch the digits first, into DIR or datasets/mnist");
  line.option("--epochs", options.epochs, 1,
              "Passes over the training set (default: 5, or as many as --steps needs)");
  line.option("--steps", options.steps, 1, "Stop after this many batches in all");
  line.option("--batch", options.batch, 1, "Images in a batch (default: 128)");
  line.option("--seed", options.seed, 0, "Seed for the weights, the order and dropout (default: 0)");
  line.option("--replicas", options.replicas, 1,
              "GPUs, or shares of the CPU, that split each batch (default: 1)");
  line.option("--checkpoint", options.checkpoint, "DIR",
              "Keep checkpoints there, also on Ctrl-C, and resume from the latest");
  line.option("--checkpoint-steps", options.every, 1, "Steps between checkpoints (default: 100)");
  line.option("--log", options.log, "DIR", "Log for TensorBoard there, with a profile of steps 11 to 15");
  line.option("--export", options.onnx_file, "FILE.onnx", "Also save the trained model, for any batch size");
  line.precision_option(options.precision);
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return train(options); });
}
