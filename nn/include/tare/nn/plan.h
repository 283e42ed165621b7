// A step's memory is known before it runs, and a step that is too large is made to fit.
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

enum class Use : std::uint8_t { if_needed, always, never };

/// How Trainer may make a step fit. It takes only the ways that are needed, and the cheapest first.
struct MemoryOptions {
  std::optional<memory::Budget> budget = {};  ///< For all that this trainer holds, weights included.
  bool fit = true;                            ///< If not, only what is asked for below is done.
  Use small_workspaces = Use::if_needed;
  Use recompute = Use::if_needed;
  /// For each replica. If absent, as many as are needed up to 64; 1 forbids them.
  std::optional<std::int64_t> micro_batches = {};
  Use offload = Use::if_needed;  ///< Moves activations to pinned host memory. It does nothing on the CPU.
  /// Allows micro-batches although BatchNorm then normalises, and moves its statistics, for each by itself.
  bool split_batch_norm = false;
  /// Updates each parameter as soon as its gradient is complete. A gradient that is not finite then finds
  /// some parameters updated already.
  Use early_updates = Use::if_needed;
  /// Keeps the optimizer's state in `offload_folder`, or else, from a GPU, in pinned host memory.
  Use offload_state = Use::if_needed;
  std::string offload_folder = {};  ///< Nothing is left there, even by a process that is killed.
  bool shard_state =
      true;  ///< Each replica keeps only its part of the optimizer's state, and updates only that part.
};

struct PlanOptions {
  std::optional<std::int64_t> batch_size = {};  ///< For data that is not batched; 32 if absent.
  std::optional<data::Dataset> validation_data = {};
  std::optional<Bytes> limit = {};  ///< Plans as if this were the cap.
  /// Plans for empty GPUs with this much memory, one for each replica. None need be there.
  std::optional<Bytes> card = {};
};

/// What was done to make a step fit.
struct Fitting {
  bool small_workspaces = false;
  Bytes recomputed = {};  ///< Of activations, in a step.
  std::int64_t micro_batches = 1;
  Bytes offloaded = {};
  Bytes pinned = {};  ///< The host memory that this takes.
  bool early_updates = false;
  Bytes offloaded_state = {};
  std::string offload_folder = {};  ///< Empty if that is in pinned host memory.
};
/// In words; empty if nothing was.
TARE_API std::string to_string(const Fitting& fitting);

/// One kind of step on one device. Replicas that share the CPU are added up.
struct TARE_API StepPlan {
  /// What is in the arena while one kernel runs.
  struct Moment {
    std::string op = {}, layer = {};
    Bytes activations = {}, gradients = {}, workspace = {}, input = {};
  };

  std::int64_t batch_size = 0;  ///< Of the whole batch.
  Bytes peak_bytes = {};
  /// At the peak, largest first. They add up to it: that of Kind::arena is what packing leaves unused.
  std::vector<memory::Owner> owners = {};
  std::string peak_op = {}, peak_layer = {};
  double flops = 0;  ///< Of matrix products and convolutions, at two for each multiply-add.
  Fitting fitting = {};
  std::vector<Moment> timeline = {};
  int state_shards = 1;  ///< The optimizer's state and update are shared among so many replicas.
  int frozen_bits = 32;  ///< The fewest that any matrix product's frozen weights are kept in.

  Bytes bytes(memory::Kind kind) const;
};

struct DevicePlan {
  Device device = {};
  /// The trainer's policy, or `full` if the policy asks for TF32 and the device has none.
  PrecisionPolicy precision = PrecisionPolicy::full;
  StepPlan training = {};
  std::optional<StepPlan> validation = {};
  Bytes predicted_bytes = {};  ///< The most that the trainer will have live.
  Bytes other_bytes = {};      ///< Live now, and no part of its steps.
  /// A limit of this size suffices. It includes the others, and for a cap it is in whole pages.
  Bytes required_bytes = {};
  Bytes limit = {};  ///< The cap, the budget or the free memory: whichever leaves the least headroom.
  bool fits = false;
};

/// If nothing fits, it is the plan that comes closest.
struct TARE_API Plan {
  std::vector<DevicePlan> devices = {};             ///< Those of this process.
  Bytes predicted_bytes = {}, required_bytes = {};  ///< On the fullest device of any process.
  bool fits = false;
  std::string advice = {};  ///< If not, why.
  /// For a card that is not there, the libraries' workspaces are bounds, and so are the totals.
  bool is_bound = false;
  /// What each replica has of the tables that are sharded, and of their optimizer state.
  std::vector<memory::Owner> shards = {};

  /// A chart of the first device's memory over a training step.
  std::string svg() const;
};

/// A table for each device and step.
TARE_API std::string to_string(const Plan& plan);
TARE_API std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace tare::nn
