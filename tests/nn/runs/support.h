#pragma once

#include <filesystem>

#include "support/files.h"
#include "support/log.h"
#include "support/replicas.h"

namespace tare::test {

/// A task with dropout, moving statistics and a shuffle. The same seed gives the same task.
struct Task {
  explicit Task(std::uint64_t seed = 0, int replicas = 1, const nn::LearningRate& rate = 0.01)
      : model(seeded_model(seed)),
        optimizer({.learning_rate = rate}),
        trainer(model, optimizer, nn::mse, {.strategy = replicas > 1 ? mirrored(replicas) : nn::Strategy()}) {
  }

  static nn::Sequential seeded_model(std::uint64_t seed) {
    set_seed(seed);
    return {nn::Dense(5, {.use_bias = false, .dtype = float64}), nn::BatchNorm({.dtype = float64}),
            nn::Dropout(0.3), nn::Dense(1, {.dtype = float64})};
  }

  /// 5 batches.
  data::Dataset batches() const { return samples.batch(4); }
  Values weights() const { return all_weights(model); }

  nn::Sequential model;
  nn::Adam optimizer;
  nn::Trainer trainer;
  Tensor x = sin(counting({18, 3}, float64)).to(Device::cpu());
  data::Dataset samples = data::from_tensors(x, reshape(sum(x, 1), {18, 1})).shuffle();
};

/// Simulates the end of the process.
struct Crash : std::exception {};

inline nn::Callback crash_at(std::int64_t step) {
  return {.on_step_end = [step](nn::Fit& fit) {
    if (fit.steps() == step) throw Crash();
  }};
}

inline std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace tare::test
