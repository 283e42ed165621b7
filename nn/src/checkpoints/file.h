// One checkpoint file. docs/reference/formats.md gives its format.
#pragma once

#include "checkpoints/state_dict.h"
#include "optimizers/optimizer_state.h"

namespace tare::nn {

/// The steps that will use a checkpoint's optimizer state, so that it is loaded to where they want it.
struct StateUsers {
  Holders holders;
  StatePolicy policy;
};

/// `add` puts in what there is besides the weights, the optimizers and the process's random stream.
void write_checkpoint(const std::string& path, const Module& model, const std::vector<Optimizer>& optimizers,
                      const std::function<void(const StateDict&)>& add);

/// Read and verified. Nothing changes before one of the restore functions, and they do all or nothing.
class OpenCheckpoint {
 public:
  /// Parameters that have no value yet go to `device`.
  OpenCheckpoint(const std::string& path, const Module& model, std::optional<Device> device);

  StateDict dict() { return {extras_, file_.path()}; }
  /// Above 0, and the same for all copies of a file.
  std::int64_t id() const;
  /// A learning rate that the program has changed since the checkpoint stays. `changed_rates` says for each
  /// optimizer whether it has; if that is empty, the rates that they were made with are compared.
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
