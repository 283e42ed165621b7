// A model that is mostly weights.
#pragma once

#include "support/files.h"
#include "support/memory.h"

namespace tare::test {

inline constexpr std::int64_t heavy_width = 136, heavy_layers = 6;  // Each weight spans several pieces.
inline constexpr Bytes heavy_layer_bytes(heavy_width* heavy_width * sizeof(float));

struct Heavy {
  explicit Heavy(const nn::MemoryOptions& memory = {}, const nn::Optimizer& optimizer = nn::Adam(),
                 nn::TrainerOptions options = {})
      : optimizer(optimizer),
        trainer(model, optimizer, nn::cross_entropy, (options.memory = memory, options.seed = 1, options)) {}

  static nn::Sequential layers() {
    nn::Sequential all;
    for (int i = 0; i < heavy_layers; ++i) all.add(nn::Dense(heavy_width, {.activation = nn::tanh}));
    return all.add(nn::Dense(3));
  }

  /// Returns the weights after an epoch of three steps. The last step has a short batch.
  Values trained(const nn::FitOptions& options = {}) const {
    trainer.fit(batches, options);
    return all_weights(model);
  }
  nn::Fitting fitting() const { return trainer.plan(batches).devices[0].training.fitting; }

  std::uint64_t old_seed = set_seed(1);
  data::Dataset batches =
      data::from_tensors(host_normal({5, heavy_width}, float32), host_labels({5}, 3)).batch(2);
  nn::Sequential model = layers();
  nn::Optimizer optimizer;
  nn::Trainer trainer;
};

inline nn::MemoryOptions offloading_to(const std::string& folder) {
  return {.early_updates = nn::Use::always, .offload_state = nn::Use::always, .offload_folder = folder};
}

}  // namespace tare::test
