// Memory planning. Trainer knows how much memory a step needs before the step runs, and makes a step fit if
// it is too large.
//
//   memory::set_limit(2_GiB);
//   nn::Plan plan = trainer.plan(train);   // allocates nothing
//   std::cout << plan;                     // by layer and kind
//   std::ofstream("step.svg") << plan.svg();
//
// See docs/guide/memory.md.
#pragma once

#include <tare/core/memory.h>
#include <tare/core/precision.h>
#include <tare/data/dataset.h>

namespace tare::nn {

/// When Trainer applies one of the memory-saving techniques in MemoryOptions.
enum class Use : std::uint8_t { if_needed, always, never };

/// The techniques that Trainer may use to make a step fit in memory.
///
/// They apply when a step of fit(), evaluate() or predict() exceeds the memory cap, the budget or the free
/// memory. Trainer tries them in the order of the members below, uses as few as it can, and logs one line
/// about its choice. Early updates come first, however, if the gradients would fill most of the memory that
/// the weights and optimizer state leave free. Trainer chooses again when a limit changes or another process
/// takes the memory.
///
/// A model of built-in layers is planned before its weights are allocated, and so is any model after a call
/// of Trainer::plan(). Otherwise, a model with your own code is planned from the trace of its first step, so
/// that your code runs extra times only if micro-batches have to be tried. A step that runs eagerly cannot be
/// fitted: it uses only the micro-batches that you ask for, and its in-place writes are not checked.
///
/// If nothing makes the training or validation step fit, fit() throws OutOfMemory before its first step. The
/// message and `shortage().smallest_limit` give the smallest limit that would work with the techniques that
/// were tried. If the weights alone are too large, the message says so and names the largest layer. It also
/// estimates the limits that offloading, LoRA and 8-bit weights would need. Above 2 GiB of weights and
/// optimizer state, Trainer searches more coarsely to save time, so a slightly lower limit than the reported
/// one may also work.
struct MemoryOptions {
  /// A budget for everything that this Trainer holds, including weights that were created earlier.
  std::optional<memory::Budget> budget = {};
  /// Whether Trainer chooses techniques automatically. If false, it applies only those that are set to
  /// Use::always and an explicit number of `micro_batches`.
  bool fit = true;
  /// Uses slower convolution kernels that need less workspace; on a GPU they still use the tensor cores. If
  /// recomputation is not enough either, a GPU also computes large logits in smaller chunks. Results change
  /// only by rounding.
  Use small_workspaces = Use::if_needed;
  /// Activation checkpointing: frees activations, and recomputes them for the backward pass with the same
  /// random numbers. In-place writes are never repeated, and results do not change.
  ///
  /// If that is not enough, Trainer also processes the largest tensors in a few tiles of samples, which
  /// changes results by rounding. BatchNorm still uses the statistics of the whole batch.
  Use recompute = Use::if_needed;
  /// Gradient accumulation: the number of parts into which each replica splits its batch. By default, Trainer
  /// uses as many as it needs, up to 64. A value of 1 forbids splitting.
  ///
  /// Masks, sample weights, penalties, metrics and dropout stay exact, so results change only by rounding.
  /// Trainer does not split a step if that would change the result, and asking for a split then throws an
  /// error that gives the reason. That applies to a step with:
  ///
  /// - BatchNorm in training mode (see `split_batch_norm`), or any Parameter::update().
  /// - An op that combines or reorders samples, such as `mean(x, 0)` or `flip(x, 0)`.
  /// - A number or a branch that depends on the number of samples.
  /// - An in-place write to a tensor from outside the step.
  /// - A scalar added loss, such as `add_loss(mean(x))`. Write `add_loss(x)`, which can be split.
  /// - A custom training step, because it makes its own updates.
  /// - A custom op that does not override Op::axes(). A custom op must also declare any side effects in its
  ///   Traits.
  std::optional<std::int64_t> micro_batches = {};
  /// Moves activations from a GPU to pinned host memory and back, on the compute stream. Results do not
  /// change. It has no effect on the CPU.
  Use offload = Use::if_needed;
  /// Allows micro-batches in a model with BatchNorm. This changes the results, because BatchNorm then
  /// normalises each micro-batch separately and updates its moving statistics once for each.
  bool split_batch_norm = false;
  /// Updates each parameter as soon as its gradient is complete, and frees that gradient, so that only a few
  /// gradients exist at once. Results do not change.
  ///
  /// The cost is that a step can fail half-way. If a gradient is not finite, the parameters of later layers
  /// have already been updated, and the NonFiniteError names them. No value that is not finite is ever
  /// written, and a bad label or a loss that is not finite still changes nothing. Use::never keeps every step
  /// atomic.
  ///
  /// Early updates cannot be combined with `global_clipnorm`, `mixed_float16` or micro-batches, which all
  /// need every gradient before the first update. They do work with `clipnorm` and `clipvalue`. With several
  /// replicas, Trainer shards the gradients instead.
  Use early_updates = Use::if_needed;
  /// Keeps the optimizer state in `offload_folder`. If there is no folder, a GPU keeps the state in pinned
  /// host memory. Results and checkpoints do not change, and the state moves back when a new limit allows it.
  ///
  /// The state passes through staging buffers of about 1/64 of its size. Background threads, or two extra
  /// streams on a GPU, overlap the transfers with the updates, and with the backward pass under early
  /// updates. Parameters with fewer than 4,096 elements or with sparse gradients keep their state on the
  /// device.
  Use offload_state = Use::if_needed;
  /// The folder for offloaded optimizer state. Tare offloads to disk only if you name a folder. Choose one on
  /// a fast disk, and not one in memory such as `/dev/shm`. The file has no name, so nothing is left behind
  /// even if the process is killed.
  ///
  /// The space is reserved in advance, so a disk that is too small throws a FileError before the first
  /// update. If a write fails later, or data fails its checksum when it is read back, the step throws a
  /// FileError and may have updated only some weights. That optimizer state is never used or saved again. The
  /// next fit() with a checkpoint folder returns to the latest checkpoint; without one, call
  /// Optimizer::release() to reset the state.
  std::string offload_folder = {};
  /// Shards the optimizer state across the replicas, as in stage 2 of ZeRO, whether or not there is a memory
  /// limit. If false, every replica keeps all the state.
  ///
  /// Each replica owns an equal part of every parameter with at least 4,096 elements. It keeps state for that
  /// part and updates that part, and an all-gather then distributes the new weights. In Trainer's built-in
  /// step, a replica also keeps only its part of the summed gradient; a custom step still sees whole
  /// gradients. In a multi-process job, all ranks must save and load checkpoints together.
  bool shard_state = true;
};

/// Options for Trainer::plan() and Trainer::largest_batch().
struct PlanOptions {
  /// The batch size for a data set that is not batched yet. The default is 32. Leave it unset for
  /// Trainer::largest_batch().
  std::optional<std::int64_t> batch_size = {};
  std::optional<data::Dataset> validation_data = {};  ///< Also plans the validation step on this data.
  std::optional<Bytes> limit = {};                    ///< Plans as if the memory cap had this value.
  /// Plans for empty GPUs with this much memory, one per replica, less 1 GiB each for CUDA itself. The
  /// machine does not need to have a GPU.
  ///
  /// A convolution's workspace is counted as the most that Tare allows cuDNN: the size of the convolution's
  /// tensors plus 16 MiB. The workspace of a GRU or LSTM is a generous estimate. What such a layer keeps for
  /// the backward pass is counted as for Tare's own kernels, and cuDNN may keep more. These estimates have
  /// not been checked on a real GPU.
  std::optional<Bytes> card = {};
};

/// The techniques that Trainer chose to make a step fit. MemoryOptions explains each one.
struct Fitting {
  bool small_workspaces = false;    ///< Whether the step uses kernels that need less workspace.
  Bytes recomputed = {};            ///< The size of the activations that each step recomputes.
  std::int64_t micro_batches = 1;   ///< The number of parts into which each replica splits its batch.
  Bytes offloaded = {};             ///< The size of the activations that each step moves to the host.
  Bytes pinned = {};                ///< The pinned host memory that offloading needs.
  bool early_updates = false;       ///< Whether parameters are updated during the backward pass.
  Bytes offloaded_state = {};       ///< The size of the optimizer state that is kept off the device.
  std::string offload_folder = {};  ///< The folder with that state, or empty if there is none.
};
/// Describes the chosen techniques in words. Returns an empty string if the step needs none.
TARE_API std::string to_string(const Fitting& fitting);

/// The memory plan of a training or validation step on one device. If several replicas share the CPU, the
/// figures are their totals.
struct TARE_API StepPlan {
  /// The memory in use in the step's arena while one kernel runs. The arena is the single block that holds
  /// all intermediate tensors of a compiled step.
  struct Moment {
    std::string op = {}, layer = {};
    Bytes activations = {}, gradients = {}, workspace = {}, input = {};
  };

  std::int64_t batch_size = 0;  ///< The number of samples in the whole batch, over all replicas.
  Bytes peak_bytes = {};        ///< The most memory that the step has in use at once.
  /// The memory at the peak by layer and kind, largest first. The entries add up to `peak_bytes`. The entry
  /// of kind memory::Kind::arena is the unused space between the tensors in the arena.
  std::vector<memory::Owner> owners = {};
  /// The op that is running at the peak, and its layer.
  std::string peak_op = {}, peak_layer = {};
  /// The floating-point operations in matrix products and convolutions, counting a multiply-add as two.
  double flops = 0;
  Fitting fitting = {};               ///< The techniques that make this step fit.
  std::vector<Moment> timeline = {};  ///< One entry per kernel, in order of execution.
  int state_shards = 1;               ///< The number of replicas across which the optimizer state is sharded.
  /// The narrowest storage, in bits, of the frozen weights in any matrix product.
  int frozen_bits = 32;

  /// Returns how much of the peak is memory of this kind.
  Bytes bytes(memory::Kind kind) const;
};

/// The memory plan of a Trainer on one device. A GPU's plan leaves out the few host tensors of its steps,
/// such as sequence lengths, which count towards the host's cap.
struct DevicePlan {
  Device device = {};
  /// The Trainer's precision policy, or `full` if the policy asks for TF32 and the device lacks it.
  PrecisionPolicy precision = PrecisionPolicy::full;
  StepPlan training = {};
  std::optional<StepPlan> validation = {};  ///< Present if PlanOptions::validation_data was given.
  /// The most memory that the Trainer will have in use, once each kind of step has run. The figure is exact
  /// to the byte. The device's peak is this plus `other_bytes`.
  Bytes predicted_bytes = {};
  /// Memory that is in use now and does not belong to the Trainer's steps.
  Bytes other_bytes = {};
  /// A limit of this size is sufficient. It includes `other_bytes`. For a cap, it is rounded up to whole
  /// pages: 64 KiB on the CPU, and usually 2 MiB on a GPU.
  Bytes required_bytes = {};
  Bytes limit = {};   ///< The cap, the budget or the free memory, whichever leaves the least headroom.
  bool fits = false;  ///< Whether the steps fit within `limit`.
};

/// The result of Trainer::plan(). If the steps cannot be made to fit, it describes the attempt that came
/// closest.
struct TARE_API Plan {
  std::vector<DevicePlan> devices = {};  ///< One plan for each device of this process.
  /// The largest DevicePlan::predicted_bytes and DevicePlan::required_bytes on any device of any process.
  Bytes predicted_bytes = {}, required_bytes = {};
  bool fits = false;        ///< Whether the steps fit on every device of every process.
  std::string advice = {};  ///< If the steps do not fit, the reason and what to try.
  /// True for a plan made with PlanOptions::card. The library workspaces are then estimated upper bounds
  /// rather than exact sizes, and so are the totals.
  bool is_bound = false;
  /// Each replica's share of the sharded embedding tables and of their optimizer state.
  std::vector<memory::Owner> shards = {};

  /// Returns an SVG chart of the first device's memory over one training step.
  std::string svg() const;
};

/// Formats the plan as one table for each device and kind of step.
TARE_API std::string to_string(const Plan& plan);
/// Prints the plan as one table for each device and kind of step.
TARE_API std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace tare::nn
