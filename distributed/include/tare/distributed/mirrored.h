// Data-parallel training on several devices in one process. Each device has a replica of the weights and gets
// a slice of every batch. The result is the same as on one device, up to rounding.
//
//   nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = distributed::MirroredStrategy()});
//
// The batch size that you give is the size of the whole batch, so the learning rate needs no change. See
// docs/guide/distributed.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/nn/strategy.h>

#include <chrono>

namespace tare::distributed {

/// Options for MirroredStrategy. Set `devices` or `replicas`, but not both. If neither is set, the strategy
/// uses every GPU, or one CPU replica if the CPU is the default device.
struct MirroredOptions {
  /// The device of each replica: either GPUs, each listed once, or the CPU, listed once for each replica.
  /// With several GPUs, weights and optimizer state that are on an unlisted device move to the first GPU.
  std::vector<Device> devices = {};
  /// The number of replicas, from 1 to 256. If the default device is a GPU, the strategy uses this many GPUs,
  /// starting with the default device. Otherwise it runs this many replicas on the CPU, which divide the
  /// cores and threads among themselves.
  std::optional<int> replicas = {};
  /// How long the other replicas wait for a stalled replica before the step throws a ReplicaError.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  /// Gradients are summed across the replicas in buckets of about this size, with one collective per bucket.
  Bytes bucket_size = 25_MiB;
};

/// A strategy that runs one replica on each of several devices, with a thread for each replica. A single
/// replica runs on the calling thread and does not need NCCL. The GPU path has been tested only on simulated
/// GPUs with a simulated NCCL, never on real GPUs.
///
/// **How a batch is split.** The data stays on the host, and each replica gets one slice of each batch.
/// Slices differ in size by at most one sample, and may be empty. No sample is padded, repeated or dropped.
/// Inside a layer, a loss or a custom loop:
///
/// - Losses, masks, sample weights, penalties and metrics cover the whole batch. So do `sum`, `mean`, `var`,
///   `stddev`, `any` and `all` over the sample axis.
/// - `backward()` and `grad()` give every replica the whole batch's gradient for parameters, and for
///   variables created outside the replicas. Gradient clipping is therefore exact too.
/// - BatchNorm uses the statistics of the whole batch. With `synchronized = false` it normalises with each
///   replica's own statistics, which changes the result.
/// - Dropout, and any random tensor with a sample axis, gives each sample the random numbers that it would
///   get on one device. Other random tensors are the same on all replicas.
/// - A tensor that a function has captured is copied to each GPU on first use. Naming any GPU as a device
///   selects the replica's own GPU.
/// - Other ops that mix samples throw a ValueError that names the op. These include `max`, `norm`, `softmax`,
///   `cumsum`, `sort`, `scatter`, `matmul`, convolutions and RNNs along the sample axis; selecting samples by
///   position with `take`, `slice` or `flip`; ops on all pairs of samples; and custom ops that do not
///   override `axes()`. Use `nn::current_replica().gather(x)` to get all samples, with gradients.
/// - Writing values computed from the slice to a parameter or a buffer throws a ValueError, because the
///   replicas' copies would diverge.
///
/// **Code that depends on the batch size, or has side effects.** A Trainer also traces the forward pass on
/// the whole batch, without running it, and compares each replica's pass with that trace.
///
/// - If your code creates a tensor from the batch size, as in `zeros({x.shape()[0], 8})` or
///   `arange(x.shape()[0])`, each replica gets its slice of the whole batch's tensor.
/// - If it computes a number from the batch size, as in `sum(x) / x.shape()[0]`, the step throws. Use `mean`
///   or `nn::current_replica().batch_size(x)` instead.
/// - If it changes a member of a module, such as a counter, the member changes once per step, because all
///   passes but one run on copies of the module.
/// - If it stores values computed from the samples in a member, the step throws, because the replicas in a
///   process share the module.
/// - If it changes a C++ variable captured by reference, the variable changes twice on each replica and needs
///   a lock. The step throws if that makes its passes differ. Use a member instead, or change the variable in
///   a callback.
/// - If it reads a tensor's values, it gets the values for the replica's slice. The comparison stops there,
///   and the step throws if a later op uses a number that differs between the replicas.
///
/// There is no such comparison in a custom loop, in a step that calls `nn::current_replica()` for anything
/// but `batch_size()` and `gather()`, or in `CustomSteps` across processes. In those cases `x.shape()[0]` is
/// the size of the slice, as in PyTorch's DistributedDataParallel. A new random tensor is then taken to have
/// a sample axis if its first extent equals the size of the slice on every replica.
///
/// **When a replica fails,** the step ends on all replicas, and the caller gets one error that names the
/// replica. The weights are those of a completed step, and the same Trainer can continue.
///
/// - A `tare::Error`, such as OutOfMemory or the error for a bad label, keeps its type.
/// - Any other exception is nested in a ReplicaError.
/// - A thread or a GPU that stalls for longer than `MirroredOptions::timeout` causes a ReplicaError.
/// - A failure of NCCL causes a DeviceError if a call to NCCL reported it, and otherwise a ReplicaError.
///
/// After a stall or a failure of NCCL, the next step starts new threads and reconnects. A stalled thread
/// cannot be killed, so it is abandoned along with its memory. If it wakes up, it exits at its next op, and
/// until then everything that its function refers to must stay alive. Trainer keeps the model, the loss and
/// the batch alive itself.
///
/// If a GPU stalls after updating its shard of the weights but before the all-gather, that shard of the
/// update is lost. So if the error names an `all_gather` of updated weights, load the last checkpoint.
class TARE_API MirroredStrategy : public nn::Strategy {
 public:
  /// Throws a ValueError if the options are invalid, and a DeviceError if the machine lacks a requested GPU.
  explicit MirroredStrategy(const MirroredOptions& options = {});
};

}  // namespace tare::distributed
