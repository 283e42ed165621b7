// What a step computes from one replica's share of a batch: either the standard step with losses and an
// optimizer, or the user's custom step.
#pragma once

#include <tare/nn/trainer.h>

namespace tare::nn {

/// One batch's contribution to a score.
struct Tallied {
  std::string name;
  Tensor sums;  ///< A float64 vector.
  Metric::Finish finish;
};

using Step = std::function<std::vector<Tallied>(const data::Batch& batch)>;

struct Objective {
  /// A loss with an empty output name applies to the model's only output.
  static Objective of(const Layer& model, const Optimizer& optimizer, std::vector<OutputLoss> losses,
                      const std::vector<OutputMetric>& metrics);
  static Objective of(const CustomSteps& steps);

  Step train, test;
  /// The optimizer update, which is empty for a custom step. If it is set, `train` only accumulates
  /// gradients, so it can be called once for each micro-batch.
  std::function<void()> update = {};
  std::vector<Optimizer> optimizers = {};
  std::string description = "custom";  ///< Describes the loss.
  std::string loss_settings = {};
  bool may_classify = true;  ///< False if every loss is known to be a regression loss.
};

}  // namespace tare::nn
