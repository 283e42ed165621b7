// Trains on several devices at once, with the result that one would give. Each has a replica of the weights,
// and a slice of each batch.
//
//   nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = distributed::MirroredStrategy()});
//
// The batch size stays that of the whole batch. See docs/guide/distributed.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/nn/strategy.h>

#include <chrono>

namespace tare::distributed {

struct MirroredOptions {
  /// A GPU may come once. The CPU may come several times, and its threads are then shared out. If empty: all
  /// GPUs, or the CPU if that is the default device.
  std::vector<Device> devices = {};
  /// Instead of a list: this many of those GPUs, from the default device on, or this many replicas on the
  /// CPU.
  std::optional<int> replicas = {};
  /// How long the others wait for a replica before the step fails with a ReplicaError.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  /// Gradients are summed in buckets of about this size.
  Bytes bucket_size = 25_MiB;
};

class TARE_API MirroredStrategy : public nn::Strategy {
 public:
  explicit MirroredStrategy(const MirroredOptions& options = {});
};

}  // namespace tare::distributed
