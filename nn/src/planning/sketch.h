// A step that has been rehearsed but not run. See Note [Rehearsals].
#pragma once

#include <tare/data/dataset.h>

#include <functional>

#include "dispatch/rehearsal.h"
#include "program/layout.h"
#include "program/passes/passes.h"

namespace tare::nn {

enum class StepKind : std::uint8_t { train, test, predict };

struct Job {
  StepKind kind;
  data::Batch batch;                      ///< The whole one. To a plan, only its shapes count.
  std::optional<data::Batch> share = {};  ///< Of a rank. `batch` is then of placeholders.
};

/// All replicas use the same.
struct Tactics {
  friend bool operator==(const Tactics&, const Tactics&) = default;

  Economy economy = {};
  std::int64_t micro_batches = 1;
};

/// One replica's step, after simplify(). Of its tactics, only the micro-batches, the tiles and the chunks are
/// fixed.
struct Draft {
  Device device;
  int threads;
  Program program;
  std::vector<std::shared_ptr<Storage>> arguments;
};

/// One for each replica in this process.
using Rehearsals = std::shared_ptr<std::vector<Rehearsal>>;
using Rehearse = std::function<std::vector<Draft>(const Job&, const Tactics&, const Rehearsals&)>;

/// A draft with an economy, laid out.
struct Sketch {
  Sketch(const Draft& draft, const Economy& economy);

  std::size_t arena_bytes(bool is_pinned = false) const;
  /// The arena and the results.
  std::size_t passing_bytes() const;

  Device device;
  Program program;
  Evicted evicted;
  Layout layout;
  /// All else that it has on its device: weights, state, constants, the batch.
  std::vector<std::shared_ptr<Storage>> lasting;
};

/// The greatest tightness that `economy` reaches within this much extra time.
int tightest(const Draft& draft, Economy economy, double most_extra_time);

}  // namespace tare::nn
