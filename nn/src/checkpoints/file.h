// Writes and reads one checkpoint file. docs/reference/formats.md gives its format.
#pragma once

#include "checkpoints/state_dict.h"
#include "optimizers/optimizer_state.h"

namespace tare::nn {

/// Describes the steps that will use a checkpoint's optimizer state, so that the state is loaded straight to
/// where they need it.
struct StateUsers {
  Holders holders;
  StatePolicy policy;
};

/// Writes the weights, the optimizers and the process's random state, plus whatever `add` puts into the
/// StateDict.
void write_checkpoint(const std::string& path, const Module& model, const std::vector<Optimizer>& optimizers,
                      const std::function<void(const StateDict&)>& add);

/// A checkpoint that has been read and verified. Nothing changes until a restore function is called, and each
/// of those is all or nothing.
class OpenCheckpoint {
 public:
  /// Parameters that have no value yet go to `device`.
  OpenCheckpoint(const std::string& path, const Module& model, std::optional<Device> device);

  StateDict dict() { return {extras_, file_.path()}; }
  /// Returns a positive id that is the same for all copies of the file.
  std::int64_t id() const;
  /// Restores the weights, the optimizers and the random state. A learning rate that the program has changed
  /// since the checkpoint is kept. `changed_rates` says for each optimizer whether its rate changed. If it is
  /// empty, the optimizers' initial rates are compared instead.
  void restore(const std::vector<Optimizer>& optimizers, const std::vector<bool>& changed_rates = {},
               const std::optional<StateUsers>& users = {});
  void restore_weights() const { weights_.commit(); }

 private:
  FileWork work_{"loads a checkpoint"};
  const Module& model_;
  WeightsReader file_;
  StagedWeights weights_;
  Extras extras_;
};

}  // namespace tare::nn
