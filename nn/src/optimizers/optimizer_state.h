// What an Optimizer handle points to.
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

/// Where the state of large parameters with dense gradients is to be.
struct StatePolicy {
  bool shards = true;  ///< Among replicas.
  bool offloads = false;
  std::string folder = {};
};

struct OptimizerState {
  static OptimizerState& of(const Optimizer& optimizer) { return *optimizer.state_; }

  /// What changes between steps lives on the device.
  struct Clock {
    Device device() const { return steps_done.device(); }
    Tensor constant_rate, steps_done;
  };
  struct Slots {
    Tensor parameter;  ///< Held, so that its address is not reused.
    Tensor updates_done =
        {};  ///< Only for Adam. It lags the clock if a step had no gradient for the parameter.
    Tensors tensors = {};
    std::shared_ptr<SpreadSlots> spread = {};  ///< In place of `tensors`.
    std::size_t number = 0;                    ///< In the order of their first use.

    bool has_values() const { return !tensors.empty() || spread != nullptr; }
    Placement placement() const { return spread != nullptr ? spread->placement() : Placement(); }
    /// As SpreadSlots::read().
    Tensor read(int slot, std::int64_t first, std::int64_t count) const;
  };

  /// The state of a sharded table is sharded like it.
  struct TableSlots {
    std::shared_ptr<ShardedTable> table;  ///< Held, as in Slots.
    Tensor updates_done = {};
    std::vector<std::shared_ptr<ShardedTable>> tables = {};
  };

  // These allocate what does not exist yet, at once, even while a step is being traced.
  Clock clock_on(Device device);
  /// State that is elsewhere moves.
  const Slots& slots_for(const Tensor& parameter, const Placement& placement);
  TableSlots& slots_for(const std::shared_ptr<ShardedTable>& table, Device device);
  /// For a parameter that has a gradient, or for this replica's part of a table.
  Slots own_slots(const Tensor& parameter);

  /// Where a policy puts the state of this parameter, if its gradient is dense.
  Placement placement_for(const Tensor& parameter, const Holders& holders, const StatePolicy& wanted) const;
  /// Gives all state that there is that place. For outside the replicas.
  void adopt_policy(const StatePolicy& wanted, const Holders& holders);
  /// Frees the state that was made since `slots_made` was this. No step may have used it.
  void discard_slots_from(std::size_t number);
  /// Those that hold any of its state.
  std::vector<std::shared_ptr<Offloader>> offloaders();
  /// Whether a failed transfer has lost some of its offloaded state.
  bool is_spoiled();

  ShardedTable::Source initial_slot_rows(const ShardedTable& table) const;

  void set_rate(const LearningRate& rate);
  /// The float64 scalar for the next step.
  Tensor rate_on(Device device);
  double current_rate();
  /// The constant rate, or -1 for a schedule.
  double stated_rate() const { return schedule ? -1 : constant_rate; }
  std::vector<Clock> all_clocks();
  void release();

  /// It tells rules apart that keep different state. Checkpoints store it, so it must never change.
  std::string_view rule_name() const;
  /// By the names of its options.
  Hyperparameters hyperparameters();

  UpdateRule rule;  ///< For a dense gradient in no group.
  double initial_slot_value = 0;
  std::optional<double> clipnorm, global_clipnorm;
  std::vector<ParameterGroup> groups;
  std::optional<UnusedOptimizer> unused{std::in_place};  ///< Until its first step.
  double initial_rate = 0;                               ///< What stated_rate() was when it was made.

  std::recursive_mutex mutex;  ///< Guards the rest, which replicas share.

  double constant_rate = 0;
  Schedule schedule;  ///< Empty while the rate is constant.
  std::atomic<std::uint64_t> schedule_changes = 0;

  StatePolicy policy;  ///< That of its last step. It also serves steps outside a Trainer.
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
