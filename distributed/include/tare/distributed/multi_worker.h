// Data-parallel training in several processes, on one machine or many. The result is the same as on one
// device, up to rounding. Start the program with mpirun or srun, and each process (a rank) runs one replica.
//
//   distributed::MultiWorkerMirroredStrategy strategy;   // mpirun -n 8 ./train
//   nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = strategy});
//   nn::History history = trainer.fit(train, {.epochs = 5, .checkpoints = {"checkpoints"}});
//   if (strategy.is_chief()) std::cout << history["loss"].back() << '\n';
//
// All ranks must make the same calls with the same data sets. Each rank reads only its share of the data. See
// docs/guide/distributed.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/nn/strategy.h>

#include <chrono>

namespace tare::distributed {

/// Options for MultiWorkerMirroredStrategy.
struct MultiWorkerOptions {
  /// The device of this rank. If it is not set and the CPU is the default device, the rank uses the CPU.
  /// Otherwise the rank uses the only GPU that it can see, or the GPU whose index is its local rank (its
  /// index among the ranks on its machine). Either all ranks or none must use a GPU.
  ///
  /// CPU ranks that are allowed to run on the same cores divide those cores among themselves. With two ranks,
  /// mpirun binds each rank to one core unless you pass `--bind-to none`.
  std::optional<Device> device = {};
  /// How long the ranks wait for a stalled rank before they end the job. The timeout also applies while one
  /// rank does some work alone and the others wait for it. It does not apply to a rank that has reached the
  /// end of its program and is waiting for the rest.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  /// Gradients are summed across the ranks in buckets of about this size, with one collective per bucket.
  Bytes bucket_size = 25_MiB;
};

/// A strategy in which each process of an MPI job runs one replica. Batches are split as described for
/// MirroredStrategy. Collectives use NCCL between GPUs and MPI between CPUs. A program that is started
/// without a launcher runs a single replica and does not load MPI.
///
/// Tare must have been built with MPI installed (on Debian, `libopenmpi-dev` and `openmpi-bin`). The strategy
/// has been tested under Open MPI's mpirun on one machine, with CPUs and simulated GPUs. It has not been
/// tested on real GPUs, on several machines or under Slurm.
///
/// **Working with several ranks.**
///
/// - All ranks must make the same calls to the Trainer and the strategy, including `plan`. Otherwise they
///   throw a ReplicaError that says where they diverged. All ranks get the same scores and predictions, and
///   fit a step into memory in the same way.
/// - All ranks start from the weights and the random seed of rank 0. Rank 0's weights are also broadcast
///   again after any rank has changed a weight on its own.
/// - Only rank 0 prints progress and writes TensorBoard and CSV logs. Warnings from other ranks name their
///   rank. Your callbacks run on all ranks, and can check `fit.is_chief()`. If a callback stops training on
///   one rank, all ranks stop.
/// - If several ranks save to the same path, only the first of them writes the file. So either all ranks or
///   only rank 0 may save the weights. A checkpoint with sharded optimizer state must be saved and loaded by
///   all ranks together, in a folder that all of them can access.
/// - Ranks that call `write_trace` with the same path produce one timeline, which shows a process for each
///   rank.
/// - `run` returns only this rank's result, and `reduce` combines the results of all ranks. If you iterate
///   over a data set yourself, each rank reads all of it, and all ranks must have started iterating over it
///   the same number of times.
///
/// **Data.** Give every rank the whole data set, not a `shard` of it. Ranks with different data throw an
/// error. Each rank decodes only its own samples of each batch, so results and checkpoints do not depend on
/// the number of ranks. A rank that gets no samples of the last batch reads one sample to learn the shapes,
/// and making a memory plan reads one whole batch.
///
/// - From an indexed data set, with or without `repeat`, each rank reads only its own samples.
/// - From a stream, such as TFRecord, text or CSV, each rank reads all records, but runs the maps that follow
///   only on its own samples.
/// - Some maps must run on all samples in every rank, and the log says when that happens. This applies to a
///   map after batching, and to a map or a generator before `filter`, `skip_errors`, `bucket_by_length` or
///   the `shuffle` of a stream. Move such a map, or store its output with `cache()` and a `key`, so that one
///   rank builds the cache file for all.
///
/// **When a rank fails.**
///
/// - An exception in a step, the input pipeline or a callback is thrown on all ranks. It keeps its type and
///   names the rank that failed, and the ranks can continue afterwards.
/// - If a rank is killed or crashes, the launcher ends the job.
/// - If a rank exits its program early, the other ranks throw a ReplicaError.
/// - If a rank or its GPU stalls for longer than `MultiWorkerOptions::timeout`, or NCCL fails, the job ends
///   with a message and exit status 1.
///
/// To resume from a checkpoint, run the same command again with any number of ranks.
class TARE_API MultiWorkerMirroredStrategy : public nn::Strategy {
 public:
  /// Makes this rank's device the default device, so create the strategy before any weights.
  ///
  /// The first strategy in a process joins the job for the lifetime of the process, and initialises MPI
  /// unless the program has already done so. A program that initialises MPI itself must call
  /// `MPI_Init_thread` with at least `MPI_THREAD_SERIALIZED`.
  explicit MultiWorkerMirroredStrategy(const MultiWorkerOptions& options = {});
};

}  // namespace tare::distributed
