// The shared state behind an Optimizer handle. A slot is one tensor of a parameter's optimizer state, such as
// Adam's first moment.
#pragma once

#include <tare/nn/history.h>
#include <tare/nn/optimizers.h>

#include <mutex>
#include <unordered_map>

#include "model/omissions.h"
#include "optimizers/spread_slots.h"
#include "table/sharded_table.h"
#include "update/op.h"

namespace tare::nn {

/// Says where to keep the optimizer state of large parameters with dense gradients.
struct StatePolicy {
  bool shards = true;  ///< Whether to shard it over the replicas.
  bool offloads = false;
  std::string folder = {};
};

struct OptimizerState {
  static OptimizerState& of(const Optimizer& optimizer) { return *optimizer.state_; }

  /// The learning rate and the step count. They change between steps, so they live on the device.
  struct Clock {
    Device device() const { return steps_done.device(); }
    Tensor constant_rate, steps_done;
  };
  struct Slots {
    Tensor parameter;  ///< Held, so that its address is not reused.
    Tensor updates_done =
        {};  ///< Only for Adam. It falls behind the clock when a step has no gradient for the parameter.
    Tensors tensors = {};
    std::shared_ptr<SpreadSlots> spread = {};  ///< Replaces `tensors` if sharded or offloaded.
    std::size_t number = 0;                    ///< Numbered in order of first use.

    bool has_values() const { return !tensors.empty() || spread != nullptr; }
    Placement placement() const { return spread != nullptr ? spread->placement() : Placement(); }
    /// Returns some elements of a slot, flat and on the host.
    Tensor read(int slot, std::int64_t first, std::int64_t count) const;
  };

  /// The optimizer state of a sharded table, which is sharded in the same way.
  struct TableSlots {
    std::shared_ptr<ShardedTable> table;  ///< Held, as in Slots.
    Tensor updates_done = {};
    std::vector<std::shared_ptr<ShardedTable>> tables = {};
  };

  // These functions allocate missing state immediately, even while a step is being traced.
  Clock clock_on(Device device);
  /// Returns the parameter's slots, after moving them to `placement` if they are elsewhere.
  const Slots& slots_for(const Tensor& parameter, const Placement& placement);
  TableSlots& slots_for(const std::shared_ptr<ShardedTable>& table, Device device);
  /// Returns the slots of a parameter that has a gradient, or of this replica's shard of a table.
  Slots own_slots(const Tensor& parameter);

  /// Returns where a policy puts this parameter's state, assuming a dense gradient.
  Placement placement_for(const Tensor& parameter, const Holders& holders, const StatePolicy& wanted) const;
  /// Moves all existing state to where `wanted` puts it. Call it only outside the replicas.
  void adopt_policy(const StatePolicy& wanted, const Holders& holders);
  /// Frees the state that was created since `slots_made` equalled `number`. No step may have used that state.
  void discard_slots_from(std::size_t number);
  /// Returns the offloaders that hold any of the state.
  std::vector<std::shared_ptr<Offloader>> offloaders();
  /// Whether a failed transfer has lost some of its offloaded state.
  bool is_spoiled();

  ShardedTable::Source initial_slot_rows(const ShardedTable& table) const;

  void set_rate(const LearningRate& rate);
  /// Returns the next step's learning rate, as a float64 scalar.
  Tensor rate_on(Device device);
  double current_rate();
  /// Returns the constant learning rate, or -1 for a schedule.
  double stated_rate() const { return schedule ? -1 : constant_rate; }
  std::vector<Clock> all_clocks();
  void release();

  /// Returns a name that distinguishes rules with different state. Checkpoints store it, so it must never
  /// change.
  std::string_view rule_name() const;
  /// Returns the hyperparameters, named like the optimizer's options.
  Hyperparameters hyperparameters();

  UpdateRule rule;  ///< The rule for a parameter with a dense gradient and no group.
  double initial_slot_value = 0;
  std::optional<double> clipnorm, global_clipnorm;
  std::vector<ParameterGroup> groups;
  std::optional<UnusedOptimizer> unused{std::in_place};  ///< Set until the first step.
  double initial_rate = 0;                               ///< stated_rate() at construction.

  std::recursive_mutex mutex;  ///< Guards the rest, which replicas share.

  double constant_rate = 0;
  Schedule schedule;  ///< Empty while the rate is constant.
  std::atomic<std::uint64_t> schedule_changes = 0;

  StatePolicy policy;  ///< The last step's policy. Steps outside a Trainer use it too.
  std::size_t slots_made = 0;
  std::vector<Clock> clocks;
  std::unordered_map<const void*, Slots> slots;
  std::unordered_map<const ShardedTable*, TableSlots> table_slots;

 private:
  void move_slots(Slots& own, const Placement& placement);
  std::vector<std::shared_ptr<Offloader>> offloaders_for(const Placement& placement);

  struct Offloaders {
    Placement placement;
    std::vector<std::weak_ptr<Offloader>> each;  ///< For each replica in this process.
  };
  std::vector<Offloaders> offloaders_;
};

}  // namespace tare::nn
