// Runs a random hyperparameter search over small Conv1D classifiers. Several trials train at once, within one
// memory budget. Every trial's memory is planned up front, and a trial waits to start until that much of the
// budget is free.
#include <fmt/core.h>
#include <tare/tare.h>

#include <cmath>
#include <condition_variable>
#include <filesystem>
#include <iostream>
#include <list>
#include <numbers>
#include <thread>

#include "cli/command_line.h"
#include "cli/json_line.h"

using namespace tare;

namespace {

struct Options {
  std::string inputs, labels, log = "runs", budget = "32MiB";
  std::optional<std::int64_t> trials, parallel, epochs, seed;
  bool json = false;
};

/// Generates noisy sine, square, sawtooth and triangle waves, labelled by their shape.
data::Dataset waves() {
  constexpr std::int64_t count = 2000, length = 128;
  data::Random random(0);
  std::vector<float> samples;
  std::vector<std::int64_t> labels;
  while (std::ssize(labels) < count) {
    const double period = random.uniform(16, 48), start = random.uniform();
    const std::int64_t label = labels.emplace_back(random.integer(0, 4));
    for (int t = 0; t < length; ++t) {
      const double phase = std::fmod(start + t / period, 1);
      const std::array shapes = {std::sin(2 * std::numbers::pi * phase), phase < 0.5 ? 1.0 : -1.0,
                                 2 * phase - 1, 4 * std::abs(phase - 0.5) - 1};
      samples.push_back(static_cast<float>(shapes.at(label) + random.normal(0, 0.2)));
    }
  }
  return data::from_tensors(Tensor::from(samples, {count, length, 1}), Tensor::from(labels));
}

struct Trial {
  std::string name;
  nn::Trainer trainer;
  data::Dataset batches;
  nn::Hyperparameters choices;
  Bytes required;
};

/// Samples a trial's hyperparameters and plans its memory. The model is not allocated until it trains.
Trial draw_trial(std::int64_t number, data::Random& random, const data::Splits& data, std::int64_t classes,
                 const memory::Budget& all) {
  const auto pick = [&]<class T>(std::initializer_list<T> values) {
    return values.begin()[random.integer(0, std::ssize(values))];
  };
  const int filters = pick({8, 16, 32, 64}), taps = pick({3, 5, 9}), batch = pick({16, 32, 64});
  const char* activation = pick({"relu", "linear", "softmax"});
  const double dropout = pick({0.0, 0.2, 0.5}), rate = std::pow(10, random.uniform(-3, 0));

  const nn::Sequential model{nn::Conv1D(filters, taps, {.activation = activation}),
                             nn::MaxPool1D(4),
                             nn::Flatten(),
                             nn::Dense(64, {.activation = activation}),
                             nn::Dropout(dropout),
                             nn::Dense(classes)};
  const memory::Budget own(all.stats().limit.value(), all);
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = rate, .momentum = 0.9}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}, .memory = {.budget = own}});
  const data::Dataset batches = data.train.shuffle().batch(batch);
  const nn::Plan plan = trainer.plan(batches, {.validation_data = data.test.batch(64)});
  // A trial that does not fit keeps the whole budget, and fit() will explain why it fails.
  if (plan.fits) own.set_limit(plan.required_bytes);
  return {fmt::format("trial-{:02}", number),
          trainer,
          batches,
          {{"filters", filters}, {"taps", taps}, {"activation", activation}, {"dropout", dropout}},
          own.stats().limit.value()};
}

/// Hands out the trials in order, each as soon as enough of the budget is free.
class Queue {
 public:
  Queue(std::list<Trial> trials, Bytes budget) : trials_(std::move(trials)), free_(budget) {}

  std::optional<Trial> take() {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return trials_.empty() || trials_.front().required <= free_; });
    if (trials_.empty()) return std::nullopt;
    std::optional trial = std::move(trials_.front());
    trials_.pop_front();
    free_ = free_ - trial->required;
    most_running_ = std::max(most_running_, ++running_);
    return trial;
  }

  /// Destroys the trial, which frees its memory, and returns its share of the budget.
  void retire(std::optional<Trial>& trial) {
    const Bytes freed = std::exchange(trial, std::nullopt)->required;
    const std::lock_guard lock(mutex_);
    free_ = free_ + freed;
    --running_;
    room_.notify_all();
  }

  std::int64_t most_running() const { return most_running_; }

 private:
  std::mutex mutex_;
  std::condition_variable room_;
  std::list<Trial> trials_;
  Bytes free_;
  std::int64_t running_ = 0, most_running_ = 0;
};

/// Creates a new numbered folder, to keep this search's logs apart from those of earlier searches.
std::string new_folder_in(const std::string& parent) {
  for (int number = 1;; ++number) {
    std::string folder = fmt::format("{}/search-{}", parent, number);
    if (std::filesystem::create_directories(folder)) return folder;
  }
}

/// Trains one trial, and returns false if it failed. The failure is recorded in the trial's log, and the
/// search continues.
bool train(const Trial& trial, const data::Dataset& validation, const Options& options) {
  try {
    const nn::History history = trial.trainer.fit(
        trial.batches, {.epochs = options.epochs.value_or(10),
                        .validation_data = validation,
                        .callbacks = {nn::TensorBoard(options.log, {trial.name, trial.choices}),
                                      nn::EarlyStopping({.patience = 3})}});
    fmt::print(stderr, "{}: accuracy {:.3f}\n", trial.name, std::ranges::max(history["val_accuracy"]));
    return true;
  } catch (const Error& error) {
    fmt::print(stderr, "{}: {}\n", trial.name, error.what());
    return false;
  }
}

int search(Options options) {
  if (options.inputs.empty() != options.labels.empty()) throw ValueError("give both --inputs and --labels");
  const memory::Limit limit = memory::parse_limit(options.budget);
  if (!std::holds_alternative<Bytes>(limit)) throw ValueError("give --budget as a size, such as 2GiB");
  const memory::Budget budget(std::get<Bytes>(limit));

  const data::Dataset samples =
      options.inputs.empty() ? waves() : data::from_npy(options.inputs, options.labels);
  std::int64_t classes = 0;
  for (const data::Batch& batch : samples.batch(1024))
    classes = std::max(classes, max(Tensor(batch.targets)).item<std::int64_t>() + 1);
  const data::Splits data = samples.split(0.2);

  // Create all trials on this thread, so that the seed determines their weights and data order.
  set_seed(options.seed.value_or(0));
  data::Random random(options.seed.value_or(0));
  std::list<Trial> trials;
  for (std::int64_t number = 1; number <= options.trials.value_or(12); ++number)
    trials.push_back(draw_trial(number, random, data, classes, budget));

  const int workers = cli::as_int(std::min(options.parallel.value_or(thread_count()), std::ssize(trials)));
  set_thread_count(std::max(thread_count() / workers, 1));
  set_verbosity(std::min(verbosity(), LogLevel::warning));
  options.log = new_folder_in(options.log);
  Queue queue(std::move(trials), std::get<Bytes>(limit));
  std::atomic<std::int64_t> failed = 0;
  std::vector<std::jthread> threads;
  while (std::ssize(threads) < workers) {
    threads.emplace_back([&] {
      for (std::optional<Trial> trial; (trial = queue.take()); queue.retire(trial))
        failed += train(*trial, data.test.batch(64), options) ? 0 : 1;
    });
  }
  threads.clear();

  const nn::Runs runs = nn::read_runs(options.log, {.sort_by = "val_accuracy"});
  (options.json ? std::cerr : std::cout)
      << runs
      << fmt::format("Up to {} trials ran at once, and used at most {} of the {} budget\n",
                     queue.most_running(), to_string(budget.stats().peak), to_string(std::get<Bytes>(limit)));
  if (failed == options.trials.value_or(12)) return 1;
  if (options.json) {
    cli::print_json({{"best", runs.records.at(0).name},
                     {"val_accuracy", runs.best(runs.records[0])},
                     {"failed", failed.load()},
                     {"at_once", queue.most_running()},
                     {"peak_bytes", static_cast<std::int64_t>(budget.stats().peak.count())}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("search",
                        "Runs a random search for a sequence classifier, several trials at a time.");
  line.option("--inputs", options.inputs, "FILE",
              "An NPY file of float32 [samples, time, channels] (default: generated waves)");
  line.option("--labels", options.labels, "FILE", "An NPY file of class labels, as integers from 0");
  line.option("--trials", options.trials, 1, "Models to try (default: 12)");
  line.option("--parallel", options.parallel, 1,
              "Maximum number of concurrent trials (default: one per core)");
  line.option("--budget", options.budget, "SIZE", "Memory shared by all running trials (default: 32MiB)");
  line.option("--epochs", options.epochs, 1, "Maximum number of epochs in a trial (default: 10)");
  line.option("--seed", options.seed, 0, "Seeds the hyperparameters, weights and shuffling (default: 0)");
  line.option("--log", options.log, "DIR",
              "Where to write logs for TensorBoard and `tare runs` (default: runs)");
  line.runtime_options();
  line.flag("--json", options.json, "Print the result as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return search(options); });
}
