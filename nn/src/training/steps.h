// What Trainer does with one batch, on every replica.
#pragma once

#include <tare/nn/trainer.h>

namespace tare::nn {

class Steps {
 public:
  Steps(Layer model, Optimizer optimizer, Loss loss, const TrainerOptions& options);

  void train(const data::Batch& batch);
  void test(const data::Batch& batch);
  /// On the host.
  Tensor predict(const Tensor& inputs) const;

  /// The means since the last reset. This waits for the devices, and so throws what their kernels reported.
  Scores scores() const;
  void reset_scores();

 private:
  struct Local {
    Tensor steps_done;  ///< Keys the random numbers of a step.
    /// A sum, then a count, for the loss and for each metric. They stay on the device, so that no step waits
    /// for it.
    Tensor totals;
  };
  struct Outcome {
    Tensor loss;    ///< This replica's share of the whole batch's loss.
    Tensor totals;  ///< What it adds to Local::totals.
  };

  Local& local(const Replica& replica);
  Outcome evaluate(const Replica& replica, const data::Batch& whole) const;

  Layer model_;
  Optimizer optimizer_;
  Loss loss_;
  std::vector<Metric> metrics_;
  Strategy strategy_;
  std::uint64_t seed_;
  std::vector<Local> locals_;
};

}  // namespace tare::nn
