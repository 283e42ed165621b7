// One checkpoint file. docs/long-runs.md gives its format.
#pragma once

#include "checkpoints/shelf.h"

namespace tare::nn {

/// `add` puts in what there is besides the weights, the optimizers and the process's random stream.
void write_checkpoint(const std::string& path, const Module& model, const std::vector<Optimizer>& optimizers,
                      const std::function<void(const Shelf&)>& add);

/// Read and verified. Nothing changes before one of the restore functions, and they do all or nothing.
class OpenCheckpoint {
 public:
  /// Parameters that have no value yet go to `device`.
  OpenCheckpoint(const std::string& path, const Module& model, std::optional<Device> device);

  Shelf shelf() { return {extras_, file_.path()}; }
  void restore(const std::vector<Optimizer>& optimizers);
  void restore_weights() const { weights_.commit(); }

 private:
  FileWork work_{"loads a checkpoint"};
  const Module& model_;
  SourceFile file_;
  Header header_;
  StagedWeights weights_;
  Extras extras_;
};

}  // namespace tare::nn
