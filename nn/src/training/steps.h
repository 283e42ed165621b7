// What Trainer does with one batch, on every replica.
#pragma once

#include <tare/nn/trainer.h>
#include <atomic>

namespace tare::nn {

class Steps {
 public:
  Steps(Layer model, Optimizer optimizer, Loss loss, const TrainerOptions& options);

  void train(const data::Batch& batch);
  void test(const data::Batch& batch);
  /// On the host.
  Tensor predict(const Tensor& inputs);

  /// The means since the last reset. This waits for the devices, and so throws what their kernels reported.
  Scores scores() const;
  void reset_scores();

  std::vector<RecordingInfo> recordings() const { return replayers_[0].recordings(); }
  void release_arenas() const;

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

  enum class Kind : std::uint8_t { train, test, predict };

  Local& local(const Replica& replica);
  /// Replays `body`, or calls it if the model cannot be recorded.
  Tensors run(Kind kind, const Replica& replica, const data::Batch& batch,
              Tensors (Steps::*body)(const Replica&, const data::Batch&));
  Tensors train_step(const Replica& replica, const data::Batch& batch);
  Tensors test_step(const Replica& replica, const data::Batch& batch);
  Tensors predict_step(const Replica& replica, const data::Batch& batch);
  Outcome evaluate(const Replica& replica, const data::Batch& whole) const;

  Layer model_;
  Optimizer optimizer_;
  Loss loss_;
  std::vector<Metric> metrics_;
  Strategy strategy_;
  std::uint64_t seed_;
  std::vector<Local> locals_;
  std::vector<detail::Replayer> replayers_;  // One for each replica.
  std::atomic<bool> is_eager_ = false;
};

}  // namespace tare::nn
