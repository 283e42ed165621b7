// The interfaces through which core notifies the code that splits a batch among replicas or micro-batches.
// parallel/ implements them.
#pragma once

#include <tare/core/op.h>

#include "base/thread_state.h"

namespace tare {

class GradientHook;
class Storage;
struct RandomKey;

struct RandomStream {
  std::uint64_t seed = 0;
  std::uint64_t draws = 0;
};

/// One of several threads that run the same code, each on its own copies of the weights.
class ReplicaState {
 public:
  /// Returns this replica's copy of a tensor that was made outside the replicas, or null if the tensor needs
  /// no copy.
  virtual const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source) = 0;
  /// Moves this replica's copy to memory that no other replica reads. See Note [Shared weights].
  virtual void stop_sharing(Storage& block) = 0;

  bool writes_own_parts = false;  ///< The running ops write only this replica's parts, in a sharded update.
  std::uint64_t id = 0;           ///< Never 0, and never reused.
  /// Starts as a copy of the process's stream, so all replicas draw the same keys.
  RandomStream random = {};

 protected:
  ~ReplicaState() = default;
};

inline std::uint64_t this_replica_id() {
  return this_thread.replica != nullptr ? this_thread.replica->id : 0;
}

class BatchSplit {
 public:
  /// Called before each op runs.
  virtual void note_op(const Op& op, const Tensors& inputs, const Tensors& outputs) = 0;
  /// Called when `op` mixes the samples of `x`. It may throw.
  virtual void note_mixing(std::string_view op, const Tensor& x) = 0;
  /// Called when `made` is created from a shape and from C++ values. `digest` is a hash of the values.
  virtual void note_new_tensor(const Tensor& made, std::uint64_t digest) = 0;
  /// Returns the key for the next random op. `draw` draws a new key.
  virtual RandomKey random_key(RandomKey (*draw)()) = 0;
  virtual std::unique_ptr<GradientHook> start_backward() = 0;
  /// Returns the whole batch's gradient of `output` with respect to `x`, given `own`, the gradient that this
  /// shard computed. The result is differentiable.
  virtual Tensor whole_gradient(const Tensor& output, const Tensor& x, const Tensor& own) = 0;

 protected:
  ~BatchSplit() = default;
};

}  // namespace tare
