// The plan of one replica's step, which has been traced but not run. See Note [Dry runs].
#pragma once

#include <tare/data/dataset.h>

#include <functional>

#include "passes/passes.h"
#include "program/layout.h"
#include "tensor/dry_run.h"

namespace tare::nn {

enum class StepKind : std::uint8_t { train, test, predict };

struct Job {
  StepKind kind;
  data::Batch batch;                      ///< The whole batch. A plan uses only its shapes.
  std::optional<data::Batch> share = {};  ///< This rank's share. `batch` then holds placeholders.
};

/// How a step saves memory. All replicas use the same strategy.
struct FittingStrategy {
  friend bool operator==(const FittingStrategy&, const FittingStrategy&) = default;

  MemoryPolicy policy = {};
  std::int64_t micro_batches = 1;
  bool offloads_state = false;
};

/// One replica's step, after simplify(). Only recomputation, activation offloading and workspace sizes can
/// still be changed without tracing again.
struct StepTrace {
  Device device;
  int threads;
  Program program;
  std::vector<std::shared_ptr<Storage>> arguments;

  /// Returns the peak size of the weights' gradients. Only activation offloading could lower it.
  std::size_t gradient_bytes() const;
};

/// One for each replica in this process.
using DryRuns = std::shared_ptr<std::vector<DryRun>>;
using TraceJob = std::function<std::vector<StepTrace>(const Job&, const FittingStrategy&, const DryRuns&)>;

/// A trace's program after apply_policy().
struct WithPolicy {
  WithPolicy(const StepTrace& trace, const MemoryPolicy& policy);

  Program program;
  Evicted evicted;
};

/// A program with its policy applied and its buffers placed in an arena.
struct ReplicaPlan {
  ReplicaPlan(const StepTrace& trace, WithPolicy applied);

  std::size_t arena_bytes(bool is_pinned = false) const;
  /// Returns the size of the arena and the results, which are needed only while the step runs.
  std::size_t temporary_bytes() const;

  Device device;
  Program program;
  Evicted evicted;
  ArenaLayout layout;
  std::size_t gradient_bytes;  ///< The trace's gradient_bytes().
  /// The step's other blocks on its device: weights, optimizer state, constants and the batch.
  std::vector<std::shared_ptr<Storage>> persistent;
};

/// Returns the greatest tightness, up to `most`, that `policy` reaches within `most_extra_time`. The result
/// may be too low by up to `precision` - 1.
int tightest(const StepTrace& trace, MemoryPolicy policy, double most_extra_time, int most, int precision);

}  // namespace tare::nn
