// A step that has been traced but not run. See Note [Dry runs].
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
  data::Batch batch;                      ///< The whole one. To a plan, only its shapes count.
  std::optional<data::Batch> share = {};  ///< Of a rank. `batch` is then of placeholders.
};

/// All replicas use the same.
struct FittingStrategy {
  friend bool operator==(const FittingStrategy&, const FittingStrategy&) = default;

  MemoryPolicy policy = {};
  std::int64_t micro_batches = 1;
  bool offloads_state = false;
};

/// One replica's step, after simplify(). Of its strategy, only the recomputing, the offloading of activations
/// and the workspaces are still open.
struct StepTrace {
  Device device;
  int threads;
  Program program;
  std::vector<std::shared_ptr<Storage>> arguments;

  /// The most that the weights' gradients take at once. Only offloading activations could lower that.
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

/// That, laid out.
struct ReplicaPlan {
  ReplicaPlan(const StepTrace& trace, WithPolicy applied);

  std::size_t arena_bytes(bool is_pinned = false) const;
  /// The arena and the results.
  std::size_t passing_bytes() const;

  Device device;
  Program program;
  Evicted evicted;
  Layout layout;
  std::size_t gradient_bytes;  ///< Those of the trace.
  /// All else that it has on its device: weights, state, constants, the batch.
  std::vector<std::shared_ptr<Storage>> lasting;
};

/// The greatest tightness, up to `most`, that `policy` reaches within this much extra time; or up to
/// `precision` - 1 less.
int tightest(const StepTrace& trace, MemoryPolicy policy, double most_extra_time, int most, int precision);

}  // namespace tare::nn
