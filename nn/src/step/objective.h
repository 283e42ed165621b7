// What a step computes from one replica's share of a batch: with a loss and an optimizer, or as its user
// says.
#pragma once

#include <tare/nn/trainer.h>

namespace tare::nn {

/// What a batch adds to a score.
struct Tallied {
  std::string name;
  Tensor sums;  ///< A float64 vector.
  Metric::Finish finish;
};

using Step = std::function<std::vector<Tallied>(const data::Batch& batch)>;

struct Objective {
  /// A loss with an empty name is for the only output.
  static Objective of(const Layer& model, const Optimizer& optimizer, std::vector<OutputLoss> losses,
                      const std::vector<OutputMetric>& metrics);
  static Objective of(const CustomSteps& steps);

  Step train, test;
  /// If there is one, `train` only adds to the gradients, and so may be called for each micro-batch.
  std::function<void()> update = {};
  std::vector<Optimizer> optimizers = {};
  std::string description = "custom";  ///< Of the loss.
  std::string loss_settings = {};
};

}  // namespace tare::nn
