// What Trainer does with one batch, on every replica.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "training/objective.h"

namespace tare::nn {

class Steps {
 public:
  Steps(Layer model, Objective objective, const TrainerOptions& options);

  enum class Kind : std::uint8_t { train, test, predict };

  /// A training or test step. Its scores are added to those of its kind.
  void run(Kind kind, const data::Batch& batch);
  /// On the host.
  Fields predict(const Fields& inputs);

  /// Since the last reset. This waits for the devices, and so throws what their kernels reported.
  Scores scores(Kind kind) const;
  void reset_scores(Kind kind);

  std::vector<RecordingInfo> recordings() const { return replayers_[0].recordings(); }
  void release_arenas() const;

 private:
  struct Local {
    Tensor steps_done;  ///< Keys the random numbers of a step.
    /// For training and for testing. They stay on the device, so that no step waits for it.
    std::array<std::vector<Tallied>, 2> totals;
  };
  /// A recording takes a plain list of tensors, so each set of names has recordings of its own.
  struct Variant {
    Kind kind;
    std::array<std::vector<std::string>, 3> names;
    friend auto operator<=>(const Variant&, const Variant&) = default;
  };
  struct Known {
    int number;
    std::vector<std::string> outputs = {};
  };

  /// Replays the step, or calls it if the model cannot be recorded.
  Fields replay(Kind kind, const Replica& replica, const data::Batch& whole);
  Fields step(Kind kind, const Replica& replica, const data::Batch& whole);
  void train(const Replica& replica, const data::Batch& batch);
  void add_scores(Kind kind, const Replica& replica, const std::vector<Tallied>& scores);

  Layer model_;
  Objective objective_;
  Strategy strategy_;
  std::uint64_t seed_;
  std::vector<Local> locals_;
  std::vector<detail::Replayer> replayers_;  // One for each replica.
  std::mutex variants_mutex_;
  std::map<Variant, Known> variants_;
  std::atomic<bool> is_eager_ = false;
};

}  // namespace tare::nn
