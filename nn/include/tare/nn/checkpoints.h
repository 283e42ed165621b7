// Checkpoints: all that training needs to go on as if it had never stopped. fit() keeps them in a folder, and
// resumes from the latest by itself:
//
//   trainer.fit(train, {.epochs = 90, .checkpoints = {.folder = "checkpoints", .every_steps = 1000}});
//
// In a loop of your own:
//
//   nn::save_checkpoint(model, {adam}, "last.safetensors", {.numbers = {{"epoch", epoch}}});
//   epoch = nn::load_checkpoint(model, {adam}, "last.safetensors").numbers.at("epoch");
//
// A checkpoint is also a weights file, for nn::load(). See docs/guide/long-runs.md.
#pragma once

#include <tare/nn/optimizers.h>

#include <chrono>
#include <map>

namespace tare::nn {

/// Whatever else a checkpoint should keep. Names must be UTF-8.
struct Notes {
  std::map<std::string, double> numbers = {};
  std::map<std::string, std::string> texts = {};
  std::map<std::string, Tensor> tensors = {};  ///< They come back on the host.
};

/// Besides these, fit() saves whenever it returns.
struct CheckpointOptions {
  std::string folder = {};  ///< For one Trainer. If empty, there are no checkpoints.
  std::int64_t every_epochs = 1;
  std::optional<std::int64_t> every_steps = {};
  std::optional<std::chrono::duration<double>> every = {};  ///< As in std::chrono::minutes(10).
  std::int64_t keep = 3;  ///< Older ones are removed, except those that ended the first eight calls.
  /// At SIGINT or SIGTERM, fit() finishes its step, saves and returns. A second signal acts as usual.
  bool on_signal = false;
};

/// Weights, optimizers and the stream that set_seed() restarts. It replaces the file at once or not at all.
TARE_API void save_checkpoint(const Module& model, const std::vector<Optimizer>& optimizers,
                              const std::string& path, const Notes& notes = {});

/// After any failure nothing has changed: a damaged or newer file is a FileError, and one of another model or
/// optimizer a ValueError. The learning rate is restored, unless the optimizer was made with another one than
/// the saved optimizer was.
TARE_API Notes load_checkpoint(const Module& model, const std::vector<Optimizer>& optimizers,
                               const std::string& path);

/// The path of the one that fit() would resume from, if any.
TARE_API std::optional<std::string> latest_checkpoint(const std::string& folder);

}  // namespace tare::nn
