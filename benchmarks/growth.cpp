// Times each job at a usual size and at ten times that, to show whether its cost grows in proportion.
#include <fmt/core.h>
#include <tare/tare.h>

#include <fstream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"
#include "scratch.h"

using namespace tare;

namespace {

constexpr std::int64_t width = 32;

struct Deep : nn::Module {
  explicit Deep(std::int64_t blocks) {
    for (std::int64_t i = 0; i < 2 * blocks; ++i)
      layers.push_back(add(std::to_string(i), nn::Dense(width, {.kernel_initializer = nn::constant(1e-4)})));
  }
  Tensor forward(const Tensor& input) const override {
    Tensor x = input;
    for (std::size_t i = 0; i < layers.size(); i += 2) x = x + layers[i + 1](tanh(layers[i](x)));
    return x;
  }
  std::vector<nn::Dense> layers;
};

struct Unrolled : nn::Module {
  nn::Dense cell =
      add("cell", nn::Dense(width, {.activation = nn::tanh, .kernel_initializer = nn::constant(0.01)}));
  Tensor forward(const Tensor& x) const override {
    Tensor state = select(x, 1, 0);
    for (std::int64_t t = 1; t < x.shape()[1]; ++t) state = cell(state + select(x, 1, t));
    return state;
  }
};

data::Batch rows(std::int64_t count) { return {ones({count, width}), ones({count, width})}; }

double first_step(std::int64_t blocks) {
  const nn::Trainer trainer(Deep(blocks), nn::Adam(), nn::mse);
  return seconds_of([&] { trainer.train_on_batch(rows(8)); });
}

double first_step_to_fit(std::int64_t blocks) {
  const data::Batch batch = rows(512);
  const std::size_t whole =
      nn::Trainer(Deep(blocks), nn::Adam(), nn::mse).plan(batch).predicted_bytes.count();
  const nn::Trainer trainer(Deep(blocks), nn::Adam(), nn::mse, {.memory = {.budget = Bytes(whole / 10 * 7)}});
  return seconds_of([&] { trainer.train_on_batch(batch); });
}

/// Of `action`, on a model that has taken a step and on the path of its checkpoint.
auto once_trained(void (*action)(const nn::Trainer&, const Deep&, const std::string&)) {
  return [action](std::int64_t blocks) {
    const Scratch scratch;
    const Deep model(blocks);
    const nn::Trainer trainer(model, nn::Adam(), nn::mse);
    trainer.train_on_batch(rows(8));
    trainer.save_checkpoint(scratch / "checkpoint");
    return seconds_of([&] { action(trainer, model, scratch / "checkpoint"); });
  };
}

double first_unrolled_step(std::int64_t length) {
  const nn::Trainer trainer(Unrolled(), nn::Adam(), nn::mse);
  return seconds_of([&] { trainer.train_on_batch({ones({8, length, width}), ones({8, width})}); });
}

double eager_loop(std::int64_t length) {
  const Tensor x = ones({8, length, width});
  x.set_requires_grad(true);
  return seconds_of([&] { sum(Unrolled()(x)).backward(); });
}

double predict_from_short_to_long(std::int64_t sequences) {
  const data::Dataset sorted = data::from_function(sequences, [=](std::int64_t i, data::Random&) {
    return data::Sample{ones({1 + i * 250 / sequences, 4})};
  });
  return seconds_of([&] { nn::predict(nn::Dense(4), sorted.padded_batch(8)); });
}

/// Of one shuffled epoch over copies of the file that `write` makes.
auto epoch_of_files(void (*write)(const std::string& path),
                    data::Dataset (*open)(const std::string& pattern)) {
  return [=](std::int64_t files) {
    const Scratch scratch;
    write(scratch / "0");
    for (std::int64_t i = 1; i < files; ++i)
      std::filesystem::copy_file(scratch / "0", scratch / std::to_string(i));
    return seconds_of([&] {
      for (const data::Batch& batch : open(scratch / "*").shuffle().batch(32)) std::ignore = batch;
    });
  };
}

struct Job {
  std::string name, unit;
  std::int64_t size;
  std::function<double(std::int64_t size)> seconds;
};

std::vector<Job> jobs() {
  using Trainer = const nn::Trainer&;
  using Path = const std::string&;
  return {{"first-step", "blocks", 100, first_step},
          {"fitting", "blocks", 40, first_step_to_fit},
          {"save", "blocks", 100,
           once_trained([](Trainer, const Deep& model, Path path) { nn::save(model, path + "2"); })},
          {"load", "blocks", 100,
           once_trained([](Trainer, const Deep& model, Path path) { nn::load(model, path); })},
          {"save-checkpoint", "blocks", 100,
           once_trained([](Trainer trainer, const Deep&, Path path) { trainer.save_checkpoint(path); })},
          {"load-checkpoint", "blocks", 100,
           once_trained([](Trainer trainer, const Deep&, Path path) { trainer.load_checkpoint(path); })},
          {"predict", "blocks", 100,
           once_trained([](Trainer trainer, const Deep&, Path) { trainer.predict(rows(8).inputs); })},
          {"unrolled-step", "time steps", 500, first_unrolled_step},
          {"eager-loop", "time steps", 1000, eager_loop},
          {"sorted-predict", "sequences", 2000, predict_from_short_to_long},
          {"npy-files", "files", 10000,
           epoch_of_files([](Path path) { data::write_npy(path, ones({4, width})); },
                          [](Path pattern) { return data::from_npy(pattern); })},
          {"csv-files", "files", 1000,
           epoch_of_files([](Path path) { std::ofstream(path) << "a,b\n1,2\n3,4\n"; },
                          [](Path pattern) { return data::csv(pattern); })}};
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> chosen, names;
  std::optional<std::int64_t> percent = 100, rounds = 5;
  bool json = false;
  for (const Job& job : jobs()) names.push_back(job.name);
  cli::CommandLine line("growth", "Times jobs at their usual size and at ten times that, in turn.");
  line.positional("jobs", chosen, names, "Default: all");
  line.option("--percent", percent, 1, "Of the usual sizes (default: 100)");
  line.option("--rounds", rounds, 1, "Default: 5");
  line.runtime_options();
  line.flag("--json", json, "Print one line of JSON for each job");
  return line.run(argc, argv, [&] {
    set_verbosity(LogLevel::warning);
    for (const Job& job : jobs()) {
      if (!chosen.empty() && std::ranges::count(chosen, job.name) == 0) continue;
      const std::int64_t size = std::max<std::int64_t>(job.size * *percent / 100, 1);
      std::vector<double> small, large;
      for (std::int64_t round = 0; round < *rounds; ++round) {
        small.push_back(1000 * job.seconds(size));
        large.push_back(1000 * job.seconds(10 * size));
      }
      if (json) {
        cli::print_json(
            {{"name", job.name}, {"size", size}, {"ms", median(small)}, {"tenfold_ms", median(large)}});
      } else {
        fmt::print("{:<16}{:>6} {:<11}{:>8.1f} ms; ten times as many {:>8.1f} ms: {:.1f}x\n", job.name, size,
                   job.unit, median(small), median(large), median(large) / median(small));
      }
    }
    return 0;
  });
}
