// A Strategy says where training runs. The default is one device, and the strategies in tare::distributed run
// data-parallel on several. Pass a strategy to Trainer as an option. In a training loop of your own, call
// run(), which calls a function on every replica:
//
//   Tensors losses = strategy.run([&](const nn::Replica& replica) {
//     nn::Training training;
//     Tensor loss = mean(cross_entropy(model(replica.shard(images)), replica.shard(labels)));
//     loss.backward();
//     adam.step(model);
//     return loss;
//   });
//
// Inside that function, sums and means over the samples cover the whole batch, and backward() gives every
// replica the gradient of the whole batch. See docs/guide/distributed.md.
#pragma once

#include <tare/data/dataset.h>

#include <functional>
#include <memory>

namespace tare::nn {

/// The replica that the calling thread runs. A replica is one copy of the model, which processes one shard of
/// each batch.
///
/// sum(), gather(), broadcast() and barrier() are collectives, so all replicas must call them in the same
/// order. Gradients flow through the first three.
class TARE_API Replica {
 public:
  /// Returns this replica's number, from 0 to count() - 1.
  int index() const;
  /// Returns the number of replicas in all processes together.
  int count() const;
  /// Returns the device on which this replica computes.
  Device device() const;

  /// Returns this replica's samples from a whole batch, on this replica's device. The shards differ in size
  /// by at most one sample, and a shard may be empty. No sample is padded, repeated or dropped.
  Tensor shard(const Tensor& whole) const;
  /// Returns this replica's shard of the inputs, targets and weights of a whole batch.
  data::Batch shard(const data::Batch& whole) const;
  /// Returns the number of samples in the whole batch that `shard` is part of. Use this instead of
  /// `shard.shape()[0]` to compute a number from the batch size.
  std::int64_t batch_size(const Tensor& shard) const;

  /// Returns the element-wise sum of `x` over all replicas (an all-reduce). A sum or mean over the samples
  /// already covers all replicas, so passing one here counts it once per replica.
  Tensor sum(const Tensor& x) const;
  /// Returns the `x` of all replicas, concatenated along the first axis (an all-gather). This undoes shard().
  /// Use it before an op that needs all the samples.
  Tensor gather(const Tensor& x) const;
  /// Returns the `x` of the replica with the index `from`.
  Tensor broadcast(const Tensor& x, int from = 0) const;
  /// Waits until all replicas have reached this call and their devices have finished their work.
  void barrier() const;
};

/// Returns the calling thread's replica, for use in a layer or a loss. Outside a strategy, it behaves as the
/// only replica.
inline Replica current_replica() { return {}; }

/// How Strategy::reduce() combines the replicas' results. `concat` joins them along the first axis.
enum class Reduction : std::uint8_t { sum, mean, concat };

/// A set of replicas for data-parallel training. A Strategy is a handle, and calls from several threads run
/// one at a time.
///
/// Replicas compute the results that one device would, up to rounding:
///
/// - Losses, metrics and BatchNorm cover the whole batch, as do `sum`, `mean`, `var`, `stddev`, `any` and
///   `all` over the samples.
/// - backward() and grad() give every replica the whole gradient of each parameter, and of each variable that
///   was created outside the replicas. Clipping is therefore exact too.
/// - Dropout and random tensors with a sample axis get the numbers that those samples would get on one
///   device. Any other random tensor is the same on all replicas.
/// - Tensors that a function has captured are copied to each GPU on first use. Inside a replica, naming any
///   GPU means the replica's own GPU.
/// - Any other op across samples throws a ValueError that names the op. Examples are `max`, `softmax`, `sort`
///   or `matmul` along the sample axis, picking samples by position, and a custom op that does not override
///   Op::axes(). Call Replica::gather() first.
/// - Writing a value that comes from one replica's samples to a parameter or buffer throws a ValueError,
///   because the replicas would drift apart.
///
/// A Trainer also traces the forward pass on the whole batch, without running it, and compares each shard
/// with that trace. So in a Trainer's step:
///
/// - A tensor made from the batch size, such as `arange(x.shape()[0])`, holds this shard's part of the tensor
///   for the whole batch.
/// - A number computed from the batch size, as in `sum(x) / x.shape()[0]`, is refused. Use `mean` or
///   Replica::batch_size().
/// - A member of a module, such as a counter, changes once per step. Storing values of the samples in a
///   member is refused, because the replicas of a process share the module.
/// - A variable captured by reference changes twice on each replica and needs a lock. The step is refused if
///   the two passes then differ. Use a member, or change the variable in a callback.
/// - Reading a tensor's values gives those of the shard, and ends the comparison. A later number that differs
///   between the replicas is refused.
///
/// There is no such comparison in run(), in CustomSteps across processes, or in a step that uses
/// current_replica() for more than batch_size() and gather(). There `x.shape()[0]` is the size of the shard,
/// as in PyTorch's DistributedDataParallel. A new random tensor is then treated as having a sample axis if
/// its first extent equals the shard size on every replica.
class TARE_API Strategy {
 public:
  /// Creates a strategy with one replica, which runs on the calling thread and the default device.
  Strategy();

  /// Returns the number of replicas in all processes together.
  int replicas() const;
  /// Returns the device of each replica in this process.
  std::vector<Device> devices() const;
  /// Returns the rank of this process in a multi-process job, or 0 if there is only one process.
  int rank() const;
  /// Returns whether this process is rank 0, which is the one that should print and write logs.
  bool is_chief() const { return rank() == 0; }

  /// Calls `work(replica)` on all replicas in parallel, and waits for them and their devices. If `work`
  /// returns a value, run() returns a vector with the results of this process's replicas. Each replica
  /// inherits the caller's NoGrad and Training modes.
  ///
  /// - Construct the model and the optimizer outside `work`, and call backward() inside it. `work` may call a
  ///   function from compile().
  /// - All replicas must do the same things in the same order, including drawing random numbers. Otherwise a
  ///   ReplicaError says where they diverged. For example, compute a mean on all replicas even if only one
  ///   prints it.
  /// - A parameter, a variable or a GPU tensor is one handle with a copy on each replica. Changes between two
  ///   runs reach all the copies. If only some replicas write to such a tensor, the next run starts from the
  ///   value that the code outside run() sees.
  /// - Other host tensors are shared, and the replicas may only read them. C++ state is shared too, so
  ///   changing it needs a lock.
  /// - Replicas may read their own data instead of calling Replica::shard(). Sums and means then cover only
  ///   each replica's data, each replica has its own dropout masks, and backward() averages the gradients.
  ///
  /// If one replica fails, all of them stop, and run() throws one error that names the replica. A tare::Error
  /// keeps its type. Any other exception is nested in a ReplicaError, and a timeout throws a ReplicaError
  /// too.
  ///
  /// A thread cannot be killed, so a replica that has stalled is abandoned, with its memory. If it wakes up,
  /// it ends at its next op. Until then, everything that `work` refers to must stay alive.
  template <std::invocable<const Replica&> Work>
  auto run(Work work) const {
    using Result = std::decay_t<std::invoke_result_t<Work, const Replica&>>;
    if constexpr (std::is_void_v<Result>) {
      run_all(std::move(work));
    } else {
      const auto slots = std::make_shared<std::vector<std::optional<Result>>>(devices().size());
      run_all([slots, first = rank(), work = std::move(work)](const Replica& replica) {
        (*slots)[replica.index() - first] = work(replica);
      });
      std::vector<Result> results;
      for (std::optional<Result>& slot : *slots) results.push_back(std::move(*slot));
      return results;
    }
  }

  /// Combines the results of run(), including those of other processes, into one tensor on the host. A sum or
  /// mean over the samples already covers all replicas, so Reduction::sum would count it once per replica.
  Tensor reduce(Reduction how, const Tensors& results) const;

  /// The internal implementation of a strategy.
  class Runner;

 protected:
  explicit Strategy(std::shared_ptr<Runner> runner) : runner_(std::move(runner)) {}

 private:
  void run_all(std::function<void(const Replica&)> work) const;

  std::shared_ptr<Runner> runner_;
};

}  // namespace tare::nn
