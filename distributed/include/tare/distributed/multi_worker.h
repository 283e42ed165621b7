// Trains in several processes, on one machine or many, with the result that one device would give. Start the
// program with mpirun or srun; each process, or rank, is then a replica. By itself it is one.
//
//   distributed::MultiWorkerMirroredStrategy strategy;   // mpirun -n 8 ./train
//   nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = strategy});
//   nn::History history = trainer.fit(train, {.epochs = 5, .checkpoints = {"checkpoints"}});
//   if (strategy.is_chief()) std::cout << history["loss"].back() << '\n';
//
// All ranks make the same calls with the same data sets, and each reads its share. See
// docs/guide/distributed.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/nn/strategy.h>

#include <chrono>

namespace tare::distributed {

struct MultiWorkerOptions {
  /// This rank's. If absent: the CPU if that is the default device, or else the GPU whose number is the
  /// rank's among those on its machine.
  std::optional<Device> device = {};
  /// How long ranks wait for another before they end the job.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  /// Gradients are summed in buckets of about this size.
  Bytes bucket_size = 25_MiB;
};

/// The first one joins the job for the rest of the process's life, and starts MPI unless the program has. The
/// rank's device becomes the default, so make it before any weights.
class TARE_API MultiWorkerMirroredStrategy : public nn::Strategy {
 public:
  explicit MultiWorkerMirroredStrategy(const MultiWorkerOptions& options = {});
};

}  // namespace tare::distributed
